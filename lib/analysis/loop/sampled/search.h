/* SPDX-License-Identifier: MIT */
#pragma once

#include "analysis/loop/sampled/ring.h"

/* Laps of fewer points are too easily a beat between the program and the sample clock. */
#define SEARCH_LAP_POINTS_MIN 8

enum search_verdict {
	SEARCH_TOO_EARLY,
	SEARCH_NO_CYCLE,
	SEARCH_TOO_FAST,
	SEARCH_TOO_UNIFORM,
	SEARCH_UNSTEADY,
	SEARCH_FOUND,
};

struct search_result {
	enum search_verdict verdict;
	struct ring *ring;    /* that has learnt the loop, and is now the caller's */
	struct window window; /* as far back as the loop may reach */
	double gain;          /* of a point */
};

void ring_free(struct ring *ring);

struct search_result search_history(const struct history *history);
