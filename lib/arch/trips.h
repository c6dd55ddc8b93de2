/* SPDX-License-Identifier: MIT */
#pragma once

/* How many rounds a loop will make, told on the way into it, and what one round does. */

#include "arch/induction.h"
#include "arch/instruction.h"

/* The last instruction before the loop on one way into it. */
struct loop_entry {
	struct induction induction; /* at the loop's head */
	struct induction outer;     /* of the loop around it, here; unless it is not `proven` */
	struct effect effect;
	struct instruction instruction;
	struct term operands[2]; /* if it branches: what decides that */
	uint8_t condition;       /* under which it then enters */
};

struct trips {
	struct loop_entry entries[LOOP_ENTRIES_MAX];
	size_t n_entries;
	uint32_t stack_bytes; /* from the stack pointer up, which a reading needs as they were */
	struct event_work_counts round;
};

/* Fails for a loop without a counter and a bound, or with another way out. */
bool trips_find(struct code function, const struct forest *forest, uint32_t head,
                struct trips *ret);

/* Given the state before an entry's instruction. */
bool trips_read(const struct loop_entry *entry, struct term_reader *reader, uint64_t *ret);

/* The rounds that the loop around it has left, with the present one; or 0. */
uint64_t trips_read_outer(const struct loop_entry *entry, struct term_reader *reader);
