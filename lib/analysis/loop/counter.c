/* SPDX-License-Identifier: MIT */
#include "analysis/loop/counter.h"

/* The program runs on while it is read, so one reading that is off does not undo many that agreed.
 */
#define AGREEMENT_NEEDED 2
#define AGREEMENT_MAX (2 * AGREEMENT_NEEDED)

void counter_compare(struct counter *counter, const struct progress *progress, uint64_t hit)
{
	uint64_t offset = progress->rounds - hit;
	int64_t lead = (int64_t)(offset - counter->least_offset);

	counter->has_least_offset &=
		progress->from_start && progress->total == counter->progress.total;

	/* A counter in memory is read before or after its move in a round, so it may lead by one.
	 */
	if (counter->has_least_offset && lead > 1) {
		counter_miss(counter);
		return;
	}

	counter->misses = 0;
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
	counter->has_agreed |= counter_agrees(counter);
	if (counter_agrees(counter) && (!counter->has_least_offset || lead < 0)) {
		counter->least_offset = offset;
		counter->has_least_offset = progress->from_start;
	}
}

void counter_miss(struct counter *counter)
{
	counter->misses = MIN(counter->misses + 1, AGREEMENT_MAX);
	if (counter_is_dropped(counter))
		counter->agreement = 0;
}

void counter_break(struct counter *counter)
{
	counter->agreement = 0;
	counter->has_least_offset = false;
}

bool counter_agrees(const struct counter *counter)
{
	return counter->agreement >= AGREEMENT_NEEDED;
}

bool counter_is_sure(const struct counter *counter)
{
	return counter->agreement == AGREEMENT_MAX && counter->misses == 0;
}

bool counter_is_dropped(const struct counter *counter)
{
	return counter->misses == AGREEMENT_MAX;
}

uint64_t counter_done(const struct counter *counter, uint64_t hit)
{
	const struct progress *progress = &counter->progress;
	int64_t done = (int64_t)(hit + counter->offset);

	if (!counter_agrees(counter) || !progress->from_start || done <= 0)
		return 0;
	return progress->total == 0 || (uint64_t)done <= progress->total ? done : 0;
}
