/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * When to look for a loop in the recurrence of samples, by the CPU time that has passed without
 * one: at once where the code cannot be read, and otherwise only after a long wait, since an
 * interpreter's dispatch may hide a loop.
 *
 * Short steps show only in dense samples, of which the budget buys few. So those come in spells,
 * ever further apart, and none is spent while the thread still runs mostly new code, as at
 * start-up. Start from zeros.
 */

#include "model/sample.h"
#include "util/clock.h"

/* The least time that is worth a new look. */
#define EFFORT_PAUSE_NS (600 * NS_PER_MS)

struct effort {
	uint64_t spent_ns;
	uint64_t opaque_ns; /* of that, with stacks that break off or run through JIT code */
	bool blind;         /* reading the code is of no use */

	uint8_t seen[UINT8_MAX + 1]; /* a cache of hashes of recent code */
	double familiarity;          /* positive while it hits often enough */

	double rate_hz;   /* 0 between spells */
	uint64_t next_ns; /* when the current stage ends, or the next spell may begin */
	bool hinted;      /* the latest stage is to confirm a cycle */
	unsigned stages;  /* that have begun */
	uint64_t search_ns;
};

/* `stack` may be NULL. */
void effort_sample(struct effort *effort, const struct sample *sample, const struct stack *stack);

/* It has turned out that no marker can be set. */
void effort_go_blind(struct effort *effort);

/* The samples show a loop. Should that end, the search starts again at once. */
void effort_hold(struct effort *effort);

/* Whether samples are to be kept for the search. */
bool effort_has_begun(const struct effort *effort);

/* Whether it is time for the costly search. `thrifty` says that the budget has nothing to spare. */
bool effort_search_due(struct effort *effort, bool thrifty);

/* The search wants another stage at this rate, unless that is 0. */
void effort_take_hint(struct effort *effort, double rate_hz);

/* Whether it has gone on for so long that there is probably no loop. */
bool effort_exhausted(const struct effort *effort);

/* Whether the present stage is worth more than the budget has left. */
bool effort_may_borrow(const struct effort *effort);
