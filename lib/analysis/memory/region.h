/* SPDX-License-Identifier: MIT */
#pragma once

/* An extent with its motion and its description: what predictions are made from. */

#include "analysis/memory/motion.h"

#define REGION_PHASES_MAX 4
#define REGION_NAME_SIZE 112

/* Miscounts of up to this many turns either way are recovered from. */
#define REGION_SLIP_MAX (MOTION_PERIOD_MAX / 2)

/* The recent touches that a moving region failed to predict, and the shifts that would explain
 * them. */
struct slip {
	uint64_t agreed_serial; /* touches before this were as predicted */
	unsigned steps;
	unsigned touches;
	unsigned votes[2 * REGION_SLIP_MAX + 1];
};

struct region {
	uint64_t id;
	struct span span;   /* of its extent */
	struct span bounds; /* that no window leaves */
	struct motion motion;
	struct slip slip;

	double weight; /* its touches in a turn that uses it, in any common unit */
	const struct function *function;
	enum region_access access;
	enum region_backing backing;
	bool fresh;
	struct walk walk;
	struct event_region_loads loads;
	uint64_t phases[REGION_PHASES_MAX];
	size_t n_phases;
	char name[REGION_NAME_SIZE];
	uint64_t named_bytes;
};

/* Fills in all but the id, given the motion. `earlier` is the same region at the last fit, or NULL.
 */
void region_describe(struct region *region, const struct extent *extent,
                     const struct touch_log *recent, struct image *image,
                     const struct region *earlier);

/* The ranges that some iterations will use, the main one first. Shares are weights. */
#define REGION_RANGES_MAX 3
size_t region_predict(const struct region *region, uint64_t index, uint64_t count,
                      struct event_region ret[REGION_RANGES_MAX]);

/* Checks the last `n_new` touches, and shifts the region in time if it has fallen out of step. */
void region_follow(struct region *region, struct touch_log *recent, size_t n_new);

/* The boundary has moved: fixes the iteration of each of its touches while positions still hold. */
void region_settle(struct region *region, struct touch_log *recent);

/* The function that most of an extent's touches come from. */
const struct function *extent_function(const struct extent *extent);
