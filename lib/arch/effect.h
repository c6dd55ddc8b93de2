/* SPDX-License-Identifier: MIT */
#pragma once

/* What one instruction does to integers. Its terms are of the state before it. */

#include "arch/decode.h"
#include "arch/term.h"

/* The outcomes of a comparison, of which a condition is a set. Signed or not is all one here. */
enum outcome {
	OUTCOME_LESS = 1,
	OUTCOME_EQUAL = 2,
	OUTCOME_GREATER = 4,
	OUTCOME_ANY = 7,
};

struct effect {
	uint32_t at; /* its offset in the function */
	uint8_t size;
	uint8_t condition; /* under which it branches, or sets `target` to 1 and not 0; or 0 */
	register_set written;
	uint8_t stored; /* so many bytes, if `target` is in memory */
	bool calls : 1;
	bool returns : 1;
	bool tests : 1;    /* its condition is about its own `left` and `right`, not the flags */
	bool compares : 1; /* it changes the flags, as a comparison of `left` with `right` would */

	/* Any of these may be unknown. */
	struct term target;
	struct term alias; /* the same memory by way of where its pointer came from; the slicer's */
	struct term value;
	struct term left;
	struct term right;
};

/*
 * A call changes only its result. A register that is read after one must have survived it, and
 * compilers count on that for any register which they know the callee to spare.
 */
bool effect_decode(struct code function, uint32_t at, struct effect *ret);
