/* SPDX-License-Identifier: MIT */

/* A64's arithmetic on general registers. */

#include "arch/arm64/word.h"

enum {
	EXTEND_UXTW = 2,
	EXTEND_UXTX,
	EXTEND_SXTW = 6,
	EXTEND_SXTX,
};

static const uint8_t logic[] = { PLAN_AND, PLAN_OR, PLAN_XOR, PLAN_AND };

static enum plan_operation sum_of(uint32_t word)
{
	return flag(word, 30) ? PLAN_SUBTRACT : PLAN_ADD;
}

/* A result that sets the flags may be thrown away, and any other may go to the stack pointer. */
static uint8_t result_of(uint32_t word, const struct a64 *a64)
{
	return a64->sets_flags ? register_or_zero(word, RD) : register_or_sp(word, RD);
}

/* A run of ones, rotated within an element that repeats. */
static int64_t bit_mask(uint32_t word)
{
	unsigned ones = field(word, 15, 10), size = 64, turn;
	uint64_t mask;

	if (!flag(word, 22))
		for (size = 32; size > 2 && ones & size; size /= 2)
			;
	turn = field(word, 21, 16) & (size - 1);
	mask = (UINT64_C(2) << (ones & (size - 1))) - 1;
	if (turn > 0)
		mask = (mask >> turn | mask << (size - turn)) & (UINT64_MAX >> (64 - size));
	for (; size < 64; size *= 2)
		mask |= mask << size;
	return (int64_t)mask;
}

static void decode_bit_field(uint32_t word, struct a64 *a64)
{
	unsigned top = a64->operation.narrow ? 31 : 63, turn = field(word, 21, 16),
		 last = field(word, 15, 10);
	uint8_t result = register_or_zero(word, RD), x = register_or_zero(word, RN);
	bool with_sign = field(word, 30, 29) == 0;

	note_written(a64, result);
	if (flag(word, 29) || turn > top)
		return;
	if (last == top)
		set_operation(a64, with_sign ? PLAN_SHIFT_SIGNED : PLAN_SHIFT_RIGHT, result, x,
		              constant_offset(turn));
	else if (last + 1 == turn && !with_sign)
		set_operation(a64, PLAN_SHIFT_LEFT, result, x, constant_offset(top - last));
	else if (last == 31 && (turn == 0 || turn > last))
		set_operation(
			a64, PLAN_ADD, result, A64_ZERO,
			(struct a64_offset){ .index = x,
		                             .shift = -turn & top,
		                             .extend = with_sign ? PLAN_SIGNED_HALF : PLAN_HALF });
}

static void decode_move(uint32_t word, struct a64 *a64)
{
	int64_t value = (int64_t)((uint64_t)field(word, 20, 5) << (16 * field(word, 22, 21)));

	if (flag(word, 29)) /* movk */
		note_written(a64, register_or_zero(word, RD));
	else
		set_operation(a64, PLAN_ADD, register_or_zero(word, RD), A64_ZERO,
		              constant_offset(flag(word, 30) ? value : ~value));
}

void a64_decode_immediate(uint32_t word, struct a64 *a64)
{
	int64_t distance = signed_field(word, 23, 5) * 4 + field(word, 30, 29);

	a64->operation.narrow = !flag(word, 31) && field(word, 25, 24) != 0;
	switch (field(word, 25, 23)) {
	case 0:
	case 1:
		set_operation(
			a64, flag(word, 31) ? PLAN_PAGE : PLAN_ADD, register_or_zero(word, RD),
			A64_PC,
			constant_offset(flag(word, 31) ? distance * PLAN_PAGE_SIZE : distance));
		break;
	case 2:
		a64->sets_flags = flag(word, 29);
		set_operation(a64, sum_of(word), result_of(word, a64), register_or_sp(word, RN),
		              constant_offset(field(word, 21, 10) << (flag(word, 22) ? 12 : 0)));
		break;
	case 3:
		note_written(a64, register_or_sp(word, RD));
		break;
	case 4:
		a64->sets_flags = field(word, 30, 29) == 3;
		set_operation(a64, logic[field(word, 30, 29)], result_of(word, a64),
		              register_or_zero(word, RN), constant_offset(bit_mask(word)));
		break;
	case 5:
		decode_move(word, a64);
		break;
	case 6:
		decode_bit_field(word, a64);
		break;
	default:
		note_written(a64, register_or_zero(word, RD));
	}
}

/* A move is an or with zero. */
static void decode_shifted(uint32_t word, struct a64 *a64)
{
	struct a64_offset y = { .index = register_or_zero(word, RM), .shift = field(word, 15, 10) };
	uint8_t result = register_or_zero(word, RD), x = register_or_zero(word, RN);
	enum plan_operation operation = flag(word, 24) ? sum_of(word) : logic[field(word, 30, 29)];

	a64->sets_flags = flag(word, 24) ? flag(word, 29) : field(word, 30, 29) == 3;
	note_written(a64, result);
	if (!flag(word, 21) && (field(word, 23, 22) == 0 || y.shift == 0))
		set_operation(a64, operation == PLAN_OR && x == A64_ZERO ? PLAN_ADD : operation,
		              result, x, y);
}

static void decode_extended(uint32_t word, struct a64 *a64)
{
	struct a64_offset y = { .index = register_or_zero(word, RM), .shift = field(word, 12, 10) };
	unsigned extend = field(word, 15, 13);

	a64->sets_flags = flag(word, 29);
	note_written(a64, result_of(word, a64));
	y.extend = extend == EXTEND_UXTW   ? PLAN_HALF
	           : extend == EXTEND_SXTW ? PLAN_SIGNED_HALF
	                                   : PLAN_WHOLE;
	if (y.extend || extend == EXTEND_UXTX || extend == EXTEND_SXTX)
		set_operation(a64, sum_of(word), result_of(word, a64), register_or_sp(word, RN), y);
}

void a64_decode_registers(uint32_t word, struct a64 *a64)
{
	static const uint8_t shifts[] = { PLAN_SHIFT_LEFT, PLAN_SHIFT_RIGHT, PLAN_SHIFT_SIGNED };
	struct a64_offset y = { .index = register_or_zero(word, RM) };
	uint8_t result = register_or_zero(word, RD), x = register_or_zero(word, RN);

	a64->operation.narrow = !flag(word, 31);
	if (!flag(word, 28)) {
		(flag(word, 24) && flag(word, 21) ? decode_extended : decode_shifted)(word, a64);
		return;
	}

	a64->sets_flags = flag(word, 29);
	if (field(word, 24, 21) == 2 || (field(word, 24, 21) == 0 && field(word, 15, 10) != 0))
		return; /* ccmp, rmif and setf */

	note_written(a64, (word & 0xffe0fc00) == 0x9ac01000 ? register_or_sp(word, RD)
	                                                    : result); /* irg */
	if ((word & 0x7fe0fc00) == 0x1b007c00)
		set_operation(a64, PLAN_MULTIPLY, result, x, y);
	else if ((word & 0x7fe0f000) == 0x1ac02000 && field(word, 11, 10) < ELEMENTSOF(shifts))
		set_operation(a64, shifts[field(word, 11, 10)], result, x, y);
	else if ((word & 0x7fff0fe0) == 0x1a9f07e0 && field(word, 15, 12) < A64_ALWAYS) /* cset */
		a64->condition = field(word, 15, 12) ^ 1;
}
