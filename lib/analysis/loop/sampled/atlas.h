/* SPDX-License-Identifier: MIT */
#pragma once

/* Where in a loop's body each piece of code and data has been seen. */

#include "analysis/loop/sampled/history.h"
#include <math.h>

#define PLACES 32 /* a power of two */
#define ATLAS_ROWS 4096
#define DATA_SCALES 3

/* A number for each place in the body. */
struct places {
	float at[PLACES];
};

struct atlas_key {
	uint32_t token;
	float total;  /* of the row; 0 where it is free */
	uint32_t lap; /* in which it was last seen */
};

/* The share of recent sightings that some rows foresaw better than broader ones did. */
struct trust {
	float share;
	float sightings;
};

/* Counts sightings of tokens that are at home at few places. */
struct returns {
	float at_home;
	float after_laps[4]; /* of those, by the laps since the token was last seen, from 1 */
};

/* A point, and the place at which it was. */
struct lesson {
	struct point point;
	float place;
};

struct atlas {
	uint64_t n_points;
	uint32_t n_laps;
	struct returns code_returns;
	struct returns data_returns;
	struct places visits; /* by all code */
	struct places rarity; /* the inverse of each place's share of those */
	struct places prior;
	struct trust block_trust[UINT8_MAX + 1];             /* by a hash of the function */
	struct trust data_trust[UINT8_MAX + 1][DATA_SCALES]; /* and of the instruction */
	struct atlas_key keys[ATLAS_ROWS];
	struct places rows[ATLAS_ROWS];
};

void atlas_clear(struct atlas *atlas);

/*
 * Give it a lap at a time, so that it can judge its rows by how they do in another lap. Returns, in
 * nats, how well the code alone fitted its places.
 */
float atlas_learn(struct atlas *atlas, const struct lesson *lessons, size_t n_lessons);

/* Whether a lap is only a part of a round of the loop. */
bool atlas_is_overwound(const struct atlas *atlas);

/* How much likelier a point is at each place than in the loop at large. Never 0. */
struct places atlas_odds(const struct atlas *atlas, const struct point *point);

static inline size_t place_index(double place)
{
	return (size_t)lrint(place) % PLACES;
}

/* In four lanes, so that it can be vectorised without leave to reorder. */
static inline float places_dot(const struct places *a, const struct places *b)
{
	float lanes[4] = { 0 };

	for (size_t i = 0; i < PLACES; i += 4)
		for (size_t lane = 0; lane < 4; lane++)
			lanes[lane] += a->at[i + lane] * b->at[i + lane];
	return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}
