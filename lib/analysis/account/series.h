/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A few running totals as functions of a clock, straight between the known points. A full series
 * drops every other point of its older half, so it reaches back to the start in bounded memory,
 * with less detail the further back.
 */

#include "util/macro.h"

#define SERIES_VALUES 6

struct point {
	uint64_t at_ns;
	uint64_t values[SERIES_VALUES];
};

/* Start from zeros. */
struct series {
	struct point *points;
	size_t count;
	size_t capacity;
	uint64_t thinned_ns; /* points before this have been dropped */
};

void series_done(struct series *series);

/* Grows to at most `limit` points, which is at least 8. Ignores a point before the latest. */
void series_add(struct series *series, const struct point *point, size_t limit);

/* The latest point, or zeros. */
struct point series_last(const struct series *series);

/* Level before the first point and after the last. */
struct point series_at(const struct series *series, uint64_t at_ns);

/* How much each total grew. `at_ns` is the part of the span that the points cover. */
struct point series_between(const struct series *series, uint64_t start_ns, uint64_t end_ns);
