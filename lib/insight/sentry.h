/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Passes on the events of one job, and adds a `finding` where the report on them so far would gain
 * or lose one. It goes by the events' times alone, so a replay gives the same.
 */

#include "insight/run.h"

struct sentry {
	struct event_sink sink;
	struct run run;
	struct map states; /* a process and a kind of finding -> struct state */
	uint64_t added;    /* events, by which the later ones are renumbered */
	uint64_t next_ns;
};

/* Returns where the job's events are to go. */
struct event_sink sentry_init(struct sentry *sentry, struct event_sink sink);

/* It may be all zeros. */
void sentry_done(struct sentry *sentry);
