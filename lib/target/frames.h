/* SPDX-License-Identifier: MIT */
#pragma once

/* What a binary's .eh_frame says about an address. Call binary_look() first. */

#include "model/record.h"
#include <elfutils/libdw.h>

struct binary;

/* Beyond the general registers: the canonical frame address, which is the caller's stack pointer.
 */
#define FRAME_CFA RECORD_REGISTERS
#define FRAME_RETURN_ADDRESS (RECORD_REGISTERS + 1)
#define FRAME_VALUES (RECORD_REGISTERS + 2)

/* The return address and the six registers that a callee preserves. */
#define FRAME_SAVES_MAX 7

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
	struct frame_move saves[FRAME_SAVES_MAX];
	uint8_t n_saves;
	uint8_t kind;
};

struct frames {
	bool loaded;
	Dwarf_CFI *cfi;
	uint64_t origin; /* of the table's offsets */
	const struct frames_entry *table;
	size_t n_entries;
	struct frames_entry *built; /* the table, where the file has none */
};

void frames_done(struct frames *frames);

bool frames_bounds(struct binary *binary, uint64_t address, uint64_t *ret_start, uint64_t *ret_end);

struct frame_rule frames_rule(struct binary *binary, uint64_t address);
