/* SPDX-License-Identifier: MIT */
#pragma once

/* The time that a process still needs, counted from the end of its latest step. */

#include "insight/progress.h"

/* Zeros leave everything to the log. */
struct eta_request {
	const struct run_loop *loop;
	uint64_t total;
	uint64_t done;      /* so far, by the program's own count */
	double deadline_ns; /* with it, the total may be unknown */
	double drift;       /* as for outlook_allow() */
};

enum eta_verdict {
	ETA_NO_VERDICT, /* the total or the deadline is unknown */
	ETA_IN_TIME,
	ETA_TOO_LATE,
	ETA_CLOSE,
	ETA_OPEN, /* only a bound is known, and it does not decide */
};

struct eta {
	const struct run_loop *loop;
	struct progress progress;
	bool at_most;        /* the total is a limit, or steps are missing from the count */
	double remaining_ns; /* these four are NaN without a total */
	double low_ns;
	double high_ns;
	double whole_ns; /* the upper bound for the whole job, start-up included */

	double deadline_ns;  /* 0 for none */
	struct estimate fit; /* the steps that fit before it */
	enum eta_verdict verdict;

	uint64_t basis;     /* iterations that the forecast rests on */
	uint64_t warmup;    /* earlier ones that it leaves out */
	double mean_ns;     /* of the basis, without pauses */
	size_t period;      /* of slow steps, or 0 */
	double round_steps; /* the level around the loop pauses it after so many steps, or 0... */
	double pause_ns;    /* ...for so long */
	bool pause_unseen;  /* or it may, but has not yet */
	double stopped_ns;  /* left out */
	double rare_ns;     /* idle time that counts only in the upper bound */
};

/*
 * -ENOENT without a loop, -ENOKEY without a total or deadline, -ENODATA for too few steps, -ESRCH
 * once the loop is over, and -EBUSY while the process stalls.
 */
int eta_of_process(const struct run_process *process, const struct eta_request *request,
                   struct eta *ret, struct error *error);

/*
 * As much as is known, for a view: the progress may be empty, and only a running process has times.
 * The loop may be NULL, and the process too then. Returns 0 or -ENOMEM.
 */
int eta_glance(const struct run_process *process, const struct run_loop *loop, struct eta *ret);

/* "stopped" or "frozen" while the process is so, else NULL. */
const char *eta_hold(const struct run_process *process);

/* The time from the process's latest event to the limit that Slurm has set it; 0 for none. */
double eta_time_limit_ns(const struct run_process *process);
