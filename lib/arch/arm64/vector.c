/* SPDX-License-Identifier: MIT */

/* A64's floating-point and vector instructions: their arithmetic, and what they do to integers. */

#include "arch/arm64/word.h"

enum work {
	WORK_OTHER = 1,
	WORK_ADDS = 2,
	WORK_MULTIPLIES = 4,
	WORK_FUSED = WORK_ADDS | WORK_MULTIPLIES,
};

static void count(struct a64 *a64, unsigned work, bool vector, bool single, uint32_t factors)
{
	if (work == 0)
		return;
	a64->mix.scalar = !vector;
	a64->mix.vector = vector;
	a64->mix.singles = single;
	a64->mix.adds = (work & WORK_ADDS) != 0;
	a64->mix.multiplies = (work & WORK_MULTIPLIES) != 0;
	a64->factors = work & WORK_MULTIPLIES ? factors : 0;
	a64->vectors_read |= factors;
}

static void to_general(uint32_t word, struct a64 *a64)
{
	note_written(a64, register_or_zero(word, RD));
	a64->vectors_written = 0;
}

static void decode_scalar(uint32_t word, struct a64 *a64, uint32_t both)
{
	static const uint8_t binary[16] = { WORK_MULTIPLIES, WORK_OTHER, WORK_ADDS,
		                            WORK_ADDS,       WORK_OTHER, WORK_OTHER,
		                            WORK_OTHER,      WORK_OTHER, WORK_MULTIPLIES };
	bool single = field(word, 23, 22) == 0;
	unsigned conversion = field(word, 18, 16);

	if (flag(word, 24)) {
		count(a64, WORK_FUSED, false, single, both);
		a64->vectors_read |= vector_bit(word, RA);
	} else if (!flag(word, 21) || field(word, 15, 10) == 0) {
		a64->sets_flags = (word & 0xfffffc00) == 0x1e7e0000; /* fjcvtzs */
		if (conversion == 2 || conversion == 3 || conversion == 7)
			a64->vectors_read = 0;
		else
			to_general(word, a64);
	} else if (field(word, 11, 10) == 2) {
		count(a64, binary[field(word, 15, 12)], false, single, both);
	} else if (field(word, 11, 10) == 1 || field(word, 13, 10) == 8) {
		a64->sets_flags = true;
		a64->vectors_written = 0;
	} else if (field(word, 20, 10) == 0x70) {
		count(a64, WORK_OTHER, false, single, 0); /* fsqrt */
	}
}

static unsigned work_of_three(uint32_t word)
{
	static const uint8_t works[2][8] = {
		{ WORK_OTHER, WORK_FUSED, WORK_ADDS, WORK_MULTIPLIES, [6] = WORK_OTHER },
		{ WORK_OTHER, 0, WORK_ADDS, WORK_MULTIPLIES, [6] = WORK_OTHER, WORK_OTHER },
	};

	return field(word, 15, 14) == 3 ? works[flag(word, 29)][field(word, 13, 11)] : 0;
}

static unsigned work_by_element(uint32_t word)
{
	unsigned operation = field(word, 15, 12);

	if (field(word, 23, 22) == 1)
		return 0;
	return operation == 9                             ? WORK_MULTIPLIES
	       : (operation & 11) == 1 && !flag(word, 29) ? WORK_FUSED
	                                                  : 0;
}

void a64_decode_simd(uint32_t word, struct a64 *a64)
{
	uint32_t both = vector_bit(word, RN) | vector_bit(word, RM);
	unsigned work = 0;

	a64->vectors_read = vector_bit(word, RN);
	a64->vectors_written = vector_bit(word, RD);
	if ((word & 0x5e000000) == 0x1e000000)
		decode_scalar(word, a64, both);
	else if ((word & 0xbfe0ec00) == 0x0e002c00) /* smov and umov */
		to_general(word, a64);
	else if ((word & 0x9f200400) == 0x0e200400)
		work = work_of_three(word);
	else if ((word & 0x8f000400) == 0x0f000000)
		work = work_by_element(word);
	else if ((word & 0x9ff80400) == 0x0f000400) /* a constant */
		a64->vectors_read = 0;

	count(a64, work, !flag(word, 28), !flag(word, 22), both);
	if (work == WORK_FUSED)
		a64->vectors_read |= vector_bit(word, RD);
}

static void decode_scalable_real(uint32_t word, struct a64 *a64)
{
	static const uint8_t binary[16] = { WORK_ADDS,  WORK_ADDS,  WORK_MULTIPLIES,
		                            WORK_ADDS,  WORK_OTHER, WORK_OTHER,
		                            WORK_OTHER, WORK_OTHER, [12] = WORK_OTHER,
		                            WORK_OTHER };
	uint32_t own = vector_bit(word, RD), n = vector_bit(word, RN), m = vector_bit(word, RM);
	bool single = field(word, 23, 22) == 2;
	unsigned form = field(word, 15, 13);

	if (!flag(word, 24) && flag(word, 21) &&
	    (field(word, 15, 11) == 0 || field(word, 15, 10) == 8)) {
		m = 1U << field(word, single ? 18 : 19, RM);
		count(a64, form ? WORK_MULTIPLIES : WORK_FUSED, true, single, n | m);
		a64->vectors_read |= form ? 0 : own;
	} else if (flag(word, 24) && flag(word, 21)) {
		count(a64, WORK_FUSED, true, single, n | (flag(word, 15) ? own : m));
		a64->vectors_read |= own | m;
	} else if (flag(word, 24) && form == 0 && field(word, 12, 10) < 3) {
		count(a64, binary[field(word, 12, 10)], true, single, n | m);
	} else if (flag(word, 24) && form == 4 && field(word, 20, 19) != 2) {
		count(a64, binary[field(word, flag(word, 20) ? 18 : 19, 16)], true, single,
		      own | n);
	} else if ((word & 0xff3fe000) == 0x65182000) { /* fadda */
		count(a64, WORK_ADDS, true, single, own | n);
	}
}

static void add_vectors(struct a64 *a64, uint8_t result, uint8_t x, int64_t constant)
{
	set_operation(a64, PLAN_ADD, result, x,
	              (struct a64_offset){ constant, A64_ZERO, .scalable = true });
}

/* Which of them set the flags is not worth telling: a comparison seldom waits across one. */
void a64_decode_scalable(uint32_t word, struct a64 *a64)
{
	uint8_t result = register_or_zero(word, RD);

	a64->sets_flags = true;
	if ((word & 0xffa0f000) == 0x04205000) { /* addvl and addpl */
		add_vectors(a64, register_or_sp(word, RD), register_or_sp(word, RM),
		            signed_field(word, 10, 5) *
		                    (A64_VECTOR_BYTES >> (flag(word, 22) ? 3 : 0)));
	} else if ((word & 0xff30f800) == 0x0430e000) { /* incb to decd */
		add_vectors(a64, result, result,
		            (flag(word, 10) ? -1 : 1) * (int64_t)(field(word, 19, 16) + 1) *
		                    (A64_VECTOR_BYTES >> field(word, 23, 22)));
	} else if ((word & 0xfffff000) == 0x04bf5000 || (word & 0xff20e000) == 0x0420e000 ||
	           (word & 0xff3fc000) == 0x25208000 || (word & 0xff38f800) == 0x25288800 ||
	           (word & 0xff2ee000) ==
	                   0x0520a000) { /* rdvl, cntd, cntp, incp, lasta and their like */
		note_written(a64, result);
	} else if (field(word, 30, 29) != 1) {
		a64->vectors_read = vector_bit(word, RN);
		a64->vectors_written = vector_bit(word, RD);
		if (field(word, 30, 29) == 3)
			decode_scalable_real(word, a64);
	}
}
