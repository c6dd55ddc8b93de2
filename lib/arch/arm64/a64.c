/* SPDX-License-Identifier: MIT */

/* The top level of the encoding, and its branches and system instructions. */

#include "arch/arm64/word.h"

enum {
	HINT_NOP,
	HINT_YIELD,
	HINT_WFE,
	HINT_XPACLRI = 7,
	HINT_SIGN_X17, /* eight of them */
	HINT_SIGN_LR = 24,
};

static void decode_system(uint32_t word, struct a64 *a64)
{
	unsigned hint = field(word, 11, 5);

	if ((word & 0xfffff01f) != 0xd503201f) {
		a64->pauses = (word & 0xfffff0ff) == 0xd50330df; /* isb */
		a64->sets_flags = !flag(word, 21) && field(word, 15, 12) == 4;
		if (flag(word, 21))
			note_written(a64, register_or_zero(word, RD));
		return;
	}
	a64->pads = hint == HINT_NOP;
	a64->pauses = hint == HINT_YIELD || hint == HINT_WFE;
	a64->signs = hint == HINT_XPACLRI || (hint & ~7U) == HINT_SIGN_LR;
	if (a64->signs)
		note_written(a64, A64_LR);
	if ((hint & ~7U) == HINT_SIGN_X17)
		note_written(a64, 17);
}

/* Only the lowest bit, of a truth value, and the sign say something of the whole register. */
static void decode_bit_test(uint32_t word, struct a64 *a64)
{
	unsigned bit = flag(word, 31) << 5 | field(word, 23, 19);

	a64->target = (int32_t)signed_field(word, 18, 5) * A64_SIZE;
	a64->tested = register_or_zero(word, RD);
	a64->tested_size = bit / 8 + 1;
	if (bit == 0)
		a64->condition = flag(word, 24) ? A64_UNEQUAL : A64_EQUAL;
	else if (bit % 32 == 31)
		a64->condition = flag(word, 24) ? A64_NEGATIVE : A64_POSITIVE;
}

static void decode_control(uint32_t word, struct a64 *a64)
{
	a64->flow = FLOW_BRANCH;
	if ((word & 0x7c000000) == 0x14000000) {
		a64->flow = flag(word, 31) ? FLOW_CALL : FLOW_JUMP;
		a64->target = (int32_t)signed_field(word, 25, 0) * A64_SIZE;
	} else if ((word & 0x7e000000) == 0x34000000) {
		a64->target = (int32_t)signed_field(word, 23, 5) * A64_SIZE;
		a64->condition = flag(word, 24) ? A64_UNEQUAL : A64_EQUAL;
		a64->tested = register_or_zero(word, RD);
		a64->tested_size = flag(word, 31) ? 8 : 4;
	} else if ((word & 0x7e000000) == 0x36000000) {
		decode_bit_test(word, a64);
	} else if ((word & 0xff000000) == 0x54000000) {
		a64->target = (int32_t)signed_field(word, 23, 5) * A64_SIZE;
		a64->condition = MIN(field(word, 3, 0), A64_ALWAYS);
	} else if ((word & 0xffe0001f) == 0xd4000001) {
		a64->flow = FLOW_SYSCALL;
		note_written(a64, 0);
	} else if ((word & 0xffc00000) == 0xd5000000) {
		a64->flow = FLOW_NEXT;
		decode_system(word, a64);
	} else if ((word & 0xfec00000) == 0xd6000000) {
		a64->flow = flag(word, 21) ? FLOW_CALL : FLOW_INDIRECT;
		a64->tested = register_or_zero(word, RN);
	} else {
		a64->flow = FLOW_AWAY;
		a64->returns = (word & 0xffe00000) == 0xd6400000;
	}
	if (a64->flow == FLOW_CALL)
		note_written(a64, A64_LR);
}

bool a64_decode(const uint8_t *bytes, size_t size, struct a64 *ret)
{
	uint32_t word;
	unsigned group;

	if (size < A64_SIZE)
		return false;

	memcpy(&word, bytes, sizeof(word));
	group = field(word, 28, 25);
	*ret = (struct a64){ .condition = A64_ALWAYS, .tested = A64_ZERO, .mix.total = 1 };
	if (word >> 16 == 0)
		ret->flow = FLOW_AWAY; /* udf */
	else if (group == 0 && flag(word, 31))
		return true; /* SME, which changes no general register */
	else if (group == 2)
		(flag(word, 31) ? a64_decode_scalable_access : a64_decode_scalable)(word, ret);
	else if (group < 4)
		return false;
	else if ((group & 5) == 4)
		a64_decode_access(word, ret);
	else if ((group & 7) == 5)
		a64_decode_registers(word, ret);
	else if ((group & 7) == 7)
		a64_decode_simd(word, ret);
	else if (group < 10)
		a64_decode_immediate(word, ret);
	else
		decode_control(word, ret);
	return true;
}
