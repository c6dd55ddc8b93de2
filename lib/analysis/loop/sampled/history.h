/* SPDX-License-Identifier: MIT */
#pragma once

/* A thread's recent samples in full, and its older ones ever more thinly. */

#include "model/sample.h"

/* Three levels span 87 minutes at 400 Hz, which is enough for steps of a quarter of an hour. */
#define HISTORY_LEVELS 3
#define HISTORY_POINTS 8192
#define HISTORY_THINNING 16

/* Finer addresses would seldom be sampled twice. */
#define POINT_DATA_SHIFT 14

/* No hash of code has this bit. */
#define TOKEN_DATA (UINT32_C(1) << 31)

/* What the detector keeps of a sample. */
struct point {
	uint64_t time_ns;
	float work_ns;     /* the thread's CPU time since the point before */
	uint32_t function; /* these two are hashes, and differ for time in the kernel */
	uint32_t block;
	uint8_t n_data;
	uint8_t sites[SAMPLE_ACCESSES_MAX]; /* hashes of the instructions that touched the data */
	uint32_t data[SAMPLE_ACCESSES_MAX];
};

struct history_level {
	uint64_t count;
	float skipped_ns;
	struct point points[HISTORY_POINTS];
};

/* Start from zeros. */
struct history {
	struct history_level levels[HISTORY_LEVELS];
};

/* The latest points of one level. It is valid until the next is added. */
struct window {
	const struct history_level *level;
	size_t size;
	double work_ns;
};

struct point point_of_sample(const struct sample *sample, double work_ns);

void history_add(struct history *history, const struct point *point);

struct window history_window(const struct history *history, size_t level);

/* The end of a window that holds at most so many points and so much work. */
struct window window_tail(const struct window *window, size_t size, double work_ns);

/* The oldest point has index 0. */
static inline const struct point *window_at(const struct window *window, size_t index)
{
	const struct history_level *level = window->level;

	return &level->points[(level->count - window->size + index) % HISTORY_POINTS];
}
