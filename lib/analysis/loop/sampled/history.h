/* SPDX-License-Identifier: MIT */
#pragma once

/* A thread's recent samples in full, and its older ones ever more thinly. */

#include "model/sample.h"

/* These span 87 minutes at 400 Hz. */
#define HISTORY_TIERS 3
#define HISTORY_POINTS 8192
#define HISTORY_THINNING 16

#define CODE_SYMBOLS 2
#define DATA_SCALES 2
#define SYMBOLS_MAX (CODE_SYMBOLS + DATA_SCALES * SAMPLE_ACCESSES_MAX)

/* What is kept of a sample. */
struct point {
	uint64_t time_ns;
	float work_ns;     /* the thread's CPU time since the point before */
	uint32_t function; /* these two are hashes, and differ for time in the kernel */
	uint32_t block;
	uint8_t n_data;
	uint8_t sites[SAMPLE_ACCESSES_MAX]; /* hashes of the instructions that touched the data */
	uint32_t data[SAMPLE_ACCESSES_MAX];
};

/* A piece of code or memory that a point lies in. */
struct symbol {
	uint64_t key;
	uint32_t family; /* is shared by the pieces of one size that one instruction touches */
};

/* Start from zeros. */
struct history {
	struct tier {
		uint64_t count;
		float skipped_ns;
		struct point points[HISTORY_POINTS];
	} tiers[HISTORY_TIERS];
};

/* The latest points of one tier. It is valid until the next is added. */
struct window {
	const struct tier *tier;
	size_t size;
	double work_ns;
};

struct point point_of_sample(const struct sample *sample, double work_ns);

/* From broad to narrow: its function, its block, and its addresses at each scale. */
size_t point_symbols(const struct point *point, struct symbol ret[SYMBOLS_MAX]);

void history_add(struct history *history, const struct point *point);

/* The end of a tier that holds at most so many points, and just so much work. */
struct window window_of(const struct tier *tier, size_t size, double work_ns);

/* The oldest point has index 0. */
static inline const struct point *window_at(const struct window *window, size_t index)
{
	return &window->tier->points[(window->tier->count - window->size + index) % HISTORY_POINTS];
}
