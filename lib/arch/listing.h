/* SPDX-License-Identifier: MIT */
#pragma once

/* A position in a piece of code, and the instruction there. */

#include "arch/decode.h"
#include "arch/instruction.h"

struct listing {
	struct code code;
	struct decode_cache *cache; /* may be NULL */
	struct instruction instruction;
	int64_t at;
	int64_t next;
};

/* Fails outside the code and on an invalid instruction. */
bool listing_move(struct listing *listing, int64_t at);

/* Whether it is a direct jump or branch, and where to. */
static inline bool listing_jumps(const struct listing *listing, int64_t *ret_target)
{
	*ret_target = listing->at + listing->instruction.target;
	return listing->instruction.flow == FLOW_JUMP || listing->instruction.flow == FLOW_BRANCH;
}
