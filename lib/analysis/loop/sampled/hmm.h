/* SPDX-License-Identifier: MIT */
#pragma once

/* Follows a thread round a cycle, and learns the cycle as it goes. */

#include "analysis/loop/sampled/body.h"
#include "analysis/loop/sampled/emission.h"

/* More points in a round tell nothing new about its states, so they are skipped. */
#define ROUND_POINTS_MAX (3 * STATES)

struct hmm_round {
	uint64_t end_ns;
	float work_ns;   /* without interludes */
	float gain;      /* in nats: how much better its points were foreseen than by their mix */
	float code_gain; /* the same, for their code alone */
	float skill;     /* see hmm.c */
	uint32_t n_points;
	bool whole; /* it began at a boundary */
};

struct hmm {
	struct body body;
	struct emission emission;
	double period_ns;      /* of work */
	double origin;         /* the state of the boundary */
	struct states clarity; /* work at each state, times the certainty of being there */
	struct states dwell;   /* time at each state, with interludes and waits */

	/* The first column is final, at `position`, which counts states from the last boundary. */
	struct column {
		struct point point;
		float advance; /* in states, as expected from the point before */
		float gain;
		float code_gain;
		float skill;
		struct states belief; /* given the points up to this one */
		struct states moves;  /* the chance of each advance, modulo STATES */
	} trellis[STATES];            /* twice the lag of the densest points fits */
	size_t n_columns;
	double position;
	double skipped_ns;
	double clock; /* the sum of all advances */
	bool in_body;
	struct fix {
		double clock;
		size_t state;
	} fixes[2]; /* the likeliest state at two earlier times, the older first */

	struct hmm_round round; /* so far */
	struct placed {
		struct point point;
		float position;
	} placed[2 * ROUND_POINTS_MAX]; /* its points */
};

/* What one point brought about. */
struct hmm_news {
	bool weighed; /* it was not skipped, and so has a gain */
	bool blind;   /* rounds cannot be counted across the work before it */
	float gain;
	size_t n_rounds;
	struct hmm_round rounds[STATES];
};

/* Knows the body, and nothing of its order. */
struct hmm *hmm_new(const struct window *window, double period_ns);
void hmm_free(struct hmm *hmm);
DEFINE_CLEANUP(struct hmm *, hmm_free);

/* Learns from the end of a window, since its start may be a warm-up. Returns the points left. */
size_t hmm_seed(struct hmm *hmm, const struct window *window);

/* Forgets where the thread is, and puts the boundary at the state that was seen most clearly. */
void hmm_rewind(struct hmm *hmm);

void hmm_add(struct hmm *hmm, const struct point *sampled, struct hmm_news *ret);
