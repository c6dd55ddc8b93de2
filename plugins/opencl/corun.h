/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A problem on the host and a device at once. Its inputs stay on the device, and each launch brings
 * its results back to the host's array.
 */

#include "device.h"
#include "problem.h"

/* The host takes the items before the cut, and the rows that are longer than the threshold. */
struct division {
	int cut;
	uint32_t threshold;
};

struct step_times {
	double host_ns;
	double device_ns;
	double step_ns;
};

/* Start from zeros. */
struct corun {
	struct problem *problem;
	struct device device;
	cl_kernel kernel;
	cl_mem out;

	uint32_t threshold; /* for which the long rows were listed */
	int *long_rows;
	size_t n_long_rows;
	float *aside; /* their results, until the device's have arrived */
};

int corun_init(struct corun *corun, struct problem *problem, size_t index, struct error *error);
void corun_done(struct corun *corun);

/* A failure shows in the next check. */
struct step_times corun_step(struct corun *corun, struct division division);

/* Makes a step, and compares all its results with the host's own. */
int corun_check(struct corun *corun, struct division division, struct error *error);
