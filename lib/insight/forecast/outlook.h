/* SPDX-License-Identifier: MIT */
#pragma once

/* How long a loop's next steps will take, from those that it has taken. */

#include "insight/forecast/estimate.h"
#include "insight/run.h"

#define OUTLOOK_STEPS_MIN 4

/*
 * What the steps so far cannot show: the machine's other load changes, and so does the program.
 * A deviation, relative to the forecast, for a horizon much longer than the past.
 */
#define OUTLOOK_SURPRISE 0.05

struct outlook;

/* A step's time, with what passed since the one before it: that will pass again. */
static inline double outlook_cost_ns(const struct run_step *steps, size_t i)
{
	bool follows = i > 0 && steps[i].index == steps[i - 1].index + steps[i - 1].count;

	return (double)(steps[i].end_ns - steps[i].start_ns) +
	       (follows ? (double)less_by(steps[i].start_ns, steps[i - 1].end_ns) : 0);
}

/* Needs OUTLOOK_STEPS_MIN steps. `done` is the program's count after them, or 0. NULL when out of
 * memory. */
struct outlook *outlook_new(const struct run_step *steps, size_t n_steps, uint64_t done);
void outlook_free(struct outlook *outlook);
DEFINE_CLEANUP(struct outlook *, outlook_free);

/* For a machine that is known to surprise by more. Short calm jobs are no reason for less. */
void outlook_allow(struct outlook *outlook, double deviation);

/* By what share the later steps took longer than the first quarter foretold. NaN for too few. */
double outlook_strayed(const struct run_step *steps, size_t n_steps);

/* The time in nanoseconds of so many more iterations. */
struct estimate outlook_time(const struct outlook *outlook, double iterations);

/* The whole iterations that fit into a time. */
struct estimate outlook_iterations(const struct outlook *outlook, double ns);

/* Every so many steps one is slow; 0 where no such cycle has been seen. */
size_t outlook_period(const struct outlook *outlook);
