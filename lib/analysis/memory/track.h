/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * An extent's touches in time. Time counts in turns: one use of the extent, which is an iteration
 * unless the boundary cuts that use in two, or iterations come in batches.
 */

#include "analysis/memory/extent.h"

#define TRACK_POINTS 1024
#define TRACK_TURNS 2048

/* The part of the step in which an extent is used. */
struct arc {
	float from; /* greater than `to` if it lies across the boundary */
	float to;
	float centre;   /* a use belongs to the iteration that holds its centre */
	float overhang; /* the share of a use in the next iteration, or if negative the one before
	                 */
};

#define ARC_WHOLE ((struct arc){ .to = 1, .centre = 0.5F })

/* Turn 0 begins with iteration `origin`. */
struct turn_clock {
	uint64_t origin;
	uint64_t grain; /* iterations in a turn */
	struct arc arc;
};

struct track {
	struct turn_clock clock;
	double length; /* of the extent */
	struct track_point {
		double offset;  /* from the extent's start */
		int turn;       /* 0 or less */
	} points[TRACK_POINTS]; /* by offset */
	size_t n_points;
	struct track_visit {
		int turn;
		int n;
		double offset; /* these two are means over its points */
		double rank;
	} visits[TRACK_TURNS]; /* the turns that have points, in order */
	size_t n_visits;
};

struct arc arc_find(const struct extent *extent);

/* The iteration that a touch's use belongs to. */
uint64_t arc_index(const struct arc *arc, const struct touch *touch);

int64_t turn_clock_read(const struct turn_clock *clock, uint64_t index);

void track_fill(struct track *track, const struct extent *extent, const struct touch_log *recent,
                struct arc arc);

/* The ends of the uniform body of some sorted values, without strays. There must be two. */
void body_find(const double *sorted, size_t n, double *ret_low, double *ret_high);
