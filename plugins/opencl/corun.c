/* SPDX-License-Identifier: MIT */
#include "corun.h"
#include "util/clock.h"
#include <errno.h>

/* As items.h declares them. */
enum {
	ARGUMENT_FIRST,
	ARGUMENT_END,
	ARGUMENT_LONGEST,
	ARGUMENT_K,
	ARGUMENT_ARRAYS,
};

static void pass_arrays(struct corun *corun)
{
	const struct problem *problem = corun->problem;
	struct device *device = &corun->device;
	cl_mem buffers[] = {
		device_buffer(device, problem->in.a, problem->n_a * sizeof(float)),
		device_buffer(device, problem->in.b, problem->n_b * sizeof(float)),
		device_buffer(device, problem->in.starts, (problem->n_items + 1) * sizeof(int)),
		device_buffer(device, problem->in.columns, problem->n_a * sizeof(int)),
		device_buffer(device, problem->out, problem->n_out * sizeof(float)),
	};

	for (size_t i = 0; i < ELEMENTSOF(buffers); i++)
		DEVICE_ARGUMENT(device, corun->kernel, ARGUMENT_ARRAYS + i, buffers[i]);
	corun->out = buffers[ELEMENTSOF(buffers) - 1];
}

int corun_init(struct corun *corun, struct problem *problem, size_t index, struct error *error)
{
	struct device *device = &corun->device;
	int r = device_open(device, index, kernels_source, error);

	if (r < 0)
		return r;

	corun->problem = problem;
	corun->threshold = UINT32_MAX;
	if (problem->matrix.lengths) {
		corun->long_rows = calloc(problem->n_items, sizeof(int));
		corun->aside = calloc(problem->n_items, sizeof(float));
		if (!corun->long_rows || !corun->aside)
			return error_set(error, -ENOMEM, "%m");
	}

	corun->kernel = device_kernel(device, problem->kernel->name);
	DEVICE_ARGUMENT(device, corun->kernel, ARGUMENT_END, problem->n_items);
	DEVICE_ARGUMENT(device, corun->kernel, ARGUMENT_K, problem->kernel->k);
	pass_arrays(corun);
	return device_check(device, error);
}

void corun_done(struct corun *corun)
{
	device_done(&corun->device);
	free(corun->long_rows);
	free(corun->aside);
}

/* Returns the first of them that is not before the cut. */
static size_t list_long_rows(struct corun *corun, struct division division)
{
	const struct matrix *matrix = &corun->problem->matrix;
	size_t low = 0, high;

	if (division.threshold == UINT32_MAX)
		return corun->n_long_rows;
	if (division.threshold != corun->threshold) {
		corun->threshold = division.threshold;
		corun->n_long_rows = 0;
		for (int row = 0; row < matrix->n_rows; row++)
			if (matrix->lengths[row] > division.threshold)
				corun->long_rows[corun->n_long_rows++] = row;
	}
	for (high = corun->n_long_rows; low < high;) {
		size_t middle = (low + high) / 2;

		if (corun->long_rows[middle] < division.cut)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void run_long_rows(const struct corun *corun, size_t first)
{
	const struct problem *problem = corun->problem;

#pragma omp parallel for schedule(guided) num_threads(problem->n_threads)
	for (size_t i = first; i < corun->n_long_rows; i++)
		problem->kernel->run(corun->long_rows[i], corun->long_rows[i] + 1,
		                     problem->kernel->k, &problem->in, corun->aside);
}

/* The events are those of the kernel, and of the way back. */
static void start_device(struct corun *corun, struct division division, cl_event ret[2])
{
	const struct problem *problem = corun->problem;
	struct device *device = &corun->device;
	size_t first = (size_t)division.cut * problem->kernel->n_outputs;

	DEVICE_ARGUMENT(device, corun->kernel, ARGUMENT_FIRST, division.cut);
	DEVICE_ARGUMENT(device, corun->kernel, ARGUMENT_LONGEST, division.threshold);
	device_launch(device, corun->kernel, problem->n_items - division.cut, &ret[0]);
	device_note(device,
	            clEnqueueReadBuffer(device->queue, corun->out, false, first * sizeof(float),
	                                (problem->n_out - first) * sizeof(float),
	                                problem->out + first, 0, NULL, &ret[1]),
	            "copy from it");
	device_note(device, clFlush(device->queue), "launch a kernel");
}

static cl_ulong take_time_ns(struct device *device, cl_event event, cl_profiling_info which)
{
	cl_ulong ns = 0;

	if (event) {
		device_note(device, clGetEventProfilingInfo(event, which, sizeof(ns), &ns, NULL),
		            "time a kernel");
		clReleaseEvent(event);
	}
	return ns;
}

static void launch(struct corun *corun, struct division division, struct step_times *times)
{
	const struct problem *problem = corun->problem;
	size_t first_long = list_long_rows(corun, division);
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	cl_event events[2] = { 0 };

	if (division.cut < problem->n_items)
		start_device(corun, division, events);
	problem_run(problem, division.cut);
	if (first_long < corun->n_long_rows)
		run_long_rows(corun, first_long);
	times->host_ns += (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
	if (division.cut == problem->n_items)
		return;

	device_finish(&corun->device);
	for (size_t i = first_long; i < corun->n_long_rows; i++)
		problem->out[corun->long_rows[i]] = corun->aside[corun->long_rows[i]];
	times->device_ns += (double)less_by(
		take_time_ns(&corun->device, events[1], CL_PROFILING_COMMAND_END),
		take_time_ns(&corun->device, events[0], CL_PROFILING_COMMAND_QUEUED));
}

struct step_times corun_step(struct corun *corun, struct division division)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	struct step_times times = { 0 };

	for (int i = 0; i < corun->problem->kernel->n_launches; i++)
		launch(corun, division, &times);
	times.step_ns = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
	return times;
}

int corun_check(struct corun *corun, struct division division, struct error *error)
{
	const struct problem *problem = corun->problem;
	struct step_times times = { 0 };

	problem_spoil(problem);
	device_note(&corun->device,
	            clEnqueueWriteBuffer(corun->device.queue, corun->out, true, 0,
	                                 problem->n_out * sizeof(float), problem->out, 0, NULL,
	                                 NULL),
	            "copy to it");
	launch(corun, division, &times);
	return device_check(&corun->device, error) ?: problem_check(problem, error);
}
