/* SPDX-License-Identifier: MIT */
#pragma once

/* What the files of the A64 decoder share. Fields are numbered as in Arm's manual. */

#include "arch/arm64/a64.h"

#define RD 0
#define RN 5
#define RA 10
#define RM 16

static inline uint32_t field(uint32_t word, unsigned high, unsigned low)
{
	return word >> low & ((2U << (high - low)) - 1);
}

static inline bool flag(uint32_t word, unsigned bit)
{
	return word >> bit & 1;
}

static inline int64_t signed_field(uint32_t word, unsigned high, unsigned low)
{
	return (int32_t)(word << (31 - high)) >> (31 - high + low);
}

/* Number 31 is the stack pointer in some places, and zero in the others. */
static inline uint8_t register_or_sp(uint32_t word, unsigned at)
{
	return field(word, at + 4, at);
}

static inline uint8_t register_or_zero(uint32_t word, unsigned at)
{
	return register_or_sp(word, at) == A64_SP ? A64_ZERO : register_or_sp(word, at);
}

static inline uint32_t vector_bit(uint32_t word, unsigned at)
{
	return 1U << field(word, at + 4, at);
}

static inline void note_written(struct a64 *a64, unsigned number)
{
	a64->written |= number < A64_ZERO ? 1U << number : 0;
}

static inline struct a64_offset constant_offset(int64_t constant)
{
	return (struct a64_offset){ constant, .index = A64_ZERO };
}

static inline void set_operation(struct a64 *a64, enum plan_operation operation, uint8_t result,
                                 uint8_t x, struct a64_offset y)
{
	note_written(a64, result);
	a64->operation =
		(struct a64_operation){ true, a64->operation.narrow, operation, result, x, y };
}

void a64_decode_immediate(uint32_t word, struct a64 *a64);
void a64_decode_registers(uint32_t word, struct a64 *a64);
void a64_decode_access(uint32_t word, struct a64 *a64);
void a64_decode_scalable_access(uint32_t word, struct a64 *a64);
void a64_decode_simd(uint32_t word, struct a64 *a64);
void a64_decode_scalable(uint32_t word, struct a64 *a64);
