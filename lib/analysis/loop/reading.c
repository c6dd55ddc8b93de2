/* SPDX-License-Identifier: MIT */
#include "analysis/loop/reading.h"
#include "analysis/loop/steps.h"

/* A loop that ends after fewer rounds, around one with steps, only repeats the job. */
#define REPEATS_TOTAL_MAX 20

#define INTERVAL_MAX_NS (2 * NS_PER_S)

static void keep_total(struct level *level, const struct progress *progress)
{
	level->total = progress->total;
	level->total_is_limit = progress->total > 0 && progress->total_is_limit;
}

static bool is_due(const struct count *count, uint64_t now_ns)
{
	bool settled = count->n_hits == 0 || count->counter.agreement == 0 ||
	               counter_is_sure(&count->counter);

	return !settled || count->read_ns == 0 ||
	       now_ns - count->read_ns >= MIN(INTERVAL_MAX_NS, (now_ns - count->began.time_ns) / 4);
}

static void take(struct level *level, bool bursts, struct progress *progress,
                 struct reporter *reporter, struct instant now)
{
	struct count *count = level->count;
	bool at_hit = progress->time_ns > 0;

	if (progress->rounds_per_entry > 0)
		level->repeats =
			level->loop.epoch || progress->rounds_per_entry < REPEATS_TOTAL_MAX;
	if (count->n_hits == 0)
		keep_total(level, progress);

	/* Estimated hits lag behind the count that they were made from. */
	if (count->kind == MARK_ESTIMATED && !bursts) {
		progress->rounds = count->rounds_read;
		progress->read_from_ns = progress->read_until_ns = 0;
	}
	count_take_reading(count, progress);

	if (bursts && (!at_hit || progress->time_ns == count_last_ns(count)))
		steps_from_counter(level, reporter, progress,
		                   at_hit ? count_at(count, count->n_hits - 1)->at : now);
}

void reading_tick(struct level *level, bool main, struct image *image, struct reporter *reporter,
                  pid_t tid, struct instant now)
{
	struct count *count = level->count;
	bool bursts = main && (count->cursor.reading || level->in_bursts);
	struct progress progress;

	count_place_reading(count, now.time_ns);
	if (level->held_ns == 0 || verdict_rejects(&level->verdict))
		return;

	if (bursts || is_due(count, now.time_ns)) {
		if (image->progress(image, tid, &level->loop, &progress)) {
			take(level, bursts, &progress, reporter, now);
		} else if (count->n_hits > count->read_hits) {
			/* Only a hit shows that the thread is still in the loop. */
			counter_miss(&count->counter);
			if (bursts)
				steps_from_counter(level, reporter, NULL, now);
		}
		count->read_ns = now.time_ns;
		count->read_hits = count->n_hits;
	}

	if (counter_agrees(&count->counter) || count->cursor.reading)
		keep_total(level, &count->counter.progress);
	else if (counter_is_dropped(&count->counter))
		keep_total(level, &(struct progress){ 0 });
}
