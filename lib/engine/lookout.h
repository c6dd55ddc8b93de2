/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Decides when all of a job's threads are looked at: on request, when a step is overdue, while the
 * job stands still, and now and then while steps are often blocked. One look serves all of these.
 */

#include "analysis/health/standstill.h"
#include "engine/analysis.h"

/* Start from zeros, and set the first two. */
struct lookout {
	struct job_context *job;
	const struct map *analyses; /* pid -> struct analysis * */

	struct look look;
	enum {
		LOOKOUT_IDLE,
		LOOKOUT_LISTING,
		LOOKOUT_SAMPLING,
	} state;
	uint64_t deadline_ns;
	unsigned ticks;  /* while sampling */
	bool asked;      /* for the stacks of the next look */
	bool tells;      /* those of this one */
	bool for_supply; /* this one is */
	uint64_t snapshots;

	struct standstill standstill;
	uint64_t worked_ns; /* when a process last did */
	uint64_t told_ns;
	uint64_t supply_ns; /* when the next such look is due */
	unsigned supply_looks;
};

void lookout_done(struct lookout *lookout);

void lookout_record(struct lookout *lookout, const struct record *record);
void lookout_sample(struct lookout *lookout, const struct sample *sample,
                    const struct stack *stack);

/* Before a process's analysis ends. */
void lookout_lose(struct lookout *lookout, pid_t pid, bool failed, uint64_t now_ns);

/* Returns the time by which it wants the next tick, or UINT64_MAX. */
uint64_t lookout_tick(struct lookout *lookout, uint64_t now_ns);

/* Tells what it has of a look that is under way. */
void lookout_finish(struct lookout *lookout, uint64_t now_ns);

/* Whether running threads are to be sampled fast now, whatever that costs. */
static inline bool lookout_wants_samples(const struct lookout *lookout)
{
	return lookout->state == LOOKOUT_SAMPLING && lookout->tells;
}
