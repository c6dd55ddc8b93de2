/* SPDX-License-Identifier: MIT */
#pragma once

/* The slow steps of a loop, sorted into patterns by their causes. */

#include "insight/cause.h"

/* The slow steps to which one cause, with one phase or rank, added enough to make them slow. */
struct pattern {
	struct reason reason; /* its time is the median, its amount the mean, its samples the sum */
	size_t n_steps;
	size_t n_led; /* of those, the ones to which it added most */
	double total_ns;
	double every; /* the usual distance between them, in steps, or NaN */
	bool routine; /* the program does this by itself, time and again */

	struct occurrence *occurrences;
	size_t capacity;
};

struct verdict {
	const struct run_step *step;
	double extra_ns; /* over the median */
	bool slow;
	bool warmup;
	const struct pattern *routine; /* the one that accounts for the step, or NULL */
	struct reason reasons[CAUSE_KINDS];
	size_t n_reasons;
};

struct slow_steps {
	struct baseline baseline;
	size_t n_slow; /* after the warm-up */
	size_t n_routine;
	struct pattern *patterns; /* the costliest first */
	size_t n_patterns;
	size_t patterns_capacity;
};

/* The loop must have steps. Returns 0 or -ENOMEM; either way slow_steps_done() must follow. */
int slow_steps_init(struct slow_steps *slow, const struct run *run,
                    const struct run_process *process, const struct run_loop *loop);
void slow_steps_done(struct slow_steps *slow);

/* The pattern of a reason, or NULL. */
struct pattern *slow_steps_pattern(const struct slow_steps *slow, const struct reason *reason);

void slow_steps_judge(struct slow_steps *slow, const struct run_step *step, struct verdict *ret);

/* For qsort(): the slowest first. */
int verdict_compare(const void *left, const void *right);

enum slow_choice {
	SLOW_ALL,
	SLOW_ROUTINE,
	SLOW_UNUSUAL,
};

/* Finds up to `n` slow steps, the slowest first, and returns their number. */
size_t slow_steps_worst(struct slow_steps *slow, enum slow_choice choice, struct verdict *ret,
                        size_t n);
