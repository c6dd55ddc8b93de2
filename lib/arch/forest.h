/* SPDX-License-Identifier: MIT */
#pragma once

/* The loops of a function, and how they nest. */

#include "arch/decode.h"

/* Loops within so many others of their function are left out. */
#define FOREST_DEPTH_MAX 12

struct forest;

/* Offsets in the function. */
struct forest_loop {
	uint32_t head;
	uint32_t marker; /* runs once in each round, and shares its cache line with no hot loop */
};

/* `address` only tells where cache lines begin. Fails as graph_init() does. */
int forest_new(struct code function, uint64_t address, struct forest **ret);
void forest_free(struct forest *forest);
DEFINE_CLEANUP(struct forest *, forest_free);

/* The memory that it holds. */
size_t forest_size(const struct forest *forest);

/* The loops around an offset, the outermost first. */
size_t forest_loops_at(const struct forest *forest, uint64_t offset,
                       struct forest_loop ret[static FOREST_DEPTH_MAX]);
