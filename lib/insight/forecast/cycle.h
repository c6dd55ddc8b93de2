/* SPDX-License-Identifier: MIT */
#pragma once

/* Steps that are slow at a fixed interval: a neighbour rebuild, an output, a checkpoint. */

#include "util/macro.h"

#define CYCLE_PERIOD_MAX 1024

struct cycle {
	size_t period;      /* 0 for none */
	double doubtful_ns; /* what it adds to the mean step, if it has come only once */

	/* What each of the next steps takes beyond the mean. They add up to 0. */
	double excess[CYCLE_PERIOD_MAX];
};

/* Looks for a cycle, and takes it out of the values. `done` is the count after the last, or 0. */
void cycle_remove(struct cycle *cycle, double *values, size_t n, uint64_t done);

/* The sum of the excess over the next steps. */
double cycle_excess(const struct cycle *cycle, double steps);
