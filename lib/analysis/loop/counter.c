/* SPDX-License-Identifier: MIT */
#include "analysis/loop/counter.h"

/* A reading can be overtaken by a hit, so one that is off does not undo many that agreed. */
#define AGREEMENT_NEEDED 2
#define AGREEMENT_MAX (2 * AGREEMENT_NEEDED)

void counter_compare(struct counter *counter, const struct progress *progress, uint64_t hit)
{
	uint64_t offset = progress->rounds - hit;

	if (counter->agreement > 0 && offset == counter->offset) {
		if (hit >= counter->checked_hit)
			counter->agreement = MIN(counter->agreement + 1, AGREEMENT_MAX);
	} else if (counter->agreement > AGREEMENT_NEEDED) {
		counter->agreement -= AGREEMENT_NEEDED;
		return;
	} else {
		counter->offset = offset;
		counter->agreement = 1;
	}
	counter->progress = *progress;
	counter->checked_hit = hit + 1;
}

void counter_break(struct counter *counter)
{
	counter->agreement = 0;
}

bool counter_agrees(const struct counter *counter)
{
	return counter->agreement >= AGREEMENT_NEEDED;
}

bool counter_is_sure(const struct counter *counter)
{
	return counter->agreement == AGREEMENT_MAX;
}

uint64_t counter_done(const struct counter *counter, uint64_t hit)
{
	int64_t done = (int64_t)(hit + counter->offset);

	return counter_agrees(counter) && counter->progress.from_start && done > 0 ? done : 0;
}
