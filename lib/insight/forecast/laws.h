/* SPDX-License-Identifier: MIT */
#pragma once

/* What a step of the leading process does, as formulas in a design's variables. */

#include "insight/forecast/design.h"
#include "insight/forecast/search.h"
#include "insight/workload.h"

#define LAWS_LOOPS_MAX 16
#define LAWS_POINTS_MIN 3 /* for a formula */

enum quantity {
	QUANTITY_INSTRUCTIONS,
	QUANTITY_FLOPS,
	QUANTITY_BYTES,
	QUANTITY_STREAMED_BYTES,
	QUANTITY_WORKING_SET_BYTES,
	QUANTITY_RESIDENT_BYTES,
	QUANTITY_ALLOCATED_BYTES,
	QUANTITY_BLOCK_BYTES,
	QUANTITY_SENDS,
	QUANTITY_SENT_BYTES,
	QUANTITY_COLLECTIVES,
	QUANTITY_COLLECTIVE_BYTES,
	QUANTITY_RANKS,
	QUANTITY_THREADS,
	QUANTITIES,
};

struct loop_law {
	const struct event_work_loop *about; /* in the first run that has it */
	struct ranking rounds;
	double round_ns; /* CPU time, as a mean over the runs */
};

struct laws {
	const struct design *design;
	struct workload *workloads; /* for each point; their times add up to its step */
	struct loop_law loops[LAWS_LOOPS_MAX];
	size_t n_loops;
	double share; /* of the busy time that those take in the longest run */
	struct candidate formulas[QUANTITIES]; /* without terms where there is none */
};

/* For a design that suits formulas. Returns 0 or -ENOMEM. Start from zeros. */
int laws_fit(struct laws *laws, const struct design *design);
void laws_done(struct laws *laws);

/* 0 where there is no formula. */
double laws_value(const struct laws *laws, enum quantity quantity,
                  const double x[FORMULA_VARIABLES]);

/* The CPU time of the counted loops, if a round took as long as it did in the runs. */
double laws_loops_ns(const struct laws *laws, const double x[FORMULA_VARIABLES]);

/* A deviation of that time's logarithm: how much other formulas for the rounds would change it. */
double laws_spread(const struct laws *laws, const double x[FORMULA_VARIABLES]);

/*
 * Fits a value of each point, where it is finite and above 0; or with `scales`, where it is finite.
 * `ret` is left empty where too few are.
 */
int laws_search(const struct design *design, const double *values, const double *scales,
                struct ranking *ret);
