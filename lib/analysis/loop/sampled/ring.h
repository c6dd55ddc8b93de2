/* SPDX-License-Identifier: MIT */
#pragma once

/* Follows a thread round a loop, and learns the loop as it goes. */

#include "analysis/loop/sampled/atlas.h"
#include "analysis/loop/sampled/body.h"

/* More points in a lap tell nothing new about 32 places, so the ring skips them. */
#define LAP_POINTS_MAX 96

/* So many laps after a reset go by the clock alone. */
#define SEED_LAPS 2

#define RING_STAGES 32
#define RING_LESSONS (2 * LAP_POINTS_MAX + RING_STAGES)

struct lap {
	uint64_t end_ns;
	float work_ns; /* without interludes */
	float gain;    /* in nats: how much better the ring foresaw its points than their mix did */
	float code_fit; /* see atlas_learn() */
	uint32_t n_points;
};

/* A point whose place is not final. */
struct stage {
	struct point point;
	float advance; /* in places, as expected from the point before */
	float gain;
	struct places belief; /* given the points up to this one */
	struct places moves;  /* the chance of each advance, modulo PLACES */
};

/* How well a place would do as the boundary. */
struct landmark {
	float visits;
	float certainty; /* summed over the visits */
	float held_ns;   /* spent there in interludes or off the core */
};

struct ring {
	struct body body;
	struct atlas atlas;
	double period_ns; /* of work */
	double origin;    /* the place of the boundary */
	struct landmark landmarks[PLACES];

	/* The first stage is final, at `position`, which counts places from the last boundary. */
	struct stage stages[RING_STAGES];
	size_t n_stages;
	double position;
	double skipped_ns;
	double seeded; /* places passed since the reset */
	bool in_body;

	struct lap lap; /* so far */
	bool whole;     /* it began at a boundary */
	struct lesson lessons[RING_LESSONS];
	size_t n_lessons;
};

/* What one point brought about. */
struct ring_news {
	bool outside; /* the point was no part of the loop */
	bool weighed; /* it was not skipped, and so has a gain */
	bool blind;   /* too much work has passed unseen to count laps across it */
	bool stuck;   /* the lap should have ended long ago */
	float gain;
	size_t n_laps;
	struct lap laps[RING_STAGES];
};

/* Forgets all, but for the body. */
void ring_reset(struct ring *ring, double period_ns);

/* Forgets where the thread is, and puts the boundary at the place that was seen most clearly. */
void ring_rewind(struct ring *ring);

void ring_add(struct ring *ring, const struct point *point, struct ring_news *ret);
