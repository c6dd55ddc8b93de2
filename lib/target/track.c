/* SPDX-License-Identifier: MIT */

/*
 * A counter is believed while it keeps step with the hits. One that the code proves may also run
 * ahead of them, since a fast loop's marker takes breaks.
 *
 * The rounds of a loop's earlier entries are known in two ways. If it was watched from its first
 * entry and each ran to its end, they add up. And once it has been seen to be entered in each round
 * of the loop around it, for equally long, that loop's counter multiplies. The outer counters are
 * read after the hit, so they count only where they have moved as the loop's own counter says.
 */

#include "target/track.h"
#include "util/clock.h"

/* From the last hit that has been fed to a reading, on a busy machine. */
#define LATENCY_NS (20 * NS_PER_MS)

/* Few words move by one in so many rounds in a row by chance. */
#define AGREED_READINGS_MIN 2
#define AGREED_HITS_UNPROVEN_MIN 8

static bool restarted(const struct reading *before, const struct reading *now)
{
	return now->round < before->round || now->from_start != before->from_start ||
	       now->has_end != before->has_end || now->end != before->end;
}

/* By how many rounds a reading may be off from the hits. */
static int64_t slack_of(const struct track *track, const struct nest *now)
{
	uint64_t elapsed_ns = MAX(now->time_ns - track->latest.time_ns, LATENCY_NS);

	/* It may come before or after the round's increment, and after hits not yet fed. */
	return track->late ? 1 + (now->hits - track->latest.hits) * LATENCY_NS / elapsed_ns : 0;
}

/* How many whole entries make up for the rounds that a counter has fallen behind by, or 0. */
static int64_t count_entries(const struct reading *before, const struct reading *now,
                             int64_t behind, int64_t slack)
{
	int64_t entries = 1;

	if (!before->from_start || !now->from_start || before->end == 0)
		return 0;
	if (now->end == before->end)
		entries = (behind + before->end / 2) / before->end;

	/* A marker on a test at the top is hit once more than the body runs. */
	behind -= entries * before->end;
	return entries > 0 && behind >= -slack && behind <= MAX(slack, 1) ? entries : 0;
}

/* Returns how often the loop was entered since the last reading, or -1 if that is not known. */
static int64_t follow(struct track *track, const struct nest *nest)
{
	const struct reading *before = &track->latest.levels[0].reading;
	const struct reading *now = &nest->levels[0].reading;
	int64_t drift = now->round - (int64_t)nest->hits - track->surplus;
	int64_t slack = slack_of(track, nest), entries = 0;
	bool behind = drift < -slack, in_step = !behind && drift <= slack;

	if (now->round < before->round ||
	    (behind && (!track->late || (now->has_end && -drift >= now->end / 2))) ||
	    (!in_step && restarted(before, now))) {
		entries = count_entries(before, now, -drift, slack);
		track->surplus += drift;
		track->base += entries * before->end;
		track->changed_at = track->base;
		if (entries == 0) {
			track->lost = track->lost_lately = true;
			track->agreed_hits = track->agreed_readings = 0;
			return -1;
		}
	} else if (restarted(before, now)) {
		track->changed_at = track->base + now->round;
		track->agreed_hits = track->agreed_readings = 0;
		return -1;
	} else if (!in_step) {
		track->surplus += drift;
		if (behind || !track->proven) {
			track->agreed_hits = track->agreed_readings = 0;
			return -1;
		}
	}

	track->agreed_hits += nest->hits - track->latest.hits;
	track->agreed_readings++;
	return entries;
}

static bool has_same_loops(const struct nest *a, const struct nest *b)
{
	return a->callers == b->callers && a->n_levels == b->n_levels;
}

/* Whether a level and those around it are in the same rounds. */
static bool stands(const struct nest *a, const struct nest *b, size_t level)
{
	for (; level < a->n_levels; level++)
		if (a->levels[level].reading.round != b->levels[level].reading.round ||
		    restarted(&a->levels[level].reading, &b->levels[level].reading))
			return false;
	return true;
}

/* How many rounds of a level lie between two moments, if its entries are equally long. */
static bool count_rounds_between(const struct nest *before, const struct nest *now, size_t level,
                                 int64_t *ret)
{
	*ret = 0;
	for (size_t i = now->n_levels; i-- > level;) {
		const struct reading *reading = &now->levels[i].reading;

		if (__builtin_mul_overflow(*ret, reading->end, ret) ||
		    __builtin_add_overflow(*ret, reading->round - before->levels[i].reading.round,
		                           ret))
			return false;
	}
	return true;
}

static enum repetition judge_repetition(const struct track *track, const struct nest *now,
                                        size_t index)
{
	const struct level *before = &track->settled.levels[index], *level = &now->levels[index];
	bool again = restarted(&before->reading, &level->reading), added = !track->lost_lately;
	int64_t entries;

	if (index == 0)
		again |= track->base != track->settled_base || !added;
	if (stands(&track->settled, now, index + 1))
		return again ? REPETITION_VARIES : REPETITION_UNKNOWN;

	if (!level->reading.from_start || !level->reading.has_end ||
	    level->reading.end != before->reading.end ||
	    !count_rounds_between(&track->settled, now, index + 1, &entries))
		return REPETITION_VARIES;

	/* Only the hits can show that a loop with another way out did not take it. */
	if (index == 0 && added)
		return level->reading.end > 0 &&
		                       (track->base - track->settled_base) / level->reading.end ==
		                               entries
		               ? REPETITION_SEEN
		               : REPETITION_VARIES;
	if (level->is_limit)
		return REPETITION_VARIES;
	return entries == 1 ? REPETITION_SEEN : REPETITION_UNKNOWN;
}

static bool is_first_entry(const struct nest *nest)
{
	for (size_t i = 1; i < nest->n_levels; i++)
		if (!nest->levels[i].reading.from_start || nest->levels[i].reading.round > 0)
			return false;
	return true;
}

static void settle(struct track *track, const struct nest *now)
{
	for (size_t i = 0; i < TRACK_LEVELS_MAX && track->settled.n_levels > 0; i++)
		if (!has_same_loops(&track->settled, now))
			track->repetitions[i] = REPETITION_VARIES;
		else if (i < now->n_levels)
			track->repetitions[i] =
				MAX(track->repetitions[i], judge_repetition(track, now, i));

	track->settled = *now;
	track->settled_base = track->base;
	track->lost_lately = false;
}

/* Without the outermost loops that may well end in this, their first round. */
static size_t count_repeating_levels(const struct nest *nest)
{
	size_t n = nest->n_levels;

	for (; n > 1; n--) {
		const struct level *level = &nest->levels[n - 1];

		if (!level->reading.from_start || level->reading.round > 0 ||
		    (!level->is_limit && level->reading.end != 1))
			break;
	}
	return n;
}

static bool multiply(const struct track *track, size_t n_levels, struct progress *progress)
{
	uint64_t rounds = 0, total = 1;
	bool is_limit = false;

	if (track->repetitions[n_levels - 1] == REPETITION_VARIES)
		return false;

	for (size_t i = 0; i < n_levels; i++) {
		const struct level *level = &track->settled.levels[i];

		if (!level->reading.from_start ||
		    (i + 1 < n_levels && track->repetitions[i] != REPETITION_SEEN))
			return false;
		rounds += level->reading.round * total;
		is_limit |= level->is_limit;
		if (__builtin_mul_overflow(total, level->reading.end, &total) || total > INT64_MAX)
			return false;
	}

	progress->rounds = rounds;
	progress->from_start = true;
	progress->total = total;
	progress->total_is_limit = total > 0 && is_limit;
	return true;
}

static bool answer(const struct track *track, struct progress *ret)
{
	const struct level *own = &track->settled.levels[0];
	size_t n_levels = count_repeating_levels(&track->settled);
	int64_t total = track->base + own->reading.end;
	struct progress progress = {
		.time_ns = track->late ? 0 : track->latest.time_ns,
		.rounds = track->base + own->reading.round,
		.from_start = own->reading.from_start && track->from_first_entry,
		.rounds_per_entry = own->reading.from_start ? own->reading.end : 0,
	};

	if (n_levels == 1 || !multiply(track, n_levels, &progress)) {
		if (track->lost)
			return false;

		/* After a short run, a longer one is the job. After its like, more may follow. */
		if (n_levels == 1 && progress.from_start && own->reading.has_end &&
		    total > 2 * track->changed_at) {
			progress.total = total;
			progress.total_is_limit = own->is_limit;
		}
	}
	*ret = progress;
	return true;
}

static void begin(struct track *track, const struct nest *nest)
{
	const struct reading *own = &nest->levels[0].reading;

	/* An address is not to leave the process, nor is anything that could be one. */
	track->base = own->from_start ? 0 : -own->round;
	track->surplus = own->round - (int64_t)nest->hits;
	track->from_first_entry =
		own->from_start && is_first_entry(nest) && track->surplus >= -1 - track->late;
}

bool track_update(struct track *track, const struct nest *nest, struct progress *ret)
{
	int64_t entries = -1, outer_rounds;
	bool consistent;

	if (track->latest.n_levels == 0) {
		begin(track, nest);
	} else if (track->late && nest->callers != track->latest.callers) {
		/* The loop's function may have returned, and left its frame to another. */
		track->latest.callers = nest->callers;
		return false;
	} else {
		entries = follow(track, nest);
	}

	consistent = entries >= 0 && has_same_loops(&track->latest, nest) &&
	             count_rounds_between(&track->latest, nest, 1, &outer_rounds) &&
	             (nest->n_levels == 1 || outer_rounds == entries);
	track->latest = *nest;
	if (!consistent || track->agreed_readings < AGREED_READINGS_MIN ||
	    (!track->proven && track->agreed_hits < AGREED_HITS_UNPROVEN_MIN))
		return false;

	settle(track, nest);
	return answer(track, ret);
}
