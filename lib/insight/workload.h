/* SPDX-License-Identifier: MIT */
#pragma once

/* What one process does in a mean step, as far as that can be priced on a machine. */

#include "insight/pace.h"

struct workload {
	/* Of the leading thread, without its waits for a core. They add up to the step. */
	double busy_ns;
	double sync_ns;    /* in MPI, or spinning in OpenMP */
	double blocked_ns; /* or spinning for a device */

	double moving_ns; /* of `sync_ns`: in MPI without spinning */
	double threads;
	double cpu_ns; /* of all of them */
	double working_set_bytes;
	double faults;
	double vector_share; /* of the busy time: at dense vector arithmetic */

	double counted_share; /* of the CPU time; the counts are of that */
	struct event_work_counts counts;

	/* NaN where they were not counted. */
	double sends;
	double sent_bytes;
	double collectives;
	double collective_bytes;
};

/* For a loop with steps. Returns 0 or -ENOMEM. */
int workload_measure(const struct run_process *process, const struct run_loop *loop,
                     struct workload *ret);

static inline double workload_step_ns(const struct workload *workload)
{
	return workload->busy_ns + workload->sync_ns + workload->blocked_ns;
}

static inline bool pattern_is_collective(enum message_pattern pattern)
{
	return pattern >= MESSAGE_PATTERN_BARRIER && pattern <= MESSAGE_PATTERN_ALLTOALL;
}

bool workload_is_counted(const struct event_work_loop *loop);
void workload_add_counts(struct event_work_counts *sum, const struct event_work_counts *more);

/* The counted loops of one phase, added up. */
struct phase_work {
	uint64_t phase;
	const struct event_work_loop *hottest;
	double share;
	struct event_work_counts counts;
};

/* The heaviest first. Returns their number. */
size_t workload_by_phase(const struct event_work *work, struct phase_work *ret, size_t max);
