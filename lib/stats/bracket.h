/* SPDX-License-Identifier: MIT */
#pragma once

/* When a loop's rounds ended, from looks that only tell how many have; and when to look next. */

#include "util/macro.h"

/* Start from zeros and the time of the first look. */
struct bracket {
	uint64_t looked_ns;
	uint64_t boundary_ns; /* the latest, or 0 */
	double period_ns;     /* 0 while unknown */
	double scatter_ns;    /* of a round's length */
	double variance;      /* of the latest boundary */
	bool paused;          /* in the round before it */
};

/* A look has found that so many more have ended. Returns the time between them. */
double bracket_place(struct bracket *bracket, uint64_t now_ns, uint64_t rounds);

/* `since_ns` is when looking began. */
uint64_t bracket_next_look_ns(const struct bracket *bracket, uint64_t since_ns);
