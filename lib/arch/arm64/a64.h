/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Decodes A64 by masks, as far as phased needs it. It errs towards saying that a register or the
 * flags change, and does not tell valid encodings from reserved ones. It builds on any machine.
 */

#include "arch/flow.h"
#include "arch/plan.h"

#define A64_SIZE 4

/* Beside x0 to x29. */
enum {
	A64_LR = 30,
	A64_SP,
	A64_ZERO,
	A64_PC,
};

/* Samples do not tell the length of an SVE vector. A wrong one moves an address by a few of them.
 */
#define A64_VECTOR_BYTES 32

/* Of an operation's y, or an access's distance from its base: extend(index) << shift + constant. */
struct a64_offset {
	int64_t constant;
	uint8_t index;
	uint8_t shift;
	uint8_t extend; /* enum plan_extension */
	bool scalable;  /* the constant rests on A64_VECTOR_BYTES */
};

/* result = x (operation) y. Also how an access moves its base. */
struct a64_operation {
	bool known;
	bool narrow;       /* of 32 bits */
	uint8_t operation; /* enum plan_operation */
	uint8_t result;
	uint8_t x;
	struct a64_offset y;
};

struct a64_access {
	bool known; /* its address follows from general registers */
	bool read;
	bool write;
	uint8_t size;
	uint8_t base;
	struct a64_offset offset;
	uint8_t n_registers; /* the general ones that it does no more than load or store */
	uint8_t registers[2];
};

struct a64 {
	enum flow flow;
	int32_t target;   /* from its own address */
	uint32_t written; /* a bit for each of x0 to sp */
	bool sets_flags;
	bool returns;
	bool pads;
	bool pauses;
	bool signs; /* it only adds, checks or strips the signature of x30 */

	/* Under which it branches or sets its result to 1, as A64 numbers them; else A64_ALWAYS. */
	uint8_t condition;
	uint8_t tested; /* with `tested_size`, the register that stands in for the flags; else that
	                   of a jump */
	uint8_t tested_size;

	struct a64_operation operation;
	struct a64_access access;

	struct instruction_mix mix;
	uint32_t vectors_read;
	uint32_t vectors_written;
	uint32_t factors;
};

enum {
	A64_EQUAL,
	A64_UNEQUAL,
	A64_NEGATIVE = 4,
	A64_POSITIVE,
	A64_ALWAYS = 14,
};

/* Fails on a cut word, and on one in a part of the encoding space that is not in use. */
bool a64_decode(const uint8_t *bytes, size_t size, struct a64 *ret);
