/* SPDX-License-Identifier: MIT */
#pragma once

/* Predicts how long an iteration will take, also where every so many of them are slow. */

#include <stdint.h>

#define CADENCE_PERIOD_MAX 128
#define CADENCE_HISTORY (3 * CADENCE_PERIOD_MAX)
#define CADENCE_RECENT 9

/* Start from zeros. */
struct cadence {
	uint64_t n;
	double recent_ns[CADENCE_RECENT];
	double level_ns;
	float ratios[CADENCE_HISTORY]; /* of each duration to the level before it; the latest first
	                                */
	float errors[CADENCE_PERIOD_MAX + 1]; /* by period; the first is that of the level alone */
	unsigned period;                      /* 0 for none */
};

void cadence_add(struct cadence *cadence, double duration_ns);

/* For the iteration that comes after `skipped` more. 0 before any has been added. */
double cadence_predict(const struct cadence *cadence, uint64_t skipped);
