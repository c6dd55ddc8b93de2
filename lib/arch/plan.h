/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * How to get from the registers at one instruction to the addresses accessed around it: a short
 * straight program over a copy of the registers. It holds for the same code at any address.
 */

#include "model/sample.h"

#define PLAN_STEPS_MAX 14

/* Operands beyond the general registers. */
enum {
	PLAN_ZERO = RECORD_REGISTERS,
	PLAN_IP,
	PLAN_OPERANDS,
};

/* With x = a and y = b * scale + constant: */
enum plan_operation {
	PLAN_ADD,
	PLAN_SUBTRACT,
	PLAN_MULTIPLY,
	PLAN_AND,
	PLAN_OR,
	PLAN_XOR,
	PLAN_SHIFT_LEFT,
	PLAN_SHIFT_RIGHT,
	PLAN_SHIFT_SIGNED,
	PLAN_EXTEND, /* the low half of x, with its sign */
	PLAN_PAGE,   /* x + y, rounded down to PLAN_PAGE_SIZE */
	PLAN_ACCESS, /* of memory at x + y */
};

#define PLAN_PAGE_SIZE 4096

/* How much of b counts. */
enum plan_extension {
	PLAN_WHOLE,
	PLAN_HALF,
	PLAN_SIGNED_HALF,
};

struct plan_step {
	int64_t constant;
	int16_t offset; /* of the instruction, from the sampled one */
	uint8_t operation : 4;
	uint8_t stride : 2;
	bool read : 1;
	bool write : 1;
	uint8_t result : 7;
	bool real : 1; /* an access of floating-point numbers */
	uint8_t a;
	uint8_t b : 6;
	uint8_t extension : 2;
	uint8_t scale;
	uint8_t size; /* in bytes, of the access or the result */
};

struct plan {
	struct instruction_mix mix;
	bool spins;         /* in a short loop around a PAUSE */
	bool copies;        /* at a repeated string instruction */
	bool after_syscall; /* a sample in the kernel is in that call, not in a page fault */
	uint8_t n_steps;
	struct plan_step steps[PLAN_STEPS_MAX];
};

/* Its result, or the address that it accesses. */
uint64_t plan_step_value(const struct plan_step *step, const uint64_t values[static PLAN_OPERANDS]);

/* Fills in the accesses of a sample whose ip, code and mode are set. */
void plan_run(const struct plan *plan, const uint64_t *registers, struct sample *sample);
