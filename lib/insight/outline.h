/* SPDX-License-Identifier: MIT */
#pragma once

/* A step as a tree of its parts, from the calls that it makes. */

#include "insight/run.h"

#define OUTLINE_ROWS_MAX 64
#define WHERE_FRAMES_MAX 32

/* A chain of calls, each of which takes nearly all the time of the one before. */
struct outline_row {
	unsigned depth;
	const struct event_call *first;
	const struct event_call *last;
	double share; /* of the sampled CPU time */
	double ns;
	double slow_ns;           /* of that */
	struct event_frame place; /* of the last in the user's code: where it is called, or works */
};

struct outline {
	struct outline_row rows[OUTLINE_ROWS_MAX]; /* each before its parts, the heaviest first */
	size_t n_rows;
};

/* Innermost first. */
struct where {
	struct event_frame frames[WHERE_FRAMES_MAX];
	size_t n;
};

/* `calls` may be NULL. Lesser parts than `least` are left out. */
void outline_make(const struct event_calls *calls, double least, struct outline *ret);

void where_of_call(const struct event_calls *calls, const struct event_call *call,
                   struct where *ret);

/* The call in which a phase spends most, or NULL. */
const struct event_call *calls_of_phase(const struct event_calls *calls, uint64_t phase);

/*
 * The call that is most to blame, by a weight for each that leaves out its callees. NULL where the
 * weights add up to nothing, or without `calls`. `ret_total` may be NULL.
 */
const struct event_call *calls_blame(const struct event_calls *calls, const double *weights,
                                     double *ret_total);

/* The same by one of the times in struct event_call. */
const struct event_call *calls_blame_for(const struct event_calls *calls, size_t offset,
                                         double *ret_total);

/* It ends in the user's code where there is any. */
void where_of_frames(const struct event_frame *frames, size_t n, struct where *ret);

/* The user's innermost frame, or else the innermost; NULL for none. */
const struct event_frame *where_place(const struct event_frame *frames, size_t n);
