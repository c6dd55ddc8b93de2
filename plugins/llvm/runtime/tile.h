/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Tiles are chosen by libphased's picker, one for each recipe and shape of problem. What it learns
 * of the best tile under each pressure is kept in the user's cache folder, for the next program.
 * No result depends on the tile.
 */

#include <stdint.h>

#define TILES 5

struct tiling {
	const char *name;
	int sizes[TILES]; /* the likeliest first */
};

struct tile {
	int size;
	struct lesson *lesson; /* held from begin to end, or NULL */
	uint64_t began_ns;
};

/* Adds a length, to within a factor of two, to a number that stands for a shape. */
uint64_t tile_shape(uint64_t shape, double length);

/* The tiles divide `length`, and a whole one does about `work`, in any unit. */
void tile_begin(struct tile *tile, const struct tiling *tiling, uint64_t shape, int64_t length,
                double work);

/* It did so much work. */
void tile_end(struct tile *tile, double work);
