/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * An OpenCL device with one program. The first call that fails sticks, and those after it fail too
 * or do nothing, so that a caller checks once.
 */

#define CL_TARGET_OPENCL_VERSION 120

#include "util/error.h"
#include <CL/cl.h>

#define DEVICES_MAX 32
#define DEVICE_OBJECTS_MAX 8

/* Items in a work-group: a multiple of every warp, and one size spares drivers a recompilation. */
#define DEVICE_GROUP 64

/* Start from zeros. */
struct device {
	cl_device_id id;
	char name[128];
	cl_device_type type;
	cl_uint units;
	cl_bool shares_memory;
	cl_ulong memory_bytes;
	cl_ulong buffer_bytes_max;
	cl_device_fp_config doubles;

	cl_context context;
	cl_command_queue queue;
	cl_program program;
	cl_kernel kernels[DEVICE_OBJECTS_MAX];
	size_t n_kernels;
	cl_mem buffers[DEVICE_OBJECTS_MAX];
	size_t n_buffers;

	cl_int status;
	const char *failed_at;
};

/* Of all platforms. Returns their number. */
size_t device_list(cl_device_id ret[DEVICES_MAX]);

int device_open(struct device *device, size_t index, const char *source, struct error *error);
void device_done(struct device *device);

/* Keeps the result of a call. Returns whether all has gone well. */
bool device_note(struct device *device, cl_int status, const char *action);

/* Returns 0, or -EIO for what has failed. */
int device_check(const struct device *device, struct error *error);

/* These belong to the device. A buffer has the contents of `data`, and shares them if it can. */
cl_kernel device_kernel(struct device *device, const char *name);
cl_mem device_buffer(struct device *device, void *data, size_t size);

#define DEVICE_ARGUMENT(device, kernel, index, variable)                                  \
	device_note(device, clSetKernelArg(kernel, index, sizeof(variable), &(variable)), \
	            "pass an argument")

/* Rounds the items up to whole groups. `ret_event` may be NULL. */
void device_launch(struct device *device, cl_kernel kernel, size_t n_items, cl_event *ret_event);
void device_finish(struct device *device);
