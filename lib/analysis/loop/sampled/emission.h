/* SPDX-License-Identifier: MIT */
#pragma once

/* At which states of a cycle each piece of code and data is seen. */

#include "analysis/loop/sampled/history.h"
#include "util/map.h"
#include <math.h>

#define STATES 32 /* a power of two */

/* The share of points that may turn up anywhere. It caps the harm of one at 3.5 nats. */
#define STRAY_SHARE 0.03F

/* A number for each state. */
struct states {
	float at[STATES];
};

struct emission {
	struct row {
		float count;
		struct states share;
	} all;
	struct map rows;    /* by symbol */
	struct map weights; /* by family */
};

void emission_init(struct emission *emission);
void emission_done(struct emission *emission);

void emission_learn(struct emission *emission, const struct point *point, float position);

/*
 * How much likelier a point is at each state than in the cycle at large. Never 0. By `belief`, the
 * chance of each state before this point, it also learns which symbols to trust, and tells the
 * log of the odds by code alone.
 */
struct states emission_odds(struct emission *emission, const struct point *point,
                            const struct states *belief, float *ret_code_gain);

static inline size_t state_at(double position)
{
	return (size_t)lrint(position) % STATES;
}

/* In four lanes, so that it can be vectorised without leave to reorder. */
static inline float states_dot(const struct states *a, const struct states *b)
{
	float lanes[4] = { 0 };

	for (size_t i = 0; i < STATES; i += 4)
		for (size_t lane = 0; lane < 4; lane++)
			lanes[lane] += a->at[i + lane] * b->at[i + lane];
	return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}
