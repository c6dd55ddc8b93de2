/* SPDX-License-Identifier: MIT */
#pragma once

/* The time that a process still needs, counted from the end of its latest step. */

#include "insight/forecast/estimate.h"
#include "insight/run.h"

/* Zeros leave everything to the log. */
struct eta_request {
	uint64_t total;
	uint64_t done;      /* so far, by the program's own count */
	double deadline_ns; /* with it, the total may be unknown */
};

struct eta {
	uint64_t total; /* 0 if unknown; the next four are then NaN */
	double remaining_ns;
	double low_ns;
	double high_ns;
	double whole_ns; /* the upper bound for the whole job, start-up included */

	struct estimate fit; /* the steps that fit before the deadline */

	uint64_t done;
	uint64_t seen;      /* iterations that the log counts */
	bool attached_late; /* and nobody said how many came before, so `done` lacks them */
	uint64_t basis;     /* iterations that the forecast rests on */
	uint64_t warmup;    /* earlier ones that it leaves out */
	double mean_ns;     /* of the basis */
	size_t period;      /* of slow steps, or 0 */
};

/*
 * -ENOENT without a loop, -ENOKEY without a total or deadline, -ENODATA for too few steps, and
 * -EBUSY while the process stalls.
 */
int eta_of_process(const struct run_process *process, const struct eta_request *request,
                   struct eta *ret, struct error *error);
