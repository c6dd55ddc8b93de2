/* SPDX-License-Identifier: MIT */

/*
 * A collapse cannot be undone from outside, so the trial compares the steps before with those after
 * it. A program that speeds up by itself just then is not told apart.
 */

#include "analysis/apply/hugepages.h"
#include "util/array.h"
#include <errno.h>

/* Less than this fits the TLB as it is, or is too cold to repay the copy. */
#define REGION_SIZE_MIN (4 * MIB)
#define REGION_SHARE_MIN 0.02

#define BLOCKS_BEFORE 5
#define BLOCKS_AFTER 8

/* Slower sampling once the loop is known makes steps a few percent faster by itself. */
#define GAIN_MIN 1.03

/* Regions grow as samples come in. Growth by more than this share starts the timing again. */
#define GROWTH_IGNORED 0.1

/* The wait after a refusal that may pass, such as memory pressure. */
#define REST_STEPS 64

#define SPANS_MAX 1024

struct span {
	uint64_t start;
	uint64_t end;
};

void hugepages_done(struct hugepages *hugepages)
{
	free(hugepages->asked);
}

void hugepages_restart(struct hugepages *hugepages)
{
	hugepages_done(hugepages);
	*hugepages = (struct hugepages){ .lever = hugepages->lever };
}

static void continue_trial(struct hugepages *hugepages, const struct step *step)
{
	const struct lever *lever = &hugepages->lever;
	uint64_t bytes = lever->bytes - hugepages->tried_bytes;
	struct speedup speedup;
	bool keep;

	if (lever->pending > 0)
		return;
	if (bytes == 0) {
		hugepages->state = HUGEPAGES_WAITING;
		return;
	}
	/* This step ran beside the copying, so the timing starts with the next. */
	if ((double)(lever->bytes - hugepages->settled_bytes) > GROWTH_IGNORED * (double)bytes) {
		hugepages->after = (struct timing){ 0 };
		hugepages->settled_bytes = lever->bytes;
		return;
	}
	if (!timing_take(&hugepages->after, step) || hugepages->after.blocks < BLOCKS_AFTER)
		return;

	speedup = timing_compare(&hugepages->before, &hugepages->after);
	keep = speedup.low > GAIN_MIN;
	lever_report(lever, speedup, keep);
	hugepages->state = keep ? HUGEPAGES_KEPT : HUGEPAGES_STOPPED;
}

void hugepages_step(struct hugepages *hugepages, const struct step *step)
{
	hugepages->rest_steps -= hugepages->rest_steps > 0;
	if (hugepages->state == HUGEPAGES_WAITING)
		timing_take(&hugepages->before, step);
	else if (hugepages->state == HUGEPAGES_TRYING)
		continue_trial(hugepages, step);
}

/* The first part of a range that was not asked for; empty if there is none. */
static struct span first_gap(const struct hugepages *hugepages, struct span range)
{
	FOREACH(span, hugepages->asked, hugepages->n_asked) {
		if (span->start > range.start)
			return (struct span){ range.start, MIN(span->start, range.end) };
		range.start = MAX(range.start, span->end);
	}
	return range;
}

static bool ask(struct hugepages *hugepages, uint64_t region, struct span gap)
{
	size_t at = hugepages->n_asked;

	if (at == SPANS_MAX || ARRAY_RESERVE(hugepages->asked, hugepages->capacity, at + 1) < 0 ||
	    !lever_pull(&hugepages->lever, region, gap.start, gap.end))
		return false;

	for (; at > 0 && hugepages->asked[at - 1].start > gap.start; at--)
		hugepages->asked[at] = hugepages->asked[at - 1];
	hugepages->asked[at] = gap;
	hugepages->n_asked++;

	if (hugepages->state == HUGEPAGES_WAITING) {
		hugepages->state = HUGEPAGES_TRYING;
		hugepages->tried_bytes = hugepages->settled_bytes = hugepages->lever.bytes;
	}
	return true;
}

static bool is_worth_collapsing(const struct event_region *region)
{
	return region->backing != REGION_BACKING_FILE && region->motion != REGION_MOTION_FRESH &&
	       region->end - region->start >= REGION_SIZE_MIN && region->share >= REGION_SHARE_MIN;
}

void hugepages_prediction(struct hugepages *hugepages, const struct event_prediction *prediction)
{
	if (hugepages->state == HUGEPAGES_STOPPED || hugepages->before.blocks < BLOCKS_BEFORE ||
	    hugepages->rest_steps > 0)
		return;

	FOREACH(region, prediction->regions, prediction->n_regions) {
		struct span gap, range = { roundup(region->start, HUGE_PAGE_SIZE),
			                   region->end / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE };

		if (!is_worth_collapsing(region))
			continue;
		do
			gap = first_gap(hugepages, range);
		while (gap.start < gap.end && ask(hugepages, region->region, gap));
	}
}

void hugepages_result(struct hugepages *hugepages, const struct advice_result *result)
{
	if (result->error != -EBUSY && result->error != -EDQUOT)
		return;

	hugepages->rest_steps = REST_STEPS;
	for (size_t i = 0; i < hugepages->n_asked; i++)
		if (hugepages->asked[i].start == result->request.start) {
			memmove(&hugepages->asked[i], &hugepages->asked[i + 1],
			        (--hugepages->n_asked - i) * sizeof(*hugepages->asked));
			return;
		}
}
