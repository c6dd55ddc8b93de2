/* SPDX-License-Identifier: MIT */

/*
 * This gains memory and no time, so its trial looks for harm, and goes on for as long as the job.
 * Steps drift for many reasons. They are held against it only where it can have been the cause.
 */

#include "analysis/apply/demote.h"
#include "util/clock.h"
#include <math.h>

#define RANGE_SIZE_MIN (4 * MIB)

#define BLOCKS_BEFORE 5
#define BLOCKS_AFTER 8
#define SPEEDUP_MIN 0.97

/* Periodic memory goes only if it then rests so many times as long as its way there and back. */
#define REST_FACTOR 10

/* It sets out so many times its way ahead, and so long for us to hear of the step. */
#define LEAD_FACTOR 2
#define LEAD_NS (500 * NS_PER_MS)

/* Until a move has been timed. */
#define NS_PER_BYTE 2.0

static void move(struct demote *demote, struct demoted *range, bool away)
{
	struct advice_request request = { .start = range->start, .end = range->end, .undo = !away };

	if (range->away == away || !lever_send(&demote->lever, request, NULL))
		return;

	range->away = away;
	demote->felt |= range->period > 0;
	if (demote->state == DEMOTE_WAITING)
		demote->state = DEMOTE_TRYING;
}

void demote_restart(struct demote *demote)
{
	FOREACH(range, demote->ranges, demote->n_ranges)
		move(demote, range, false);
	*demote = (struct demote){ .lever = demote->lever };
}

static bool meets_demoted(const struct demote *demote, const struct step *step)
{
	FOREACH(sample, step->samples, step->n_samples)
		FOREACH(access, sample->accesses, sample->n_accesses)
			FOREACH(range, demote->ranges, demote->n_ranges)
				if (range->away &&
				    access->address - range->start < range->end - range->start)
					return true;
	return step->usage && step->usage->major_faults > 0;
}

static void judge(struct demote *demote)
{
	struct speedup speedup = timing_compare(&demote->before, &demote->after);
	bool hurts = demote->felt && speedup.high < SPEEDUP_MIN;

	/* Slower memory makes nothing faster, so a gain is drift. */
	speedup = (struct speedup){ fmin(speedup.ratio, 1), fmin(speedup.low, 1),
		                    fmin(speedup.high, 1) };
	if (hurts || demote->state == DEMOTE_TRYING)
		lever_report(&demote->lever, speedup, !hurts);
	if (hurts)
		demote_restart(demote);
	demote->state = hurts ? DEMOTE_STOPPED : DEMOTE_KEPT;
	demote->after = (struct timing){ 0 };
	demote->felt = false;
}

static void commute(struct demote *demote, struct demoted *range, const struct step *step)
{
	double step_ns = (double)(step->end_ns - step->start_ns) / (double)step->count;
	double way_ns =
		(double)(range->end - range->start) *
		(demote->moved_bytes > 0 ? demote->moving_ns / demote->moved_bytes : NS_PER_BYTE);
	uint64_t index = step->index + step->count;
	double rest_ns;

	if (index > range->next_index)
		range->next_index += roundup(index - range->next_index, range->period);
	rest_ns = (double)(range->next_index - index) * fmin(step_ns, demote->step_ns);
	if (rest_ns < LEAD_FACTOR * way_ns + LEAD_NS + step_ns)
		move(demote, range, false);
	else if (rest_ns > REST_FACTOR * 2 * way_ns + LEAD_NS)
		move(demote, range, true);
}

void demote_step(struct demote *demote, const struct step *step)
{
	if (demote->state == DEMOTE_STOPPED)
		return;

	if (demote->state == DEMOTE_WAITING) {
		timing_take(&demote->before, step);
	} else if (demote->state == DEMOTE_KEPT ||
	           (demote->lever.pending == 0 && demote->moved_bytes > 0)) {
		demote->felt |= meets_demoted(demote, step);
		if (timing_take(&demote->after, step) && demote->after.blocks == BLOCKS_AFTER)
			judge(demote);
	}
	FOREACH(range, demote->ranges, demote->n_ranges)
		if (range->period)
			commute(demote, range, step);
	demote->step_ns = (double)(step->end_ns - step->start_ns) / (double)step->count;
}

/* Whole huge pages, which also keeps clear of ends that are only estimates. */
static struct demoted range_of(const struct event_range *found)
{
	return (struct demoted){
		.start = roundup(found->start, HUGE_PAGE_SIZE),
		.end = found->end / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE,
		.period = found->temperature == TEMPERATURE_PERIODIC ? found->period : 0,
		.next_index = found->next_index,
	};
}

static uint64_t common_bytes(const struct demoted *a, const struct demoted *b)
{
	return less_by(MIN(a->end, b->end), MAX(a->start, b->start));
}

/* What was taken for cold and has been used since comes back. */
static void recall(struct demote *demote, const struct demoted *used)
{
	for (size_t i = demote->n_ranges; i-- > 0;) {
		struct demoted *range = &demote->ranges[i];

		if (common_bytes(range, used) < RANGE_SIZE_MIN ||
		    (range->period && range->period == used->period))
			continue;
		move(demote, range, false);
		*range = demote->ranges[--demote->n_ranges];
	}
}

static void enlist(struct demote *demote, struct demoted range)
{
	FOREACH(known, demote->ranges, demote->n_ranges)
		if (2 * common_bytes(known, &range) > range.end - range.start) {
			known->next_index = range.next_index;
			return;
		}
	if (demote->n_ranges == DEMOTE_RANGES_MAX)
		return;

	demote->ranges[demote->n_ranges++] = range;
	if (range.period == 0)
		move(demote, &demote->ranges[demote->n_ranges - 1], true);
}

void demote_survey(struct demote *demote, const struct event_memory *survey)
{
	if (demote->state == DEMOTE_STOPPED || demote->before.blocks < BLOCKS_BEFORE)
		return;

	FOREACH(found, survey->regions, survey->n_regions) {
		struct demoted range = range_of(found);

		if (found->temperature != TEMPERATURE_COLD)
			recall(demote, &range);
	}
	FOREACH(found, survey->regions, survey->n_regions) {
		struct demoted range = range_of(found);

		if (less_by(range.end, range.start) >= RANGE_SIZE_MIN &&
		    found->backing < REGION_BACKING_STACK && found->temperature != TEMPERATURE_HOT)
			enlist(demote, range);
	}
}

void demote_result(struct demote *demote, const struct advice_result *result)
{
	if (result->bytes == 0 || result->request.undo)
		return;
	demote->moved_bytes += (double)result->bytes;
	demote->moving_ns += (double)result->elapsed_ns;
}
