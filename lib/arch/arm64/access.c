/* SPDX-License-Identifier: MIT */

/* A64's loads and stores. Gathers and scatters have no address that a sample could give. */

#include "arch/arm64/word.h"

/* As pairs number them. Single registers differ only in that 2 is an unprivileged access. */
enum {
	MODE_POST = 1,
	MODE_PRE = 3,
};

static void set_access(uint32_t word, struct a64 *a64, bool read, unsigned size,
                       struct a64_offset offset)
{
	a64->mix.memory = 1;
	a64->access = (struct a64_access){
		true, read, !read, size, register_or_sp(word, RN), .offset = offset
	};
}

static void move_base(struct a64 *a64, struct a64_offset distance)
{
	set_operation(a64, PLAN_ADD, a64->access.base, a64->access.base, distance);
}

static void apply_mode(struct a64 *a64, unsigned mode)
{
	if (mode == MODE_POST || mode == MODE_PRE)
		move_base(a64, a64->access.offset);
	if (mode == MODE_POST)
		a64->access.offset = constant_offset(0);
}

static void add_register(uint32_t word, unsigned at, struct a64 *a64)
{
	struct a64_access *access = &a64->access;

	if (flag(word, 26)) {
		*(access->read ? &a64->vectors_written : &a64->vectors_read) |=
			vector_bit(word, at);
		return;
	}
	access->registers[access->n_registers++] = register_or_zero(word, at);
	if (access->read)
		note_written(a64, register_or_zero(word, at));
}

static void decode_structures(uint32_t word, struct a64 *a64)
{
	static const uint8_t counts[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };
	unsigned n = counts[field(word, 15, 12)], size = flag(word, 30) ? 16 : 8,
		 scale = field(word, 15, 14);

	if (flag(word, 24)) {
		n = (flag(word, 13) << 1 | flag(word, 21)) + 1;
		size = 1U << (scale == 3   ? field(word, 11, 10)
		              : scale == 2 ? 2 + flag(word, 10)
		                           : scale);
	}
	set_access(word, a64, flag(word, 22), n * size, constant_offset(0));
	for (unsigned i = 0; i < n; i++)
		*(flag(word, 22) ? &a64->vectors_written : &a64->vectors_read) |=
			1U << (field(word, 4, 0) + i) % 32;
	if (flag(word, 23) && register_or_zero(word, RM) == A64_ZERO)
		move_base(a64, constant_offset(a64->access.size));
	else if (flag(word, 23))
		move_base(a64, (struct a64_offset){ .index = register_or_zero(word, RM) });
}

static void decode_exclusive(uint32_t word, struct a64 *a64)
{
	bool pair = flag(word, 21) && !flag(word, 23),
	     swaps = flag(word, 21) && !(pair && flag(word, 31));
	uint8_t status = register_or_zero(word, RM);

	set_access(word, a64, flag(word, 22),
	           pair ? 8U << flag(word, 30) : 1U << field(word, 31, 30), constant_offset(0));
	if (swaps) {
		a64->access.read = a64->access.write = true;
		note_written(a64, status);
		note_written(a64, pair && status < A64_LR ? status + 1 : status);
		return;
	}
	add_register(word, RD, a64);
	if (pair)
		add_register(word, RA, a64);
	if (!flag(word, 22) && !flag(word, 23))
		note_written(a64, status);
}

static void decode_literal(uint32_t word, struct a64 *a64)
{
	unsigned kind = field(word, 31, 30);

	if (kind == 3)
		return; /* prfm */
	set_access(word, a64, true, 4U << (flag(word, 26) ? kind : kind % 2),
	           constant_offset(signed_field(word, 23, 5) * A64_SIZE));
	a64->access.base = A64_PC;
	add_register(word, RD, a64);
}

static void decode_pair(uint32_t word, struct a64 *a64)
{
	unsigned kind = field(word, 31, 30), size = 4U << (flag(word, 26) ? kind : kind / 2);
	bool tags = kind == 1 && !flag(word, 26) && !flag(word, 22);

	set_access(word, a64, flag(word, 22), tags ? 16 : 2 * size,
	           constant_offset(signed_field(word, 21, 15) * (tags ? 16 : size)));
	add_register(word, RD, a64);
	add_register(word, RA, a64);
	apply_mode(a64, field(word, 24, 23));
}

static void decode_atomic(uint32_t word, struct a64 *a64)
{
	set_access(word, a64, true, 1U << field(word, 31, 30), constant_offset(0));
	a64->access.write = field(word, 15, 12) != 12; /* ldapr */
	note_written(a64, register_or_zero(word, RD));
}

static struct a64_offset indexed(uint32_t word, unsigned scale)
{
	return (struct a64_offset){
		.index = register_or_zero(word, RM),
		.shift = flag(word, 12) ? scale : 0,
		.extend = flag(word, 13)   ? PLAN_WHOLE
		          : flag(word, 15) ? PLAN_SIGNED_HALF
		                           : PLAN_HALF,
	};
}

static void decode_single(uint32_t word, struct a64 *a64)
{
	bool vector = flag(word, 26), read = vector ? flag(word, 22) : field(word, 23, 22) != 0;
	bool scaled = flag(word, 29) && flag(word, 24), by_register = !scaled && flag(word, 21);
	unsigned scale = vector && flag(word, 23) ? 4 : field(word, 31, 30);

	if (by_register && flag(word, 10)) { /* ldraa */
		note_written(a64, register_or_zero(word, RD));
		note_written(a64, flag(word, 11) ? register_or_sp(word, RN) : A64_ZERO);
	} else if (by_register && !flag(word, 11)) {
		decode_atomic(word, a64);
	} else if (vector || scale != 3 || !flag(word, 23)) { /* else prfm */
		set_access(word, a64, read, 1U << scale,
		           by_register ? indexed(word, scale)
		           : scaled    ? constant_offset(field(word, 21, 10) << scale)
		                       : constant_offset(signed_field(word, 20, 12)));
		add_register(word, RD, a64);
		apply_mode(a64, scaled || by_register ? 0 : field(word, 11, 10));
	}
}

/* Tags, and copies of any length. */
static void decode_other(uint32_t word, struct a64 *a64)
{
	a64->mix.memory = 1;
	a64->sets_flags = true;
	note_written(a64, register_or_zero(word, RD));
	note_written(a64, register_or_sp(word, RN));
	note_written(a64, flag(word, 21) ? A64_ZERO : register_or_zero(word, RM));
}

void a64_decode_access(uint32_t word, struct a64 *a64)
{
	if ((word & 0xbe000000) == 0x0c000000)
		decode_structures(word, a64);
	else if ((word & 0x3f000000) == 0x08000000)
		decode_exclusive(word, a64);
	else if ((word & 0x3b000000) == 0x18000000)
		decode_literal(word, a64);
	else if ((word & 0x3a000000) == 0x28000000)
		decode_pair(word, a64);
	else if ((word & 0x3a000000) == 0x38000000 || (word & 0x3f200c00) == 0x19000000)
		decode_single(word, a64);
	else
		decode_other(word, a64);
}

static struct a64_offset in_vectors(int64_t n)
{
	return (struct a64_offset){ n * A64_VECTOR_BYTES, A64_ZERO, .scalable = true };
}

void a64_decode_scalable_access(uint32_t word, struct a64 *a64)
{
	/* The size of an element in memory, by the field that also gives its size in the register.
	 */
	static const uint8_t scales[16] = { 0, 0, 0, 0, 2, 1, 1, 1, 1, 1, 2, 2, 0, 0, 0, 3 };
	unsigned group = field(word, 30, 29), form = field(word, 15, 13),
		 scale = field(word, 24, 23);
	bool read = group != 3,
	     several = read ? form >= 6 : form == 3 || (form == 7 && flag(word, 20));
	unsigned n = several ? field(word, 22, 21) + 1 : 1, size = n * A64_VECTOR_BYTES;
	struct a64_offset index = { .index = register_or_zero(word, RM), .shift = scale };

	a64->mix.memory = 1;
	*(read ? &a64->vectors_written : &a64->vectors_read) = vector_bit(word, RD);
	if (group % 3 == 0 && field(word, 24, 22) == 6 && (form == 0 || form == 2)) {
		set_access(word, a64, read, size,
		           in_vectors(signed_field(word, 21, 16) * 8 + field(word, 12, 10)));
		if (form == 0) /* a predicate has a bit for each byte */
			a64->access.offset.constant /= 8;
	} else if (group == 0 && flag(word, 22) && flag(word, 15)) {
		scale = scales[scale << 2 | field(word, 14, 13)];
		set_access(word, a64, true, 1U << scale,
		           constant_offset(field(word, 21, 16) << scale));
	} else if (group == 1 && form == 1) {
		set_access(word, a64, true, 16U << flag(word, 21),
		           constant_offset(signed_field(word, 19, 16) * (16 << flag(word, 21))));
	} else if (group % 2 == 1 && (form == 7 || (read && form == 5))) {
		set_access(word, a64, read, size, in_vectors(signed_field(word, 19, 16) * n));
	} else if (group % 2 == 1 && (form == 2 || form == 3 || (read && form != 4))) {
		index.shift =
			read && (form == 2 || form == 3) ? scales[field(word, 24, 21)] : scale;
		set_access(word, a64, read, form == 0 ? 16 : size, index);
	}
}
