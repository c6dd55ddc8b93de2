/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * An integer, as it follows from the registers and the memory at some point of a function:
 *
 *	base + offsets[0]
 *	[base + offsets[0]] + offsets[1]
 *	[[base + offsets[0]] + offsets[1]] + offsets[2], and so on
 *
 * It holds wherever the function is loaded.
 */

#include "model/record.h"

/* Enough for this->options->steps, with `this` on the stack. */
#define TERM_LOADS_MAX 3

/* Bases beyond the general registers. */
enum {
	TERM_ZERO = RECORD_REGISTERS,
	TERM_FUNCTION, /* its start */
	TERM_BASES,
};

struct term {
	uint8_t base;
	uint8_t n_loads;
	uint8_t size; /* how many of the low bytes count; 0 if the integer is unknown */
	int32_t offsets[TERM_LOADS_MAX + 1];
};

struct term_reader {
	bool (*read)(struct term_reader *reader, uint64_t address, void *buffer, size_t size);
	uint64_t bases[TERM_BASES];
};

static inline struct term term_at(unsigned base, int32_t offset)
{
	return (struct term){ .base = base, .size = sizeof(uint64_t), .offsets = { offset } };
}

static inline bool term_is_known(struct term term)
{
	return term.size > 0;
}

static inline bool term_is_constant(struct term term)
{
	return term_is_known(term) && term.base >= TERM_ZERO && term.n_loads == 0;
}

static inline int64_t term_addend(struct term term)
{
	return term.offsets[term.n_loads];
}

/* Whether they differ at most in their addends and sizes. */
bool term_is_like(struct term a, struct term b);
bool term_equals(struct term a, struct term b);

/* These give an unknown term where the result does not fit. */
struct term term_add(struct term term, int64_t addend);
struct term term_load(struct term address, unsigned size);

/* With `value` in the place of its base, or in that of what its first n_loads loads give. */
struct term term_substitute(struct term term, unsigned n_loads, struct term value);

/* Extends the sign. */
bool term_evaluate(struct term term, struct term_reader *reader, int64_t *ret);
