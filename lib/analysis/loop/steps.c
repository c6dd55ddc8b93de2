/* SPDX-License-Identifier: MIT */
#include "analysis/loop/steps.h"
#include "util/clock.h"
#include <math.h>

/* A sleep or a silence of so many rounds is a pause, and holds no rounds of its own. */
#define PAUSE_ROUNDS 8

/* A counter whose rounds differ by this factor from what their pace allows is not believed. */
#define PLAUSIBLE_FACTOR 4

/* Hits that are made from readings come no later than this. */
#define ESTIMATE_LAG_NS NS_PER_S

void steps_begin(struct level *level, uint64_t after_ns)
{
	struct count *count = level->count;
	uint64_t next = count_oldest(count);

	while (next < count->n_hits && count_at(count, next)->at.time_ns <= after_ns)
		next++;
	count->cursor = (struct cursor){ .next_hit = next };
}

uint64_t steps_next_ns(const struct level *level)
{
	const struct count *count = level->count;
	uint64_t next = MAX(count->cursor.next_hit, count_oldest(count));

	return next < count->n_hits ? count_at(count, next)->at.time_ns : 0;
}

static double expected_rounds(const struct level *level, uint64_t own_ns)
{
	const struct cursor *cursor = &level->count->cursor;

	return (double)less_by(own_ns, cursor->last.own_ns + cursor->paused_ns) /
	       fmax(level->verdict.mean_ns, 1);
}

/* 0 where the rounds are too short for their pace to be known. */
static uint64_t estimate_rounds(struct level *level, uint64_t own_ns)
{
	struct cursor *cursor = &level->count->cursor;
	double rounds = expected_rounds(level, own_ns) + cursor->remainder;
	double whole = fmax(round(rounds), 1);

	if (level->verdict.mean_ns < ROUND_MIN_NS)
		return 0;

	cursor->remainder = fmax(rounds - whole, -0.5);
	return (uint64_t)whole;
}

static void add_boundary(struct level *level, struct reporter *reporter, struct instant at,
                         struct boundary boundary)
{
	struct cursor *cursor = &level->count->cursor;

	boundary.time_ns = at.time_ns;
	if (cursor->last.time_ns == 0)
		boundary.count = 0;
	boundary.queued_ns = less_by(less_by(at.time_ns, cursor->last.time_ns),
	                             less_by(at.own_ns, cursor->last.own_ns));
	level->line.own_period_ns = (uint64_t)level->verdict.mean_ns;
	cursor->last = at;
	cursor->paused_ns = 0;
	boundary.takes_turns = level->takes_turns;
	line_boundary(&level->line, reporter, &boundary);
}

/* Had the loop been running when the break ended, the hit would have followed within a few rounds.
 */
static uint64_t rounds_in_break(struct level *level, const struct hit *hit)
{
	uint64_t due_ns = hit->resumed_ns + (uint64_t)(PAUSE_ROUNDS * level->verdict.mean_ns);

	return estimate_rounds(level, less_by(hit->at.own_ns, less_by(hit->at.time_ns, due_ns)));
}

void steps_from_hits(struct level *level, struct reporter *reporter)
{
	struct count *count = level->count;
	struct cursor *cursor = &count->cursor;

	for (cursor->next_hit = MAX(cursor->next_hit, count_oldest(count));
	     cursor->next_hit < count->n_hits; cursor->next_hit++) {
		const struct hit *hit = count_at(count, cursor->next_hit);
		struct boundary boundary = {
			.count = 1,
			.exact = !hit->estimated &&
			         !count_at(count, less_by(cursor->next_hit, 1))->estimated,
		};

		if (cursor->reading || hit->at.time_ns <= cursor->last.time_ns)
			continue;
		if (hit->resumed_ns && cursor->last.time_ns)
			boundary = (struct boundary){ .count = rounds_in_break(level, hit) };
		if (cursor->next_hit >= count->unbroken_from)
			boundary.done = counter_done(&count->counter, cursor->next_hit);
		add_boundary(level, reporter, hit->at, boundary);
	}
}

/* Fewer rounds than the pace allows are what a pause gives, so only a surplus speaks against it. */
static bool is_plausible(const struct level *level, const struct progress *progress,
                         struct instant at)
{
	const struct cursor *cursor = &level->count->cursor;

	return progress->rounds >= cursor->rounds &&
	       (double)(progress->rounds - cursor->rounds) <=
	               PLAUSIBLE_FACTOR *
	                       (expected_rounds(level, at.own_ns + cursor->paused_ns) + 1);
}

void steps_from_counter(struct level *level, struct reporter *reporter,
                        const struct progress *progress, struct instant at)
{
	struct count *count = level->count;
	struct cursor *cursor = &count->cursor;
	struct boundary boundary = { 0 };

	if (!progress || (cursor->reading && !is_plausible(level, progress, at))) {
		cursor->reading = false;
		return;
	}
	if (cursor->reading && progress->rounds == cursor->rounds)
		return;

	if (cursor->reading) {
		boundary.count = progress->rounds - cursor->rounds;
		count->counter.progress = *progress;
	} else if (at.time_ns > cursor->last.time_ns) {
		boundary.count = estimate_rounds(level, at.own_ns);
	}
	boundary.done = progress->from_start ? progress->rounds : 0;
	cursor->reading = true;
	cursor->rounds = progress->rounds;
	if (boundary.count > 0)
		add_boundary(level, reporter, at, boundary);
}

void steps_sleep(struct level *level, uint64_t blocked_ns)
{
	if ((double)blocked_ns > PAUSE_ROUNDS * level->verdict.mean_ns)
		level->count->cursor.paused_ns += blocked_ns;
}

static bool is_in_break(const struct count *count)
{
	return count->cursor.reading || !probe_is_unbroken(&count->probe);
}

/* A thread that hangs in a round still shows the loop in its stacks. An armed marker knows better.
 */
static struct instant last_running(const struct level *level)
{
	const struct count *count = level->count;
	struct instant seen = { .time_ns = level->seen_ns, .own_ns = level->seen_own_ns };
	struct instant last = count->cursor.last;
	uint64_t hit_ns = MAX(count_last_ns(count), last.time_ns);
	uint64_t due_ns = MAX(count->probe.resumed_ns, hit_ns) + (uint64_t)level->verdict.mean_ns;
	uint64_t lag_ns = count->kind == MARK_EXACT ? 0 : ESTIMATE_LAG_NS;

	if (count->probe.n_hits >= count->probe.granted || seen.time_ns <= due_ns + lag_ns)
		return seen;

	/* It has stopped at any time in the break, so none of that counts. */
	return (struct instant){ .time_ns = hit_ns,
		                 .own_ns = MIN(seen.own_ns, last.own_ns + hit_ns - last.time_ns) };
}

void steps_end(struct level *level, struct reporter *reporter)
{
	const struct cursor *cursor = &level->count->cursor;
	const struct progress *progress = &level->count->counter.progress;
	struct instant end = last_running(level);
	uint64_t rounds;

	if (!is_in_break(level->count) || cursor->last.time_ns == 0 ||
	    expected_rounds(level, end.own_ns) < 1)
		return;

	rounds = estimate_rounds(level, end.own_ns);
	if (cursor->reading && progress->from_start && progress->total > 0)
		rounds = MIN(rounds, less_by(progress->total, cursor->rounds));
	if (rounds > 0)
		add_boundary(level, reporter, end, (struct boundary){ .count = rounds });
}

void steps_hand_over(struct level *level, struct reporter *reporter, uint64_t time_ns)
{
	struct count *count = level->count;

	if (is_in_break(count))
		steps_end(level, reporter);
	else if (count->cursor.last.time_ns > 0)
		add_boundary(
			level, reporter, (struct instant){ .time_ns = time_ns },
			(struct boundary){ .count = 1,
		                           .done = counter_done(&count->counter, count->n_hits),
		                           .exact = count->kind == MARK_EXACT });
	steps_begin(level, time_ns);
}
