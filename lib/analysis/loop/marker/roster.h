/* SPDX-License-Identifier: MIT */
#pragma once

/* Says which place to try next as a marker, and remembers which have been tried. */

#include "analysis/loop/marker/candidates.h"
#include "analysis/loop/marker/judge.h"

/* Of a thread's four debug registers, one is always left to a debugger. */
#define DEBUG_REGISTERS 3

struct roster {
	const struct code_trail *trail;
	struct image *image;
	struct candidates *candidates; /* the latest ranking, or NULL */
	uint64_t ranked_at;            /* the trail's length then */
	unsigned n_rankings;
	struct map rests; /* by address */
};

/* The addresses that have a breakpoint now, then zeros. */
struct watched {
	uint64_t addresses[DEBUG_REGISTERS + 1];
};

void roster_init(struct roster *roster, const struct code_trail *trail, struct image *image);
void roster_done(struct roster *roster);

/* Lets a place rest before its next trial, the longer the more often it has failed. */
void roster_rest(struct roster *roster, const struct place *place, const struct verdict *verdict,
                 uint64_t now_ns);

/* The best candidate by the samples since a time, or NULL. It lasts until the next call. */
const struct candidate *roster_pick(struct roster *roster, uint64_t since_ns,
                                    const struct watched *watched, uint64_t now_ns);

/* The entry of a function, or else of its nearest caller that is due for a trial, or NULL. */
const struct place *roster_pick_caller(const struct roster *roster, const struct function *function,
                                       const struct watched *watched, uint64_t now_ns);
