/* SPDX-License-Identifier: MIT */
#pragma once

#include "analysis/loop/sampled/hmm.h"

/* Rounds of fewer points are too easily a beat between the program and the sample clock. */
#define ROUND_POINTS_MIN 8

struct search_result {
	struct hmm *hmm;      /* that has learnt the cycle, and is now the caller's; or NULL */
	const char *reason;   /* for NULL */
	double hint_hz;       /* see sampled_hint_hz() */
	struct window window; /* as far back as the cycle may reach */
	double gain;          /* of a point */
	bool ambiguous;
};

struct search_result search_history(const struct history *history);
