/* SPDX-License-Identifier: MIT */
#pragma once

/* Which part of an extent each turn uses. Offsets count from the extent's start. */

#include "analysis/memory/track.h"

#define MOTION_PERIOD_MAX 32

struct window_ends {
	double low;
	double high;
};

struct motion {
	enum region_motion kind; /* fixed, rotating, sliding or growing */
	struct turn_clock clock;
	double length;
	double mean_bytes; /* in a turn */

	/* Sliding and growing: each end moves in a line. */
	struct window_ends at_origin;
	struct window_ends speed; /* bytes a turn */
	double lap;               /* how far a sliding window jumps back at the end; 0 for never */

	/* Rotating: by turn modulo the period. An empty place is a turn without use. */
	int period;
	int n_places;
	struct window_ends places[MOTION_PERIOD_MAX];
};

/* The simplest motion that predicts the track clearly better than all of it would. */
void motion_fit(struct motion *motion, const struct track *track);

/* What `n_turns` turns from `turn` on will use: nothing, one window, or two around a ring's end. */
size_t motion_place(const struct motion *motion, int64_t turn, int64_t n_turns,
                    struct window_ends ret[2]);

bool motion_covers(const struct motion *motion, int64_t turn, double offset);

/* The candidates. Each is given a fixed motion, and changes it if it finds what it looks for. */
void motion_fit_rotation(struct motion *motion, const struct track *track);
void motion_fit_laps(struct motion *motion, const struct track *track);
void motion_fit_drift(struct motion *motion, const struct track *track);
void motion_fit_growth(struct motion *motion, const struct track *track);

static inline int turn_modulo(int64_t turn, int period)
{
	int rest = turn % period;

	return rest < 0 ? rest + period : rest;
}
