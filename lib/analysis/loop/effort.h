/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * When to look for a loop in the recurrence of samples, by the CPU time that has passed without
 * one. That takes dense samples, so it comes in spells: at once where the code cannot be read, and
 * otherwise only after a long wait, since an interpreter's dispatch may hide a loop. Start from
 * zeros.
 */

#include "model/sample.h"

struct effort {
	uint64_t spent_ns;
	uint64_t opaque_ns; /* of that, with stacks that break off or run through JIT code */
	bool blind;         /* reading the code is of no use */
	uint64_t
		dense_ns; /* when the current or next spell begins; 0 before the first is planned */
	uint64_t next_search_ns;
};

/* `stack` may be NULL. */
void effort_sample(struct effort *effort, const struct sample *sample, const struct stack *stack);

/* It has turned out that no marker can be set. */
void effort_go_blind(struct effort *effort);

/* The samples show a loop. Should that end, the search starts again at once. */
void effort_hold(struct effort *effort);

/* Whether samples are to be kept for the search. */
bool effort_has_begun(const struct effort *effort);

/* Whether it is time for the costly search, which it then is not for a while. */
bool effort_search_due(struct effort *effort, bool thrifty);

/* 0 between spells. */
double effort_dense_rate_hz(const struct effort *effort);

/* Whether it has gone on for so long that there is probably no loop. */
bool effort_exhausted(const struct effort *effort);
