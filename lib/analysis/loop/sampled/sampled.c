/* SPDX-License-Identifier: MIT */

/*
 * Keeps the history, and the ring of the loop that the last search found.
 *
 * A ring goes round whatever it is fed, so two cumulative sums watch over it. `doubt` grows while
 * points gain less than a fraction of what they did in the search: boundaries are first held back,
 * and then dropped with the loop. `absence_ns` grows while the thread works outside the body.
 */

#include "analysis/loop/sampled/sampled.h"
#include "analysis/loop/sampled/periods.h"
#include "analysis/loop/sampled/search.h"
#include "util/clock.h"
#include <math.h>

/* A loop that is known can be followed with so few points a lap. */
#define REPLAY_LAP_POINTS_MIN 4
#define BOUNDARIES_MAX (2 * HISTORY_POINTS / REPLAY_LAP_POINTS_MIN)

/* More laps than this in a row are the loop, and no chance fit of other work. */
#define BEGUN_LAPS 3

/* A point is expected to gain at least this share of what one did in the search. */
#define GAIN_SHARE_MIN 0.15

/* In nats. */
#define DOUBT_HOLD 8
#define DOUBT_DROP 60
#define DOUBT_OF_BLINDNESS 6

/* Work in the body makes up for so much work outside it: the body must hold 2/3 in the long run. */
#define ABSENCE_CREDIT 0.5
#define ABSENCE_MAX_NS (3 * NS_PER_S)
#define ABSENCE_MAX_PERIODS 10

/* To be followed, a lap needs this gain in nats and this many points. */
#define LAP_GAIN_WANTED 8
#define LAP_POINTS_WANTED 10

/* Costs nothing, and keeps the boundaries of very long steps within a second. */
#define RATE_MIN_HZ 10

/* The weight of each lap in the figures that are reported. */
#define REPORT_GAIN 0.1

/* Among samples of loads alone, a longer silence is taken for a pause. */
#define SILENCE_MAX_NS (20 * NS_PER_MS)

struct sampled {
	struct history history;
	uint64_t last_ns;
	bool after_gap;
	bool weighted; /* some sample has told its CPU time */
	const char *reason;

	struct ring *ring;
	struct sampled_loop loop;
	double gain; /* of a point, in the search */
	double doubt;
	double absence_ns;
	uint64_t lap_end_ns;
	uint64_t n_laps; /* since the loop last failed to fit */

	/* A queue, in which those from `n_released` on are held back. */
	uint64_t boundaries[BOUNDARIES_MAX];
	uint64_t n_taken;
	uint64_t n_released;
	uint64_t n_queued;
	uint64_t taken_ns;
};

static const char *const verdict_reasons[] = {
	[SEARCH_TOO_EARLY] = "too few samples so far",
	[SEARCH_NO_CYCLE] = "the sampled code and data do not recur in a steady order",
	[SEARCH_TOO_FAST] = "the steps are too short to see at this sample rate",
	[SEARCH_TOO_UNIFORM] = "the steps are too uniform to tell apart in samples",
	[SEARCH_UNSTEADY] =
		"the sampled code and data recur, but at no steady pace, or faster than the samples",
};

struct sampled *sampled_new(void)
{
	struct sampled *sampled = calloc(1, sizeof(*sampled));

	if (sampled)
		sampled->reason = verdict_reasons[SEARCH_TOO_EARLY];
	return sampled;
}

void sampled_free(struct sampled *sampled)
{
	if (sampled)
		ring_free(sampled->ring);
	free(sampled);
}

static void sampled_count_lap(struct sampled *sampled, const struct lap *lap)
{
	struct sampled_loop *loop = &sampled->loop;

	if (sampled->n_laps++ > 0) {
		double duration_ns = less_by(lap->end_ns, sampled->lap_end_ns);

		loop->period_ns +=
			REPORT_GAIN * (MIN(duration_ns, 2 * loop->period_ns) - loop->period_ns);

		/* The gain is the log of the odds that the lap was one. */
		loop->confidence += REPORT_GAIN * (1 / (1 + expf(-lap->gain)) - loop->confidence);
	}
	sampled->lap_end_ns = lap->end_ns;
	loop->wanted_rate_hz = MAX(LAP_POINTS_WANTED, LAP_GAIN_WANTED / sampled->gain) * NS_PER_S /
	                       sampled->ring->period_ns;
	loop->wanted_rate_hz = MAX(loop->wanted_rate_hz, RATE_MIN_HZ);

	if (lap->end_ns > sampled->taken_ns &&
	    sampled->n_queued - sampled->n_taken < BOUNDARIES_MAX)
		sampled->boundaries[sampled->n_queued++ % BOUNDARIES_MAX] = lap->end_ns;
}

/* Returns why the loop must be dropped, or NULL. */
static const char *sampled_follow(struct sampled *sampled, const struct point *point)
{
	double period_ns = sampled->ring->period_ns;
	struct ring_news news;

	ring_add(sampled->ring, point, &news);
	FOREACH(lap, news.laps, news.n_laps)
		sampled_count_lap(sampled, lap);

	sampled->absence_ns += (news.outside ? 1 : -ABSENCE_CREDIT) * point->work_ns;
	sampled->absence_ns = MAX(sampled->absence_ns, 0);
	if (sampled->absence_ns > MAX(ABSENCE_MAX_NS, ABSENCE_MAX_PERIODS * period_ns))
		return "the program has moved on to other code";

	if (news.stuck)
		return "the samples no longer go round the loop";

	if (news.weighed) {
		sampled->doubt += news.blind ? DOUBT_OF_BLINDNESS
		                             : GAIN_SHARE_MIN * sampled->gain - news.gain;
		sampled->doubt = MAX(sampled->doubt, 0);
	}
	if (sampled->doubt > DOUBT_DROP)
		return point->work_ns * SEARCH_LAP_POINTS_MIN > period_ns
		               ? "the steps are too short to follow at this sample rate"
		               : "the samples no longer fit the loop";

	if (sampled->doubt < DOUBT_HOLD)
		sampled->n_released = sampled->n_queued;
	return NULL;
}

static double sampled_work_ns(struct sampled *sampled, const struct sample *sample)
{
	uint64_t elapsed_ns = sampled->last_ns ? less_by(sample->time_ns, sampled->last_ns) : 0;

	sampled->weighted |= sample->weight_ns > 0;
	if (sampled->after_gap)
		return MAX(elapsed_ns, sample->weight_ns);
	return sampled->weighted ? sample->weight_ns : MIN(elapsed_ns, SILENCE_MAX_NS);
}

void sampled_add(struct sampled *sampled, const struct sample *sample)
{
	struct point point = point_of_sample(sample, sampled_work_ns(sampled, sample));
	const char *reason;

	sampled->last_ns = sample->time_ns;
	sampled->after_gap = false;
	if (sample->spinning || point.work_ns == 0)
		return;

	history_add(&sampled->history, &point);
	if (sampled->ring && (reason = sampled_follow(sampled, &point))) {
		ring_free(TAKE_PTR(sampled->ring));
		sampled->reason = reason;
		sampled->n_queued = sampled->n_released;
	}
}

void sampled_gap(struct sampled *sampled, uint64_t time_ns)
{
	sampled->after_gap = true;
}

static void sampled_restart(struct sampled *sampled)
{
	sampled->n_queued = sampled->n_released = sampled->n_taken;
	sampled->doubt = 0;
	sampled->absence_ns = 0;
	sampled->n_laps = 0;
}

/* Boundaries begin after the last stretch that does not fit the loop. */
static void sampled_replay(struct sampled *sampled, const struct window *window, uint64_t until_ns)
{
	for (size_t i = 0; i < window->size && window_at(window, i)->time_ns < until_ns; i++) {
		bool dropped = sampled_follow(sampled, window_at(window, i));
		bool begun = sampled->n_laps > BEGUN_LAPS;

		if (dropped || (!begun && sampled->doubt >= DOUBT_HOLD))
			sampled_restart(sampled);
	}
}

/* Finds the boundaries of the past, in thinner points where the loop is older than its window. */
static void sampled_catch_up(struct sampled *sampled, const struct window *window)
{
	size_t thinner = window->level - sampled->history.levels + 1;

	ring_rewind(sampled->ring);
	sampled_restart(sampled);
	if (thinner < HISTORY_LEVELS) {
		struct window older = history_window(&sampled->history, thinner);

		older = window_steady(&older);
		if (REPLAY_LAP_POINTS_MIN * older.work_ns <= sampled->ring->period_ns * older.size)
			sampled_replay(sampled, &older, window_at(window, 0)->time_ns);
	}
	sampled_replay(sampled, window, UINT64_MAX);
}

void sampled_search(struct sampled *sampled)
{
	struct search_result result;

	if (sampled->ring)
		return;

	result = search_history(&sampled->history);
	if (result.verdict != SEARCH_FOUND) {
		sampled->reason = verdict_reasons[result.verdict];
		return;
	}

	sampled->ring = result.ring;
	sampled->gain = result.gain;
	sampled->loop = (struct sampled_loop){
		.generation = sampled->loop.generation + 1,
		.period_ns = result.ring->period_ns,
		.confidence = 0.5,
	};
	sampled_catch_up(sampled, &result.window);

	/* The history also shows a loop that has just ended. */
	if (sampled->n_laps <= BEGUN_LAPS || sampled->doubt >= DOUBT_HOLD) {
		ring_free(TAKE_PTR(sampled->ring));
		sampled_restart(sampled);
		sampled->loop.generation--;
	}
}

const struct sampled_loop *sampled_loop(const struct sampled *sampled)
{
	return sampled->ring ? &sampled->loop : NULL;
}

const char *sampled_reason(const struct sampled *sampled)
{
	return sampled->reason;
}

bool sampled_next_boundary(struct sampled *sampled, uint64_t *ret_ns)
{
	if (sampled->n_taken == sampled->n_released)
		return false;

	*ret_ns = sampled->taken_ns = sampled->boundaries[sampled->n_taken++ % BOUNDARIES_MAX];
	return true;
}
