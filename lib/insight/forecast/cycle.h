/* SPDX-License-Identifier: MIT */
#pragma once

/* Steps that are slow at a fixed interval: a neighbour rebuild, an output, a checkpoint. */

#include "util/macro.h"

#define CYCLE_PERIOD_MAX 1024

struct cycle {
	size_t period; /* 0 for none */

	/* What each of the next steps takes beyond the mean. They add up to 0. */
	double excess[CYCLE_PERIOD_MAX];
};

/* Looks for a cycle that the values show three times, and takes it out of them. */
void cycle_remove(struct cycle *cycle, double *values, size_t n);

/* The sum of the excess over the next steps. */
double cycle_excess(const struct cycle *cycle, double steps);
