/* SPDX-License-Identifier: MIT */
#pragma once

/* The innermost loop around a sample. */

#include "arch/listing.h"

/* The head is negative where there is no loop, or where it begins before the code. */
struct loop_range {
	int64_t head;
	int64_t end;
};

#define LISTING_FOREACH(listing, loop)                                                  \
	for (int64_t at_ = (loop).head; at_ < (loop).end && listing_move(listing, at_); \
	     at_ = (listing)->next)

/* UNKNOWN here means that it does not move, and UNIT that it moves by `bytes`. */
struct motion {
	enum access_stride kind;
	uint64_t bytes;
};

/* How each register moves from round to round, at one place in a loop. */
struct motions {
	struct motion of[PLAN_OPERANDS];
	uint32_t derived; /* a bit for each register that is more than added to */
};

/* Finds them at the loop's head. What a loop within it counts, if one is given, is no motion. */
void motions_find(struct motions *motions, struct listing *listing, struct loop_range loop,
                  struct loop_range within);

/* Moves the place past the loop's next instruction. */
void motions_follow(struct motions *motions, const struct instruction *instruction);

enum access_stride motions_stride(const struct motions *motions, const struct plan_step *access);

/* The bytes by which an address of unit stride moves in a round; 0 for any other. */
uint64_t motions_advance(const struct motions *motions, const struct plan_step *access);

/* Also sets the plan's `mix` and `spins`. */
struct loop_range loop_survey(struct listing *listing, int64_t origin, struct plan *plan);

void loop_set_strides(struct listing *listing, int64_t origin, struct loop_range loop,
                      struct plan *plan);
