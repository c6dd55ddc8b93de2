/* SPDX-License-Identifier: MIT */
#include "analysis/loop/sampled/history.h"
#include "util/hash.h"
#include <math.h>

/* A block is about one inner loop. A page stands in for a function whose bounds are unknown. */
#define BLOCK_SHIFT 8
#define PAGE_SHIFT 12

struct point point_of_sample(const struct sample *sample, double work_ns)
{
	const struct function *function = sample->function;
	uint64_t owner = function->end ? function->code : sample->code >> PAGE_SHIFT;
	struct point point = {
		.time_ns = sample->time_ns,
		.work_ns = work_ns,
		.function = hash_u64(owner << 2 | sample->kernel) & ~TOKEN_DATA,
		.block = hash_u64(sample->code >> BLOCK_SHIFT << 2 | 2 | sample->kernel) &
		         ~TOKEN_DATA,
		.n_data = sample->n_accesses,
	};

	for (size_t i = 0; i < point.n_data; i++) {
		point.sites[i] = sample->accesses[i].site;
		point.data[i] = sample->accesses[i].address >> POINT_DATA_SHIFT;
	}
	return point;
}

void history_add(struct history *history, const struct point *point)
{
	float work_ns = point->work_ns;

	FOREACH(level, history->levels, HISTORY_LEVELS) {
		struct point *kept = &level->points[level->count++ % HISTORY_POINTS];

		*kept = *point;
		kept->work_ns = work_ns;
		level->skipped_ns += work_ns;
		if (level->count % HISTORY_THINNING != 0)
			break;
		work_ns = level->skipped_ns;
		level->skipped_ns = 0;
	}
}

struct window history_window(const struct history *history, size_t level)
{
	struct window all = {
		.level = &history->levels[level],
		.size = MIN(history->levels[level].count, HISTORY_POINTS),
	};

	return window_tail(&all, all.size, INFINITY);
}

struct window window_tail(const struct window *window, size_t size, double work_ns)
{
	struct window tail = { .level = window->level };

	while (tail.size < MIN(size, window->size) && tail.work_ns < work_ns)
		tail.work_ns += window_at(window, window->size - ++tail.size)->work_ns;
	return tail;
}
