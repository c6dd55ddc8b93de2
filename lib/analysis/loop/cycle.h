/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Whether a step takes several rounds of its loop, as where the loop drives a state machine: a
 * solver with reverse communication asks for a product in one round, and for a test in the next.
 */

#include "analysis/loop/judge.h"

struct cycle {
	size_t rounds; /* after which the lengths repeat; 0 if they do not */
	enum {
		CYCLE_UNSAMPLED,
		CYCLE_RHYTHM, /* the long round does what the others do, and more */
		CYCLE_PARTS,  /* the rounds do different work */
	} kind;
};

struct cycle cycle_find(const struct evidence *evidence);
