/* SPDX-License-Identifier: MIT */
#include "device.h"
#include <errno.h>

#define PLATFORMS_MAX 16

size_t device_list(cl_device_id ret[DEVICES_MAX])
{
	cl_platform_id platforms[PLATFORMS_MAX];
	cl_uint n_platforms = 0, found;
	size_t n = 0;

	if (clGetPlatformIDs(PLATFORMS_MAX, platforms, &n_platforms) != CL_SUCCESS)
		return 0;
	FOREACH(platform, platforms, MIN(n_platforms, PLATFORMS_MAX))
		if (n < DEVICES_MAX &&
		    clGetDeviceIDs(*platform, CL_DEVICE_TYPE_ALL, DEVICES_MAX - n, ret + n,
		                   &found) == CL_SUCCESS)
			n = MIN(n + found, DEVICES_MAX);
	return n;
}

bool device_note(struct device *device, cl_int status, const char *action)
{
	if (device->status == CL_SUCCESS) {
		device->status = status;
		device->failed_at = action;
	}
	return device->status == CL_SUCCESS;
}

int device_check(const struct device *device, struct error *error)
{
	if (device->status == CL_SUCCESS)
		return 0;
	return error_set(error, -EIO,
	                 "the driver of %s failed to %s (OpenCL error %d); check it with clinfo",
	                 *device->name ? device->name : "a device", device->failed_at,
	                 device->status);
}

#define ASK(device, what, variable)                                                           \
	device_note(device,                                                                   \
	            clGetDeviceInfo((device)->id, what, sizeof(variable), &(variable), NULL), \
	            "describe it")

static bool describe(struct device *device)
{
	char name[1024] = "";

	ASK(device, CL_DEVICE_NAME, name);
	for (size_t i = 0; name[i] && i + 1 < sizeof(device->name); i++)
		device->name[i] = name[i] >= ' ' && name[i] <= '~' ? name[i] : '?';

	/* Older drivers without doubles do not know the question. */
	clGetDeviceInfo(device->id, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof(device->doubles),
	                &device->doubles, NULL);
	return ASK(device, CL_DEVICE_TYPE, device->type) &&
	       ASK(device, CL_DEVICE_MAX_COMPUTE_UNITS, device->units) &&
	       ASK(device, CL_DEVICE_HOST_UNIFIED_MEMORY, device->shares_memory) &&
	       ASK(device, CL_DEVICE_GLOBAL_MEM_SIZE, device->memory_bytes) &&
	       ASK(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, device->buffer_bytes_max);
}

static void start(struct device *device, const char *source)
{
	cl_int status;

	device->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &status);
	if (!device_note(device, status, "open it"))
		return;

	device->queue = clCreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE,
	                                     &status);
	device_note(device, status, "make a queue");
	device->program = clCreateProgramWithSource(device->context, 1, &source, NULL, &status);
	if (device_note(device, status, "take a program"))
		device_note(device,
		            clBuildProgram(device->program, 1, &device->id,
		                           device->doubles ? "-w -DDOUBLES" : "-w", NULL, NULL),
		            "compile a program");
}

int device_open(struct device *device, size_t index, const char *source, struct error *error)
{
	cl_device_id ids[DEVICES_MAX];
	size_t n = device_list(ids);

	if (n == 0)
		return error_set(error, -ENODEV,
		                 "there is no OpenCL device; install your GPU's OpenCL driver");
	if (index >= n)
		return error_set(error, -ENODEV, "there is no OpenCL device %zu; the last is %zu",
		                 index, n - 1);

	device->id = ids[index];
	if (describe(device))
		start(device, source);
	return device_check(device, error);
}

void device_done(struct device *device)
{
	if (device->queue) {
		clFinish(device->queue);
		clReleaseCommandQueue(device->queue);
	}
	FOREACH(buffer, device->buffers, device->n_buffers)
		clReleaseMemObject(*buffer);
	FOREACH(kernel, device->kernels, device->n_kernels)
		clReleaseKernel(*kernel);
	if (device->program)
		clReleaseProgram(device->program);
	if (device->context)
		clReleaseContext(device->context);
}

cl_kernel device_kernel(struct device *device, const char *name)
{
	cl_int status = CL_OUT_OF_RESOURCES;
	cl_kernel kernel = device->n_kernels < DEVICE_OBJECTS_MAX
	                           ? clCreateKernel(device->program, name, &status)
	                           : NULL;

	device_note(device, status, "make a kernel");
	if (kernel)
		device->kernels[device->n_kernels++] = kernel;
	return kernel;
}

cl_mem device_buffer(struct device *device, void *data, size_t size)
{
	cl_mem_flags flags = device->shares_memory ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR;
	cl_int status = CL_OUT_OF_RESOURCES;
	cl_mem buffer = NULL;

	if (!data || size == 0)
		return NULL;
	if (device->n_buffers < DEVICE_OBJECTS_MAX)
		buffer = clCreateBuffer(device->context, flags, size, data, &status);

	device_note(device, status, "allocate memory");
	if (buffer)
		device->buffers[device->n_buffers++] = buffer;
	return buffer;
}

void device_launch(struct device *device, cl_kernel kernel, size_t n_items, cl_event *ret_event)
{
	size_t group = DEVICE_GROUP, all = (n_items + group - 1) / group * group;

	if (device->status == CL_SUCCESS)
		device_note(device,
		            clEnqueueNDRangeKernel(device->queue, kernel, 1, NULL, &all, &group, 0,
		                                   NULL, ret_event),
		            "launch a kernel");
}

void device_finish(struct device *device)
{
	device_note(device, clFinish(device->queue), "run a kernel");
}
