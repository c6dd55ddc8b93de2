/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdint.h>

/* Boyer and Moore's: if one value has most of the votes, it is the one left. Start from zeros. */
struct vote {
	uint64_t value;
	uint64_t lead;
};

static inline void vote_for(struct vote *vote, uint64_t value)
{
	if (vote->lead == 0)
		vote->value = value;
	vote->lead += vote->value == value ? 1 : -1;
}
