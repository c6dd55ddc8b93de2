/* SPDX-License-Identifier: MIT */
#pragma once

/* The marker in use: turns its hits into boundaries. */

#include "analysis/loop/boundary.h"
#include "analysis/loop/marker/judge.h"

#define LOCK_PAUSES 64

struct lock {
	struct probe *probe; /* NULL where there is no lock */
	struct verdict verdict;
	bool chosen;      /* by the user, so never doubted */
	bool hot;         /* it is suddenly hit far too often for those hits to be iterations */
	bool out_of_step; /* a break has made us lose count within a stride */

	uint64_t next_hit; /* the next that ends an iteration */
	uint64_t last_ns;  /* the boundary before it, or 0 */
	uint64_t armed_ns; /* when the current burst began */
	double pace_ns;    /* the mean of recent iterations, without the cost of their hits */
	double pace_weight;
	unsigned n_short; /* the latest intervals that were far below the pace */
	double remainder; /* of the iterations estimated so far */

	struct pause {
		uint64_t end_ns;
		uint64_t duration_ns;
	} pauses[LOCK_PAUSES];
	size_t n_pauses;
};

/* Takes the probe. The hits in its log become the first boundaries. */
void lock_init(struct lock *lock, struct probe *probe, const struct verdict *verdict);
void lock_done(struct lock *lock);

/* The thread was off its core. */
void lock_pause(struct lock *lock, uint64_t end_ns, const struct record_wait *wait);

bool lock_next_boundary(struct lock *lock, double hit_ns, struct boundary *ret);
