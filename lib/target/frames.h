/* SPDX-License-Identifier: MIT */
#pragma once

/* What a binary's .eh_frame says about an address. Call binary_look() first. */

#include "arch/frame.h"
#include <elfutils/libdw.h>

struct binary;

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

/* An empty table says that the function never touches the stack, which assembly often does. */
struct frame_rule frames_rule(struct binary *binary, uint64_t address, bool *ret_empty);
