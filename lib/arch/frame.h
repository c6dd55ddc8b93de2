/* SPDX-License-Identifier: MIT */
#pragma once

/* How a function returns and how it was called, as its machine code tells. That may be any bytes.
 */

#include "model/record.h"

/* Beyond the general registers. The canonical frame address is the caller's stack pointer. */
#define FRAME_CFA RECORD_REGISTERS
#define FRAME_RETURN_ADDRESS (RECORD_REGISTERS + 1)
#define FRAME_LOST (RECORD_REGISTERS + 2) /* a value that is never known */
#define FRAME_VALUES (RECORD_REGISTERS + 3)

/* The return address, and the preserved registers but for sp. */
#define FRAME_SAVES_MAX (RECORD_REGISTERS == 16 ? 7 : 12)

enum frame_kind {
	FRAME_UNKNOWN,
	FRAME_CALLED,
	FRAME_SIGNAL, /* it returns to an interrupted instruction, not to one after a call */
	FRAME_OUTERMOST,
};

/* value = base + offset, or what the stack holds there. */
struct frame_move {
	int32_t offset;
	uint8_t value;
	uint8_t base;
	bool load;
};

/* How to get the caller's registers. */
struct frame_rule {
	struct frame_move cfa;
	int32_t cfa_addend; /* after the load */
	struct frame_move saves[FRAME_SAVES_MAX];
	uint8_t n_saves;
	uint8_t kind;
};

/* Whether the stack is as it was on entry. */
static inline bool frame_is_plain(const struct frame_rule *rule)
{
	return rule->cfa.base == RECORD_REGISTER_SP && !rule->cfa.load &&
	       rule->cfa.offset == FRAME_CALL_SIZE;
}

struct code_reader {
	/* Returns how many bytes it could copy. */
	size_t (*read)(struct code_reader *reader, uint64_t address, void *buffer, size_t size);
};

/*
 * Works out the rule at an instruction by following the code to a return. The answer, which may be
 * FRAME_UNKNOWN, also holds for the instructions after it up to the one at `ret_last`.
 */
struct frame_rule frame_infer(struct code_reader *reader, uint64_t address, uint64_t *ret_last);

enum transfer_kind {
	TRANSFER_DIRECT,
	TRANSFER_SLOT, /* to the address that is stored at `address` */
	TRANSFER_ANYWHERE,
};

/* Where a call or a jump goes. */
struct transfer {
	enum transfer_kind kind;
	uint64_t address;
};

/* The call that ends at a return address, if there is one. */
bool frame_call_before(struct code_reader *reader, uint64_t address, struct transfer *ret);

/* The jump with which a stub for a dynamically linked function begins, if that is one. */
bool frame_stub_at(struct code_reader *reader, uint64_t address, struct transfer *ret);

/* For frame_exits(). Returns whether the list is still open. */
static inline bool frame_add_exit(struct transfer jump, uint64_t start, uint64_t end,
                                  struct transfer *exits, size_t *n, size_t max)
{
	if (jump.kind == TRANSFER_DIRECT && jump.address >= start && jump.address < end)
		return true;
	if (*n + 1 == max)
		jump = (struct transfer){ .kind = TRANSFER_ANYWHERE };
	exits[(*n)++] = jump;
	return jump.kind != TRANSFER_ANYWHERE;
}

/* The jumps that leave a function. Where `max` is too few, the last goes anywhere. */
size_t frame_exits(struct code_reader *reader, uint64_t start, uint64_t end, struct transfer *ret,
                   size_t max);
