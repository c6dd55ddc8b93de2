/* SPDX-License-Identifier: MIT */

/*
 * In a trial, turns of so many indices are prefetched and left alone in alternation, so that drift
 * in the program or the machine falls on both sides. Going by index keeps the slow turns short
 * however far ahead the predictions run. The last steps of a turn are not timed: the reads for the
 * next turn begin or cease in them, which would charge their cost to the wrong side. Caches warm
 * and cool, so no verdict is for ever.
 *
 * Prefetching upsets the kernel's own readahead, which then starts each turn without it from cold.
 * So the steps before the trial are a second measure, and the lesser gain counts.
 */

#include "analysis/apply/prefetch.h"
#include "analysis/memory/memory.h"
#include "util/clock.h"
#include "util/hash.h"
#include <errno.h>

/* The kernel's own read-around serves anything smaller. */
#define REGION_SIZE_MIN (512 * KIB)

/* Each look is a chance of a false gain, so there are few: after 2, 4, 8 and 16 pairs of blocks. */
#define PAIRS_FIRST 2
#define PAIRS_LAST TIMING_BLOCKS_MAX

#define BLOCKS_BEFORE 4
#define GAIN_MIN 1.02

/* Until the next trial. A trial leaves out six steps or more, which may each be several times
 * slower.
 */
#define RETRY_STEPS 2000
#define RETRY_NS (60 * NS_PER_S)
#define RETRY_DOUBLINGS_MAX 5

/* How long a major fault, or finding nothing swapped out, speaks for anonymous memory. */
#define SWAP_MEMORY_STEPS 256

/* Reads run so far ahead, to cover the disk's delay and the time until we next hear of a step. */
#define LEAD_NS (150 * NS_PER_MS)
#define LEAD_STEPS_MAX 8
#define TRIAL_LEAD_STEPS_MAX 2 /* each lengthens every turn */

/* The step time that the lead goes by falls at once, and rises by this fraction a step. */
#define STEP_RISE_DIVISOR 16

static bool is_active(const struct prefetch *prefetch)
{
	return prefetch->state == PREFETCH_TRYING || prefetch->state == PREFETCH_KEPT;
}

static uint64_t wanted_lead(const struct prefetch *prefetch)
{
	return MIN(howmany(LEAD_NS, prefetch->step_ns + 1), LEAD_STEPS_MAX);
}

uint64_t prefetch_lead_steps(const struct prefetch *prefetch)
{
	if (prefetch->state == PREFETCH_TRYING)
		return prefetch->trial_lead;
	return is_active(prefetch) ? wanted_lead(prefetch) : 0;
}

static bool is_left_out(const struct prefetch *prefetch, uint64_t index)
{
	return prefetch->state == PREFETCH_TRYING &&
	       less_by(index, prefetch->trial_index) / prefetch->turn_steps % 2 == 1;
}

void prefetch_restart(struct prefetch *prefetch)
{
	*prefetch = (struct prefetch){ .lever = prefetch->lever };
}

static void judge(struct prefetch *prefetch, const struct step *step)
{
	struct speedup speedup = timing_compare(&prefetch->without, &prefetch->with);
	struct speedup since = timing_compare(&prefetch->untouched, &prefetch->with);
	bool keep;

	if (since.ratio < speedup.ratio)
		speedup = (struct speedup){ since.ratio, MIN(since.low, speedup.low),
			                    MIN(since.high, speedup.high) };
	keep = speedup.low > GAIN_MIN;
	if (!keep && speedup.high > GAIN_MIN && prefetch->with.blocks < PAIRS_LAST)
		return;

	lever_report(&prefetch->lever, speedup, keep);
	prefetch->state = keep ? PREFETCH_KEPT : PREFETCH_STOPPED;
	prefetch->untouched = (struct timing){ 0 };
	prefetch->stops = keep ? 0 : MIN(prefetch->stops + 1, RETRY_DOUBLINGS_MAX);
	prefetch->decided_index = step->index;
	prefetch->decided_ns = step->end_ns;
}

static void begin_trial(struct prefetch *prefetch, const struct event_prediction *prediction)
{
	prefetch->state = PREFETCH_TRYING;
	prefetch->with = prefetch->without = (struct timing){ 0 };
	prefetch->trial_index = prediction->index;
	prefetch->settling_steps = MAX(prediction->valid_for, 1);
	prefetch->trial_lead = MIN(wanted_lead(prefetch), TRIAL_LEAD_STEPS_MAX);
	prefetch->timed_until =
		prefetch->settling_steps +
		MAX(timing_block_steps(prefetch->step_ns), prefetch->settling_steps);
	prefetch->turn_steps = prefetch->timed_until + prefetch->trial_lead +
	                       less_by(prediction->index, prefetch->next_index);
}

static void continue_trial(struct prefetch *prefetch, const struct step *step)
{
	bool left_out = is_left_out(prefetch, step->index);
	struct timing *timing = left_out ? &prefetch->without : &prefetch->with;
	uint64_t within = less_by(step->index, prefetch->trial_index) % prefetch->turn_steps;
	size_t pairs;

	if (within >= prefetch->settling_steps && within + step->count <= prefetch->timed_until)
		timing_add(timing, step);
	if (within + step->count < prefetch->turn_steps || !timing_close(timing))
		return;

	pairs = MIN(prefetch->with.blocks, prefetch->without.blocks);
	if (left_out && pairs >= PAIRS_FIRST && powerof2(pairs))
		judge(prefetch, step);
}

void prefetch_step(struct prefetch *prefetch, const struct step *step)
{
	uint64_t step_ns = (step->end_ns - step->start_ns) / MAX(step->count, 1);
	uint64_t risen_ns = prefetch->step_ns + prefetch->step_ns / STEP_RISE_DIVISOR;

	prefetch->step_ns = risen_ns > 0 ? MIN(step_ns, risen_ns) : step_ns;
	prefetch->next_index = step->index + step->count;
	if (step->usage && step->usage->major_faults > 0)
		prefetch->swapping_until = step->index + SWAP_MEMORY_STEPS;

	if (!is_active(prefetch))
		timing_take(&prefetch->untouched, step);
	if (prefetch->state == PREFETCH_TRYING)
		continue_trial(prefetch, step);
	else if (prefetch->state != PREFETCH_WAITING &&
	         step->index - prefetch->decided_index > (uint64_t)RETRY_STEPS << prefetch->stops &&
	         step->end_ns - prefetch->decided_ns > RETRY_NS << prefetch->stops)
		prefetch->state = PREFETCH_WAITING;
}

static bool is_worth_reading(const struct prefetch *prefetch, const struct event_region *region,
                             uint64_t index)
{
	if (region->end - region->start < REGION_SIZE_MIN || region->motion == REGION_MOTION_FRESH)
		return false;
	if (region->backing == REGION_BACKING_FILE)
		return region->motion != REGION_MOTION_FIXED;
	return index < prefetch->swapping_until && index >= prefetch->unswapped_until;
}

static int compare_first_use(const void *left, const void *right)
{
	const struct event_region *a = left, *b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(a->start, b->start);
}

static void send_fetch(struct lever *lever, struct fetch *fetch)
{
	struct advice_request request = { 0 };

	FOREACH(range, fetch->ranges, fetch->n_ranges)
		request.end += range->bytes;
	if (request.end > 0)
		lever_send(lever, request, fetch);
	*fetch = (struct fetch){ 0 };
}

static void fetch_files(struct lever *lever, const struct event_prediction *prediction)
{
	struct fetch fetch = { 0 };
	size_t used = 0, path = 0;

	FOREACH(file, prediction->files, prediction->n_files) {
		size_t size = strlen(file->path) + 1;

		FOREACH(range, file->ranges, size < sizeof(fetch.paths) ? file->n_ranges : 0) {
			if (fetch.n_ranges == FETCH_RANGES_MAX ||
			    (range == file->ranges && used + size >= sizeof(fetch.paths))) {
				send_fetch(lever, &fetch);
				used = 0;
			}
			if (used == 0 || range == file->ranges) {
				path = used;
				memcpy(fetch.paths + path, file->path, size);
				used += size;
			}
			fetch.ranges[fetch.n_ranges++] =
				(struct fetch_range){ range->offset, range->bytes, path };
		}
	}
	send_fetch(lever, &fetch);
}

/* What each step reads again is cached already, or too large to be read ahead. */
static bool has_new_reads(struct prefetch *prefetch, const struct event_prediction *prediction)
{
	uint64_t earlier = prefetch->reads_hash;

	prefetch->reads_hash = 0;
	FOREACH(file, prediction->files, prediction->n_files)
		prefetch->reads_hash +=
			hash_bytes(file->path, strlen(file->path)) ^
			hash_bytes(file->ranges, file->n_ranges * sizeof(*file->ranges));
	return prediction->n_files > 0 && (earlier || is_active(prefetch)) &&
	       prefetch->reads_hash != earlier;
}

void prefetch_prediction(struct prefetch *prefetch, const struct event_prediction *prediction)
{
	struct event_region chosen[PREDICTION_REGIONS_MAX];
	bool reads = has_new_reads(prefetch, prediction);
	size_t n = 0;

	prefetch->predicted_until = prediction->index + prediction->valid_for;
	FOREACH(region, prediction->regions, MIN(prediction->n_regions, ELEMENTSOF(chosen)))
		if (is_worth_reading(prefetch, region, prediction->index))
			chosen[n++] = *region;

	if (prefetch->state == PREFETCH_WAITING && (n > 0 || reads) &&
	    prefetch->untouched.blocks >= BLOCKS_BEFORE)
		begin_trial(prefetch, prediction);
	if (!is_active(prefetch) || is_left_out(prefetch, prediction->index))
		return;

	if (reads)
		fetch_files(&prefetch->lever, prediction);
	qsort(chosen, n, sizeof(*chosen), compare_first_use);
	FOREACH(region, chosen, n)
		lever_pull(&prefetch->lever, region->region, region->start, region->end);
}

void prefetch_result(struct prefetch *prefetch, const struct advice_result *result)
{
	if (result->error != -ENODATA && result->error != -EFAULT)
		return;

	/* A trial of nothing would only put off one of something. */
	prefetch->unswapped_until = prefetch->predicted_until + SWAP_MEMORY_STEPS;
	if (prefetch->state == PREFETCH_TRYING && prefetch->lever.bytes == 0 &&
	    prefetch->lever.pending == 0)
		prefetch->state = PREFETCH_WAITING;
}
