/* SPDX-License-Identifier: MIT */
#pragma once

/* How a loop counts its rounds and when it ends, as far as its code tells. */

#include "arch/effect.h"
#include "arch/forest.h"

#define INDUCTIONS_MAX 8

/* An integer that moves by a constant in each round. */
struct counter {
	struct term value;
	int32_t step;
	int8_t lead; /* the steps that its memory is ahead of `value` for most of the round */
};

/* Its terms hold at one instruction in the loop. */
struct induction {
	uint8_t level; /* 0 for the innermost loop around that instruction */
	bool proven;   /* the loop's own code moves the counter; else a callee may */
	bool is_limit; /* the loop has another way out */

	struct counter count;
	struct term origin; /* its value in the first round; may be unknown */

	/* The loop ends as soon as `tested` compares with `bound` as `exit` says. */
	struct counter tested;
	struct term bound; /* unknown for a loop without such a test */
	uint8_t exit;
	bool tests_first; /* that round does no work, and so is none */
};

struct inductions {
	size_t n;
	struct induction items[INDUCTIONS_MAX]; /* by level */
};

/*
 * For the loops around an offset. With `guess`, those of the innermost include inductions that are
 * not proven, or whose test only sets a flag.
 */
void inductions_find(struct code function, const struct forest *forest, uint32_t offset, bool guess,
                     struct inductions *ret);

/* What an induction says at some moment. */
struct reading {
	int64_t round; /* how many came before this one */
	int64_t end;   /* the same after the last, or 0 */
	bool from_start;
	bool has_end;
};

/* From the values of `tested` and `bound`, and with the present round. */
bool induction_rounds_left(const struct induction *induction, int64_t value, int64_t bound,
                           int64_t *ret);

/* With `running`, the thread has gone on since the registers were taken. */
bool induction_read(const struct induction *induction, struct term_reader *reader, bool running,
                    struct reading *ret);
