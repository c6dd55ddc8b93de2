/* SPDX-License-Identifier: MIT */
#pragma once

/* Notices when the loops that a program goes through in turn keep coming back. */

#include "util/map.h"

struct visits {
	struct map loops;
};

void visits_init(struct visits *visits);
void visits_done(struct visits *visits);

/*
 * A loop, named by any key, has begun again. Returns when it first did, if it has now proved to be
 * a part of a slower loop; else 0.
 */
uint64_t visits_begin(struct visits *visits, uint64_t key, uint64_t time_ns);

void visits_end(struct visits *visits, uint64_t key, uint64_t duration_ns);

/* How many rounds of the slower loop that proof takes. */
#define VISIT_ROUNDS 2
