/* SPDX-License-Identifier: MIT */
#pragma once

/* Which code runs in every round of a loop, and which only in interludes such as a checkpoint. */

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
};

void body_done(struct body *body);

void body_learn(struct body *body, const struct window *window, double period_ns);

enum body_role body_role(const struct body *body, const struct point *point);

/* The share of a window's work that members did. */
double body_share(const struct body *body, const struct window *window);
