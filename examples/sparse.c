/* SPDX-License-Identifier: MIT */

/*
 * Multiplies a sparse matrix by a vector again and again, on the host and an OpenCL device at once.
 * libphased's splitter says who takes which rows.
 *
 *     cc -O2 sparse.c matrix.c $(pkg-config --cflags --libs libphased OpenCL) -lm
 *     ./a.out [MATRIX.mtx]
 */

#define CL_TARGET_OPENCL_VERSION 120

#include "matrix.h"
#include <CL/cl.h>
#include <err.h>
#include <float.h>
#include <math.h>
#include <phased.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STEPS 40
#define LANES 64

static const char *source =
	"#pragma OPENCL FP_CONTRACT OFF\n"
	"kernel void multiply(int cut, uint threshold, int n_rows, global const int *starts,\n"
	"                     global const int *columns, global const float *values,\n"
	"                     global const float *x, global float *y) {\n"
	"  int row = cut + get_global_id(0);\n"
	"  float sum = 0;\n"
	"  if (row >= n_rows || (uint)(starts[row + 1] - starts[row]) > threshold)\n"
	"    return;\n"
	"  for (int i = starts[row]; i < starts[row + 1]; i++)\n"
	"    sum += values[i] * x[columns[i]];\n"
	"  y[row] = sum;\n"
	"}\n";

static struct matrix matrix;
static float *x, *y, *device_y;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem device_results;

static void check(cl_int status)
{
	if (status != CL_SUCCESS)
		errx(1, "the OpenCL driver failed with error %d; check it with clinfo", status);
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* Both kinds of element have four bytes. */
static cl_mem pass_array(cl_uint index, void *array, size_t n)
{
	cl_int status;
	cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * n, array, &status);

	check(status);
	check(clSetKernelArg(kernel, index, sizeof(buffer), &buffer));
	return buffer;
}

static void open_device(void)
{
	size_t n_entries = matrix.starts[matrix.n_rows] + 1;
	cl_platform_id platform;
	cl_device_id device;
	cl_program program;
	cl_int status;

	if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
	    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
		errx(1, "there is no OpenCL device; install your GPU's OpenCL driver");

	context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
	check(status);
	queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
	check(status);
	program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
	check(status);
	check(clBuildProgram(program, 1, &device, "", NULL, NULL));
	kernel = clCreateKernel(program, "multiply", &status);
	check(status);

	check(clSetKernelArg(kernel, 2, sizeof(int), &matrix.n_rows));
	pass_array(3, matrix.starts, matrix.n_rows + 1);
	pass_array(4, matrix.columns, n_entries);
	pass_array(5, matrix.values, n_entries);
	pass_array(6, x, matrix.n_columns);
	device_results = pass_array(7, device_y, matrix.n_rows);
}

static void start_device(int cut, uint32_t threshold, cl_event events[2])
{
	size_t n = matrix.n_rows - cut, group = LANES, all = (n + group - 1) / group * group;

	check(clSetKernelArg(kernel, 0, sizeof(cut), &cut));
	check(clSetKernelArg(kernel, 1, sizeof(threshold), &threshold));
	check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &group, 0, NULL, &events[0]));
	check(clEnqueueReadBuffer(queue, device_results, CL_FALSE, cut * sizeof(float),
	                          n * sizeof(float), device_y + cut, 0, NULL, &events[1]));
	check(clFlush(queue));
}

/* Returns the device's time, by its own clock. */
static uint64_t await_device(cl_event events[2])
{
	cl_ulong start, end;

	check(clFinish(queue));
	check(clGetEventProfilingInfo(events[0], CL_PROFILING_COMMAND_QUEUED, 8, &start, NULL));
	check(clGetEventProfilingInfo(events[1], CL_PROFILING_COMMAND_END, 8, &end, NULL));
	clReleaseEvent(events[0]);
	clReleaseEvent(events[1]);
	return end - start;
}

static float multiply_row(int row)
{
	float sum = 0;

	for (int i = matrix.starts[row]; i < matrix.starts[row + 1]; i++)
		sum += matrix.values[i] * x[matrix.columns[i]];
	return sum;
}

/* The two sides may round differently, and terms that cancel leave little but their errors. */
static bool is_right(int row)
{
	float terms = 0;

	for (int i = matrix.starts[row]; i < matrix.starts[row + 1]; i++)
		terms += fabsf(matrix.values[i] * x[matrix.columns[i]]);
	return fabsf(y[row] - multiply_row(row)) <= 1e-4F * terms + FLT_MIN || isinf(terms);
}

static void step(struct phased_splitter *splitter)
{
	int cut = (int)phased_splitter_cut(splitter);
	uint32_t threshold = phased_splitter_threshold(splitter);
	uint64_t start_ns = now_ns(), host_ns, device_ns = 0;
	cl_event events[2] = { NULL };

	if (cut < matrix.n_rows)
		start_device(cut, threshold, events);
	for (int row = 0; row < matrix.n_rows; row++)
		if (row < cut || matrix.lengths[row] > threshold)
			y[row] = multiply_row(row);
	host_ns = now_ns() - start_ns;

	if (cut < matrix.n_rows)
		device_ns = await_device(events);
	for (int row = cut; row < matrix.n_rows; row++)
		if (matrix.lengths[row] <= threshold)
			y[row] = device_y[row];

	phased_splitter_charge(splitter, host_ns, device_ns);
	printf("host %8.3f ms, device %8.3f ms; the host had %d rows", (double)host_ns / 1e6,
	       (double)device_ns / 1e6, cut);
	if (threshold < UINT32_MAX)
		printf(" and those longer than %u", threshold);
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct phased_splitter *splitter;
	double sum = 0;

	if ((argc > 1 ? matrix_read(&matrix, argv[1]) : matrix_invent(&matrix, 200000)) < 0)
		errx(1, "%s", matrix.error);

	x = calloc(matrix.n_columns, sizeof(float));
	y = calloc(matrix.n_rows, sizeof(float));
	device_y = calloc(matrix.n_rows, sizeof(float));
	splitter = phased_splitter_new_rows(matrix.lengths, matrix.n_rows, LANES);
	if (!x || !y || !device_y || !splitter)
		errx(1, "out of memory");
	for (int column = 0; column < matrix.n_columns; column++)
		x[column] = (float)(1 + column % 7);
	open_device();

	for (int i = 0; i < STEPS; i++) {
		step(splitter);
		sum = 0;
		for (int row = 0; row < matrix.n_rows; row++) {
			if (!is_right(row))
				errx(1, "row %d is wrong", row);
			sum += y[row];
			y[row] = NAN;
		}
	}
	printf("the product sums to %.9g\n", sum);
	phased_splitter_free(splitter);
	return 0;
}
