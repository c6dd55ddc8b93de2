/* SPDX-License-Identifier: MIT */
#include "analysis/work/allocations.h"

/* glibc never maps a smaller block on its own. */
#define BLOCK_BYTES_MIN (128 * KIB)

#define HITS 1024

bool allocations_next(struct allocations *allocations, struct image *image, struct errand *ret)
{
	if (!allocations->asked)
		allocations->failed = !image->gauge_allocator(image, &allocations->allocator);
	allocations->asked = true;
	if (allocations->failed || allocations->n_counted == allocations->allocator.n_entries)
		return false;

	*ret = (struct errand){ allocations->allocator.entries[allocations->n_counted],
		                sizeof(uint64_t), .hits = HITS };
	return true;
}

void allocations_take(struct allocations *allocations, const struct stint *stint)
{
	struct event_allocations *sum = &allocations->sum;
	struct stint_span span = stint_span(stint);

	allocations->n_counted++;
	allocations->failed = span.n_steps == 0;
	FOREACH(hit, span.hits, span.n_hits)
		if (hit->reading.amount >= BLOCK_BYTES_MIN) {
			sum->allocated_bytes += (double)hit->reading.amount / span.count;
			sum->block_bytes = MAX(sum->block_bytes, hit->reading.amount);
		}
}

bool allocations_describe(const struct allocations *allocations, struct event_allocations *ret)
{
	*ret = allocations->sum;
	return allocations->asked && !allocations->failed &&
	       allocations->n_counted == allocations->allocator.n_entries;
}
