/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/event.h"
#include "model/sample.h"

/* An iteration of the main loop that has ended, or a batch of `count` of them, with its samples. */
struct step {
	uint64_t loop;  /* when this changes, the boundary may have moved within the loop body */
	uint64_t index; /* runs on through a loop that replaces another; else restarts at 0 */
	uint64_t count;
	uint64_t start_ns;
	uint64_t end_ns;
	bool exact;
	bool late;
	bool takes_turns; /* its loop will be main again after another has been */
	uint64_t done;
	pid_t leader;
	const struct event_usage *usage; /* or NULL */
	struct sample *samples;          /* of all threads, in order of time; there may be none */
	size_t n_samples;
};

static inline struct event_iteration step_event(const struct step *step)
{
	return (struct event_iteration){
		.loop = step->loop,
		.index = step->index,
		.count = step->count,
		.start_ns = step->start_ns,
		.end_ns = step->end_ns,
		.exact = step->exact,
		.late = step->late,
		.done = step->done,
		.usage = step->usage,
	};
}

/* The last ids given out in a job. None is given twice. */
struct job_ids {
	uint64_t loop;
	uint64_t phase;
	uint64_t region;
};
