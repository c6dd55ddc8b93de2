/* SPDX-License-Identifier: MIT */
#pragma once

/* Predicts how long an iteration will take, also where every so many of them are slow. */

#include "stats/rhythm.h"

#define CADENCE_RECENT 9
#define CADENCE_SLOW 3

/* Start from zeros. */
struct cadence {
	uint64_t next; /* counts the iterations */
	double recent_ns[CADENCE_RECENT];
	uint64_t n_recent;
	double level_ns;

	struct rhythm_history slow;
	struct rhythm rhythm;
	double slow_ratios[CADENCE_SLOW]; /* of the latest slow steps on the beat, to the level */
	uint64_t n_ratios;
};

/* The iteration that comes after `skipped` more. */
void cadence_add(struct cadence *cadence, uint64_t skipped, double duration_ns);

/* 0 before any has been added. */
double cadence_predict(const struct cadence *cadence, uint64_t skipped);
