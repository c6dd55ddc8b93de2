/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * One breakpoint and its latest hits. The kernel allows it only the hits that were granted, and
 * grants are paced by their cost. A place that is hit rarely enough is thus watched without a
 * break, any other in bursts, and none at all once we stop granting.
 */

#include "analysis/loop/marker/trail.h"
#include "model/control.h"

#define PROBE_LOG 1024

struct hit {
	uint64_t time_ns;
	uint64_t armed_ns; /* for the first after a break, when the break ended; else 0 */
};

/* Where breakpoints go. */
struct probe_target {
	struct control *control;
	uint64_t *last_id; /* shared by the job */
	pid_t pid;
	pid_t tid;
};

struct hit_budget {
	double hit_ns; /* the cost of one hit */
	double share;  /* of the time, that one probe's hits may cost */
};

struct probe {
	struct control *control;
	uint64_t id;
	struct place place;
	uint64_t set_ns;
	uint64_t granted;        /* hits, in all */
	uint64_t granted_before; /* the last grant */
	uint64_t grant_ns;
	bool ran_out; /* before that grant came */
	uint64_t n_hits;
	struct hit log[PROBE_LOG];
};

int probe_new(const struct probe_target *target, const struct place *place, uint64_t now_ns,
              struct probe **ret);
void probe_free(struct probe *probe);

/* Takes a hit if it is this probe's. `probe` may be NULL. */
bool probe_hit(struct probe *probe, uint64_t id, uint64_t time_ns);

/* During a break that no hit will end: logs one for a time at which the code was seen running. */
void probe_presume(struct probe *probe, uint64_t time_ns);

/* Grants more hits when they are due. */
int probe_tend(struct probe *probe, uint64_t now_ns, const struct hit_budget *budget);

/* The time since the last hit or the end of the last break; 0 during a break. */
uint64_t probe_silence_ns(const struct probe *probe, uint64_t now_ns);

/* Hits probe_oldest() to n_hits - 1 are in the log. */
static inline uint64_t probe_oldest(const struct probe *probe)
{
	return less_by(probe->n_hits, PROBE_LOG);
}

static inline const struct hit *probe_at(const struct probe *probe, uint64_t number)
{
	return &probe->log[number % PROBE_LOG];
}
