/* SPDX-License-Identifier: MIT */
#pragma once

/* What an analyser may ask about a process's address space. Tests stand in their own answers. */

#include "event/memory.h"
#include "model/sample.h"

/* A mapping, or the variable within one where a symbol covers the address. */
struct area {
	uint64_t start;
	uint64_t end;
	enum region_backing backing;
	bool variable;
	const char
		*name; /* the symbol, the file's base name or NULL; lasts until the next question */
};

/* The target of a backward branch, and the last branch that goes there. */
struct code_loop {
	uint64_t head;
	uint64_t tail;
};

struct image {
	/* The latest mapping known at an address. It may have been unmapped since. */
	bool (*area_at)(struct image *image, uint64_t address, struct area *ret);

	/* The function whose code is mapped at an address now, or NULL. */
	const struct function *(*function_at)(struct image *image, uint64_t address);

	/* By its symbol, mangled or not, or NULL. Slow: it may read every file of the process. */
	const struct function *(*function_named)(struct image *image, const char *name);

	/* A function's loops, the likeliest outer ones first. */
	size_t (*loops)(struct image *image, const struct function *function, struct code_loop *ret,
	                size_t max);
};
