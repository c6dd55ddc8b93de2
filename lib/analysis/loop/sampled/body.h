/* SPDX-License-Identifier: MIT */
#pragma once

/* Which code belongs to the body of a loop, and which to interludes such as a checkpoint. */

#include "analysis/loop/sampled/history.h"
#include "util/map.h"

enum body_role {
	BODY_UNKNOWN,
	BODY_MEMBER,
	BODY_INTERLUDE,
};

/* Start from zeros. */
struct body {
	struct map code;
	size_t n_points; /* of members, among those that it was learnt from */
};

void body_done(struct body *body);

void body_learn(struct body *body, const struct window *window, double period_ns);

enum body_role body_role(const struct body *body, const struct point *point);

/* The share of a window's work that members did. */
double body_share(const struct body *body, const struct window *window);

/*
 * In nats a point, what is gained by merely expecting the function of the point before, among
 * points so far apart. A ring can earn some of this on a program that has no loop.
 */
double body_inertia(const struct body *body, const struct window *window, double spacing_ns);
