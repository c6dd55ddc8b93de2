/* SPDX-License-Identifier: MIT */
#pragma once

/* Consecutive iterations of one loop, added up into one event. */

#include "event/event.h"

#define GROUP_PHASES_MAX 32
#define GROUP_COUNTS_MAX 16

/* Start from zeros. It is empty while its count is 0. */
struct group {
	struct event_iteration sum; /* without what it points to */
	uint64_t time_ns;
	struct event_usage usage;
	struct event_phase_time phases[GROUP_PHASES_MAX];
	bool has_counters;
	struct event_counters counters;
	struct {
		char name[64];
		double value;
	} counts[GROUP_COUNTS_MAX];
};

/* Returns false, and changes nothing, for one that does not go on from the last or does not fit. */
bool group_add(struct group *group, const struct event *event);

/* Emits it without a job's id or a number, unless it is empty, and empties it. */
void group_close(struct group *group, uint64_t pid, const struct event_sink *sink);
