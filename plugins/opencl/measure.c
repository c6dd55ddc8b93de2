/* SPDX-License-Identifier: MIT */
#include "measure.h"
#include "device.h"
#include "stats/stats.h"
#include "util/clock.h"
#include <errno.h>

#define REPEATS 9

/* Long enough to hide a launch. */
#define ARITHMETIC_NS_MIN (5.0 * NS_PER_MS)
#define ITEM_FLOPS (16 * 256)
#define ITEMS_MAX (64 * MIB)

/* Beyond the caches. */
#define ARRAY_BYTES (256 * MIB)

/* The arithmetic is that of cli/machine/kernels.h, so that the two rates can be compared. */
static const char source[] =
	"#ifdef DOUBLES\n"
	"#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
	"#define float1 double\n"
	"#define wide double8\n"
	"#else\n"
	"#define float1 float\n"
	"#define wide float8\n"
	"#endif\n"
	"#define STEP(x) x = x * (float1)0.999f + (float1)0.001f;\n"
	"#define CHAINS(type, rounds) \\\n"
	"  type a = get_global_id(0), b = a + a, c = b + a, d = c + a; \\\n"
	"  type e = d + a, f = e + a, g = f + a, h = g + a; \\\n"
	"  for (int i = 0; i < rounds; i++) { \\\n"
	"    STEP(a) STEP(b) STEP(c) STEP(d) STEP(e) STEP(f) STEP(g) STEP(h) \\\n"
	"  } \\\n"
	"  a += b + c + d + e + f + g + h;\n"
	"kernel void scalars(global float *p) {\n"
	"#pragma OPENCL FP_CONTRACT OFF\n"
	"  CHAINS(float1, 256) if (a < 0) *p = a;\n"
	"}\n"
	"kernel void vectors(global float *p) {\n"
	"  wide lanes = (wide)(1, 2, 3, 4, 5, 6, 7, 8);\n"
	"  CHAINS(wide, 32) if (any(a < lanes - lanes)) *p = a.s0;\n"
	"}\n"
	"kernel void stream(global float *p) { p[get_global_id(0)] += 1; }\n";

static double launch_ns(struct device *device, cl_kernel kernel, size_t n_items)
{
	double times_ns[REPEATS];

	FOREACH(ns, times_ns, REPEATS) {
		uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		device_launch(device, kernel, n_items, NULL);
		device_finish(device);
		*ns = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
	}
	return stats_median(times_ns, REPEATS);
}

static cl_kernel kernel_on(struct device *device, const char *name, cl_mem buffer)
{
	cl_kernel kernel = device_kernel(device, name);

	DEVICE_ARGUMENT(device, kernel, 0, buffer);
	return kernel;
}

static double flops_per_ns(struct device *device, cl_kernel kernel)
{
	size_t n_items = DEVICE_GROUP;
	double ns;

	while ((ns = launch_ns(device, kernel, n_items)) < ARITHMETIC_NS_MIN && n_items < ITEMS_MAX)
		n_items *= 4;
	return (double)n_items * ITEM_FLOPS / ns;
}

static double transfer_ns(struct device *device, cl_mem buffer, void *data, size_t size)
{
	double times_ns[REPEATS];

	FOREACH(ns, times_ns, REPEATS) {
		uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		device_note(device,
		            clEnqueueReadBuffer(device->queue, buffer, true, 0, size, data, 0, NULL,
		                                NULL),
		            "copy from it");
		*ns = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
	}
	return stats_median(times_ns, REPEATS);
}

static const char *kind_name(cl_device_type type)
{
	return type & CL_DEVICE_TYPE_GPU   ? "gpu"
	       : type & CL_DEVICE_TYPE_CPU ? "cpu"
	                                   : "accelerator";
}

int measure_device(size_t index, json_t **ret, struct error *error)
{
	CLEANUP(freep) void *array = aligned_alloc(4 * KIB, ARRAY_BYTES);
	CLEANUP(freep) void *copy = malloc(ARRAY_BYTES / 4);
	CLEANUP(device_done) struct device device = { 0 };
	json_auto_t *figures = NULL;
	cl_kernel stream;
	cl_mem buffer;
	size_t size, n_items;
	int r;

	if (!array || !copy)
		return error_set(error, -ENOMEM, "%m");
	r = device_open(&device, index, source, error);
	if (r < 0)
		return r;

	size = MIN(ARRAY_BYTES, device.buffer_bytes_max / MIB * MIB);
	n_items = size / sizeof(float);
	buffer = device_buffer(&device, memset(array, 0, size), size);
	stream = kernel_on(&device, "stream", buffer);
	figures = json_pack(
		"{ss ss si sb sb sI sf sf sf sf sf}", "name", device.name, "kind",
		kind_name(device.type), "units", (int)device.units, "shares_memory",
		device.shares_memory, "doubles", device.doubles != 0, "memory_bytes",
		(json_int_t)device.memory_bytes, "launch_ns",
		launch_ns(&device, stream, DEVICE_GROUP), "scalar_flops_per_ns",
		flops_per_ns(&device, kernel_on(&device, "scalars", buffer)), "vector_flops_per_ns",
		flops_per_ns(&device, kernel_on(&device, "vectors", buffer)), "bytes_per_ns",
		(double)size / launch_ns(&device, stream, n_items), "transfer_bytes_per_ns",
		(double)size / 4 / transfer_ns(&device, buffer, copy, size / 4));

	r = device_check(&device, error);
	if (r == 0)
		*ret = TAKE_PTR(figures);
	return r;
}
