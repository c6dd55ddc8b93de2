/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Whether a job in which nothing seems to work still gets anywhere. A stall only says that a step
 * is late, and a checkpoint gives one too. A process that sleeps gives no samples, so this compares
 * one look at its threads with the next.
 */

#include "analysis/health/look.h"
#include "event/event.h"

/* Start from zeros. */
struct standstill {
	struct event_standstill event; /* its state is 0 while there is none */
	struct map totals;             /* of each thread at the latest look */
	uint64_t first_ns;             /* of the looks; 0 before it */
	uint64_t stacks_ns;            /* when they were last worth telling */
	bool told;
};

void standstill_begin(struct standstill *standstill, uint64_t start_ns, bool stepped);

/* Sets each thread's `wakes`. Returns whether the stacks would say something new. */
bool standstill_judge(struct standstill *standstill, struct look *look);

/* Emits an event for the latest look, unless the job only waits for the world outside. */
void standstill_tell(struct standstill *standstill, const struct event_sink *sink);

/* `sink` may be NULL. */
void standstill_end(struct standstill *standstill, bool fatal, const struct event_sink *sink);

/* When it wants the next look, or UINT64_MAX. */
uint64_t standstill_next_ns(const struct standstill *standstill);
