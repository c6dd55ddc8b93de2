/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A zone is a set of integer points given by bounds on each variable and on each difference of two:
 * a box, a triangle or a band. The bounds are kept tight, so that each is reached, and a zone's
 * shadow on some of its variables is just their bounds.
 */

#include "format.h"
#include <stdbool.h>
#include <stdint.h>

/* Stands for the constant 0 where a variable is expected. */
#define ZONE_ZERO PLAN_VARIABLES

/* Larger bounds are not accepted, so that their sums cannot overflow. */
#define ZONE_BOUND_MAX (INT64_C(1) << 48)

struct zone {
	bool empty;
	int64_t most[PLAN_VARIABLES + 1][PLAN_VARIABLES + 1]; /* x - y <= most[x][y] */
};

struct span {
	int64_t first, last; /* empty if last < first */
};

/* constant + the sum of slope * variable */
struct form {
	int64_t constant;
	int64_t slopes[PLAN_VARIABLES];
};

static inline int64_t span_length(struct span span)
{
	return span.last < span.first ? 0 : span.last - span.first + 1;
}

static inline struct span span_meet(struct span a, struct span b)
{
	return (struct span){ a.first > b.first ? a.first : b.first,
		              a.last < b.last ? a.last : b.last };
}

static inline bool spans_overlap(struct span a, struct span b)
{
	return a.first <= b.last && b.first <= a.last;
}

static inline struct span zone_span(const struct zone *zone, int x)
{
	return (struct span){ -zone->most[ZONE_ZERO][x], zone->most[x][ZONE_ZERO] };
}

/* The values of x that go with some y of a span, which lies within the zone's own. */
static inline struct span zone_span_at(const struct zone *zone, int x, int y, struct span ys)
{
	return span_meet(zone_span(zone, x),
	                 (struct span){ ys.first - zone->most[y][x], ys.last + zone->most[x][y] });
}

/* Whether every x of one span goes with every y of another, of those within the zone's own. */
static inline bool zone_pairs_all(const struct zone *zone, int x, struct span xs, int y,
                                  struct span ys)
{
	return xs.last - ys.first <= zone->most[x][y] && ys.last - xs.first <= zone->most[y][x];
}

/* All points. */
void zone_init(struct zone *zone);

/* Keeps the points at which a form is at least 0. Fails unless that leaves a zone. */
bool zone_bound(struct zone *zone, const struct form *form);

void zone_clip(struct zone *zone, int x, struct span span);

/* Bounds on a form's values in a zone that is not empty. Fails if they may be beyond 2^62. */
bool zone_range(const struct zone *zone, const struct form *form, struct span *ret);

/* Gives variable i the place of variable order[i], for the first three. */
struct zone zone_reorder(const struct zone *zone, const int order[static 3]);
