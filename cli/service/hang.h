/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A stall says that a step is late, and a checkpoint gives one too. A job hangs, and may be killed,
 * only once a stall has lasted and none of its processes has made any progress for a long span.
 */

#include "insight/run.h"
#include "service/vitals.h"

/* Start from zeros, and set the first two. */
struct hang {
	pid_t pid;      /* any process of the job, as we know it */
	double span_ns; /* negative to take it from the job's own pace */

	bool knows_pid;    /* the events name it so too: we share the daemon's pid namespace */
	uint64_t event_ns; /* a time on the events' clock... */
	uint64_t own_ns;   /* ...and the same on ours */
	uint64_t progress_ns;
	uint64_t next_look_ns; /* 0 while no stall is open */
	struct vitals vitals;
	bool warned;
};

void hang_done(struct hang *hang);

/* For every event of the job. */
void hang_note(struct hang *hang, const struct event *event);

/* Call it after events, and by next_look_ns. Returns 1 and a stalled process, or 0. */
int hang_check(struct hang *hang, const struct run_job *job, const struct run_process **ret,
               struct error *error);
