/* SPDX-License-Identifier: MIT */
#pragma once

/* Where a binary's code stands in the source, by its DWARF. Call binary_look() first. */

#include "model/image.h"
#include <elfutils/libdw.h>

struct binary;

struct lines {
	bool loaded;
	Elf *elf; /* libdw inflates sections in place, so it has a handle of its own */
	Dwarf *dwarf;
};

void lines_done(struct lines *lines);

/* Inlined code stands where the function that holds it makes the call. */
bool lines_locate(struct binary *binary, uint64_t address, struct source_line *ret);
