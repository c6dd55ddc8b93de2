/* SPDX-License-Identifier: MIT */
#include "analysis/loop/sampled/history.h"
#include "util/hash.h"

/*
 * Each scale drops so many more bits of an address: code counts in blocks of 128 bytes, and data in
 * pieces of 16 KiB and 2 MiB. Finer ones would seldom be sampled twice.
 */
#define SCALE_SHIFT 7

/* A piece of the next scale stands in for a function whose bounds are unknown. */
struct point point_of_sample(const struct sample *sample, double work_ns)
{
	uint64_t owner =
		sample->function->end ? sample->function->code : sample->code >> 2 * SCALE_SHIFT;
	struct point point = {
		.time_ns = sample->time_ns,
		.work_ns = work_ns,
		.function = hash_pair(owner, sample->kernel),
		.block = ~hash_pair(sample->code >> SCALE_SHIFT, sample->kernel),
		.n_data = sample->n_accesses,
	};

	for (size_t i = 0; i < point.n_data; i++) {
		point.sites[i] = sample->accesses[i].site;
		point.data[i] = sample->accesses[i].address >> 2 * SCALE_SHIFT;
	}
	return point;
}

size_t point_symbols(const struct point *point, struct symbol ret[SYMBOLS_MAX])
{
	size_t n = 0;

	ret[n++] = (struct symbol){ point->function, point->function };
	ret[n++] = (struct symbol){ point->block, ~point->function };
	for (uint32_t scale = DATA_SCALES; scale-- > 0;) {
		uint64_t owner = (uint64_t)(point->function + scale) << 32;

		for (size_t i = 0; i < point->n_data; i++)
			ret[n++] = (struct symbol){ owner | point->data[i] >> scale * SCALE_SHIFT,
				                    point->sites[i] * DATA_SCALES + scale };
	}
	return n;
}

void history_add(struct history *history, const struct point *point)
{
	float work_ns = point->work_ns;

	FOREACH(tier, history->tiers, HISTORY_TIERS) {
		struct point *kept = &tier->points[tier->count++ % HISTORY_POINTS];

		*kept = *point;
		kept->work_ns = work_ns;
		tier->skipped_ns += work_ns;
		if (tier->count % HISTORY_THINNING != 0)
			break;
		work_ns = tier->skipped_ns;
		tier->skipped_ns = 0;
	}
}

struct window window_of(const struct tier *tier, size_t size, double work_ns)
{
	struct window window = { .tier = tier };

	size = MIN(size, HISTORY_POINTS);
	while (window.size < MIN(size, tier->count) && window.work_ns < work_ns) {
		window.size++;
		window.work_ns += window_at(&window, 0)->work_ns;
	}
	return window;
}
