/* SPDX-License-Identifier: MIT */
#pragma once

/* "Every Nth step": whether the steps at which something happened keep a beat. */

#include "util/macro.h"

struct rhythm {
	double every;  /* 0 for no rhythm */
	uint64_t last; /* the latest index on the beat */
	size_t repeats;
};

/*
 * The indexes ascend, and nothing else has happened before `end`. A beat may be off by `tolerance`
 * of the distance, and a few may be missing or extra.
 */
struct rhythm rhythm_find(const uint64_t *indexes, size_t n, uint64_t end, double tolerance);

bool rhythm_expects(const struct rhythm *rhythm, uint64_t index, double tolerance);

/* Enough to outvote a few strays, and few enough to follow a change. */
#define RHYTHM_KEPT 12

/* The latest indexes, for those who hear of them one by one. Start from zeros. */
struct rhythm_history {
	uint64_t indexes[RHYTHM_KEPT];
	size_t n;
};

void rhythm_history_add(struct rhythm_history *history, uint64_t index);
