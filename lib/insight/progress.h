/* SPDX-License-Identifier: MIT */
#pragma once

/* Which process and loop a job is in now, and how far that loop has come. */

#include "insight/forecast/estimate.h"
#include "insight/run.h"

/*
 * The process whose steps say when a job will end. That is one that runs, and never a program that
 * gave way to another by an exec. It may have no steps yet. NULL for a job without processes.
 */
const struct run_process *progress_process(const struct run_job *job);

/* Of several jobs, such as the steps of a Slurm job, one that still makes steps; else the lead's.
 */
const struct run_job *progress_job(const struct run *run);

struct progress {
	struct estimate done;
	uint64_t seen;  /* iterations that the log holds or has numbered */
	uint64_t total; /* 0 if unknown */
	bool total_is_limit;
	bool counted;       /* `done` is the program's own count */
	bool attached_late; /* and it is not, so it lacks the steps before the attach */
};

/* The loop must have steps. Returns 0 or -ENOMEM. */
int progress_measure(const struct run_process *process, const struct run_loop *loop,
                     struct progress *ret);

/* Whether there is more to say than how many steps were seen. */
static inline bool progress_is_known(const struct progress *progress)
{
	return progress->counted || progress->total;
}

/* By more than phased and the program may count apart: the total is one of other steps. */
bool progress_is_past_total(const struct progress *progress);
