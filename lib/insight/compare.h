/* SPDX-License-Identifier: MIT */
#pragma once

/* The change in step time from one run to another, in all and by phase. */

#include "insight/pace.h"

#define COMPARE_CONFIDENCE 0.95

/* Means for one step. The interval is that of b - a. All are NaN where a run lacks the data. */
struct change {
	double a;
	double b;
	double low;
	double high;
};

struct phase_change {
	const char *label;
	struct change ns;
};

/* The caller sets the first three. The loop must have steps. */
struct comparison_side {
	const struct run *run;
	const struct run_process *process;
	const struct run_loop *loop;
	size_t n_runs; /* jobs of the same command: with several, each is one observation */
	uint64_t iterations;
	size_t n_warmup;
};

enum machine_kind {
	MACHINE_CORE, /* its speed, which only single runs leave open */
	MACHINE_RUNQUEUE,
	MACHINE_STEAL,
	MACHINE_KINDS,
};

enum comparison_verdict {
	COMPARISON_SAME, /* within the noise */
	COMPARISON_SLOWER,
	COMPARISON_FASTER,
	COMPARISON_UNDECIDED, /* the steps differ, but the machine may account for that */
};

struct comparison {
	enum comparison_verdict verdict;  /* on b */
	double machine_ns[MACHINE_KINDS]; /* the most of the change that each may have caused */
	struct comparison_side a;
	struct comparison_side b;
	struct change step_ns;
	struct change usage[USAGE_KINDS];
	struct phase_change *phases; /* the largest change first */
	size_t n_phases;
};

/* Gives -ENODATA where a side has too few steps. */
int comparison_init(struct comparison *comparison, struct comparison_side a,
                    struct comparison_side b, struct error *error);
void comparison_done(struct comparison *comparison);
