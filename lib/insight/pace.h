/* SPDX-License-Identifier: MIT */
#pragma once

/* How long a loop's steps take once they have warmed up, and where that time goes. */

#include "insight/run.h"

/*
 * Means for one iteration over some steps, without the time in which the process was stopped.
 * Start from zeros, add steps, then finish.
 */
struct blend {
	double iterations;
	double ns;
	double accounted; /* iterations that had usage; the usage is NaN if none did */
	double usage[USAGE_KINDS];
};

void blend_add(struct blend *blend, const struct run_step *step);
void blend_finish(struct blend *blend);

/* What the leading thread did. The shares add up to 1, or are all NaN without accounting. */
struct split {
	double work;
	double wait; /* blocked, or spinning in OpenMP or MPI */
	double runqueue;
};

struct split blend_split(const struct blend *blend);

struct pace {
	const struct run_step *steps; /* those after the warm-up */
	size_t n_steps;
	size_t n_warmup;
	struct blend mean;
	double median_ns;
	double low_ns;  /* the 5th percentile */
	double high_ns; /* the 95th */
	double max_ns;
	double noise_ns; /* a standard deviation that slow steps do not inflate */
	double trend; /* the last third over the first, less 1; 0 within noise, NaN if too short */
	double exact; /* share of the steps whose boundaries a marker gave */
};

/* Looks at the latest `window` steps, or for 0 at all after the warm-up. The loop must have steps.
 */
int pace_measure(const struct run_loop *loop, size_t window, struct pace *ret);

/* The mean time of each phase of the process in one of these steps: zeros where none has parts. */
void pace_phase_means(const struct run_process *process, const struct run_loop *loop,
                      const struct run_step *steps, size_t n_steps, double *ret_ns);

/* The samples that one second on a core gives, or NaN. */
double pace_sample_rate_hz(const struct run_process *process);

/* One of so many blocks with equal numbers of iterations. Returns its number of steps, at least 1.
 */
size_t pace_block(const struct pace *pace, size_t block, size_t n_blocks,
                  const struct run_step **ret);
