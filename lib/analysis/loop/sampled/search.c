/* SPDX-License-Identifier: MIT */

/*
 * Runs a fresh ring over the history for each guess at the period. A guess stands if the ring,
 * after learning from the first laps, predicts each of two later spans well. Guesses are tried
 * from slow to fast, and the main loop is the fastest that holds most of the work.
 */

#include "analysis/loop/sampled/search.h"
#include "analysis/loop/sampled/periods.h"
#include "stats/stats.h"
#include <math.h>

/* Two laps to learn from, and two spans of two to predict. */
#define LAPS_MIN 6

/* With fewer, finding nothing says little about the program. */
#define EARLY_POINTS 512

/* Bounds the cost of one trial to about 2 ms. */
#define TRIAL_POINTS 1536
#define TRIAL_LAP_POINTS_MIN 4
#define TRIAL_LAPS_MAX (TRIAL_POINTS / TRIAL_LAP_POINTS_MIN)

/* In nats: the least gain of a point, and of each span. */
#define POINT_GAIN_MIN 0.06
#define SPAN_GAIN_MIN 20

/* Kernels in random order gain up to 0.66 of body_inertia(), and loops from 0.94 up. */
#define INERTIA_SHARE_MIN 0.75

/* A lap is usual if it gains this share of the mean, and its work is near the median. */
#define USUAL_GAIN_SHARE 0.2
#define USUAL_LAPS_MIN 0.8

/* How near: enough for steps that vary twofold, but few laps must agree better than many. */
#define TOLERANCE_MAX 0.4
#define TOLERANCE_PER_LAP 0.025

/*
 * Steps shorter than the time between samples make a beat, which looks like a loop of few points.
 * It magnifies each change in their speed by that number, so such a loop must be steadier.
 */
#define TOLERANCE_PER_POINT 0.01

/*
 * The main loop holds about 85% of the work. A window may have more than its share of interludes.
 */
#define BODY_SHARE_MIN 0.8

/* Code tells two periods apart if it fits by so many nats a point. A share of it is noise. */
#define CODE_FIT_MIN 0.1
#define CODE_FIT_SHARE 0.9

/* Where buffers alternate, one step still gains this share of what two do. */
#define ALTERNATING_GAIN_SHARE 0.6

/* Bodies whose shares differ by less than this are the same. */
#define BODY_SHARE_NOISE 0.03

/* A loop that gains less than this a point looks the same for most of its length. */
#define PLAIN_GAIN 0.3

struct trial {
	double period_ns;
	struct window window;
	size_t n_laps;
	struct lap laps[TRIAL_LAPS_MAX];
};

/* Of the laps that were predicted. */
struct score {
	double gain; /* these two are of a point */
	double code_fit;
	double lap_points;
	double usual_share;
	double work_ns; /* of the median lap */
	double body_share;
};

struct search {
	struct search_result best;
	struct score score;
	struct window slowest; /* of the first guess that stood */
	struct ring *spare;
};

void ring_free(struct ring *ring)
{
	if (ring)
		body_done(&ring->body);
	free(ring);
}

static void trial_feed(struct trial *trial, struct ring *ring, size_t first, size_t end)
{
	struct ring_news news;

	for (size_t i = first; i < end; i++) {
		ring_add(ring, window_at(&trial->window, i), &news);
		FOREACH(lap, news.laps, news.n_laps)
			if (trial->n_laps < TRIAL_LAPS_MAX)
				trial->laps[trial->n_laps++] = *lap;
	}
}

/* The ring is seeded from the end of the window, since the start may be a warm-up. */
static void trial_run(struct trial *trial, struct ring *ring)
{
	const struct window *window = &trial->window;
	size_t seeds = window_tail(window, SIZE_MAX, (SEED_LAPS + 0.3) * trial->period_ns).size;

	ring_reset(ring, trial->period_ns);
	trial_feed(trial, ring, window->size - seeds, window->size);
	ring_rewind(ring);
	trial_feed(trial, ring, 0, window->size - seeds);
}

static struct score laps_score(const struct lap *laps, size_t n_laps)
{
	double works_ns[TRIAL_LAPS_MAX], gain = 0, fit = 0, points = 0, usual = 0, work_ns,
					 tolerance;

	for (size_t i = 0; i < n_laps; i++) {
		gain += laps[i].gain;
		fit += laps[i].code_fit;
		points += laps[i].n_points;
		works_ns[i] = laps[i].work_ns;
	}
	work_ns = stats_median(works_ns, n_laps);
	tolerance = MIN(TOLERANCE_PER_LAP * n_laps, TOLERANCE_PER_POINT * points / n_laps);
	tolerance = MIN(tolerance, TOLERANCE_MAX);
	FOREACH(lap, laps, n_laps)
		usual += lap->gain > USUAL_GAIN_SHARE * gain / n_laps &&
		         fabs(lap->work_ns - work_ns) <= tolerance * work_ns;
	return (struct score){
		.gain = gain / points,
		.code_fit = fit / points,
		.lap_points = points / n_laps,
		.usual_share = usual / n_laps,
		.work_ns = work_ns,
	};
}

static bool laps_gain(const struct lap *laps, size_t n_laps)
{
	struct score score = laps_score(laps, n_laps);

	return score.gain >= POINT_GAIN_MIN &&
	       score.gain * score.lap_points * n_laps >= SPAN_GAIN_MIN;
}

/* Whether both spans bear the guess out. */
static bool trial_score(const struct trial *trial, struct score *ret)
{
	size_t span = trial->n_laps / 3;
	const struct lap *laps = trial->laps + trial->n_laps - 2 * span;

	if (trial->n_laps < LAPS_MIN)
		return false;

	*ret = laps_score(laps, 2 * span);
	return laps_gain(laps, span) && laps_gain(laps + span, span);
}

/*
 * A ring that goes round twice in each step also predicts, but not as well, since it lays unlike
 * parts on each other. One that takes two steps gains more only where buffers alternate, and the
 * code then fits no better.
 */
static bool score_beats_slower(const struct score *score, const struct score *slower)
{
	bool same_body = score->body_share >= slower->body_share - BODY_SHARE_NOISE;
	bool same_fit = slower->code_fit >= CODE_FIT_MIN &&
	                score->code_fit >= CODE_FIT_SHARE * slower->code_fit;

	return score->gain >= (same_body && same_fit ? ALTERNATING_GAIN_SHARE : 1) * slower->gain;
}

static enum search_verdict score_verdict(const struct score *score)
{
	if (score->lap_points < SEARCH_LAP_POINTS_MIN)
		return SEARCH_TOO_FAST;
	return score->usual_share >= USUAL_LAPS_MIN ? SEARCH_FOUND : SEARCH_UNSTEADY;
}

/*
 * A guess has failed. If the slower loop that stands is plain but for what this guess takes for
 * interludes, then it is only their cycle, and its steps cannot be seen.
 */
static void search_reject(struct search *search, double period_ns, double body_share)
{
	if (search->best.ring && search->score.gain < PLAIN_GAIN &&
	    body_share < search->score.body_share - BODY_SHARE_NOISE &&
	    period_ns < search->score.work_ns / 3) {
		search->best.verdict = SEARCH_TOO_UNIFORM;
		search->score = (struct score){ 0 };
	}
}

static void search_try(struct search *search, const struct window *steady,
                       const struct guess *guess)
{
	double spacing_ns = MAX(steady->work_ns / steady->size, guess->period_ns / LAP_POINTS_MAX);
	struct trial trial = {
		.period_ns = guess->period_ns,
		.window = window_tail(steady, SIZE_MAX, TRIAL_POINTS * spacing_ns),
	};
	struct ring *ring = search->spare ?: calloc(1, sizeof(*ring));
	struct score score;
	double share;

	/* A faint guess must prove itself against a slower loop. */
	search->spare = ring;
	if (!ring || (guess->faint && !search->best.ring))
		return;

	body_learn(&ring->body, steady, guess->period_ns);
	share = body_share(&ring->body, search->best.ring ? &search->slowest : steady);
	if (share < BODY_SHARE_MIN)
		return;

	trial_run(&trial, ring);
	if (!trial_score(&trial, &score) || atlas_is_overwound(&ring->atlas)) {
		search_reject(search, guess->period_ns, share);
		return;
	}
	score.body_share = share;
	if (!score_beats_slower(&score, &search->score) ||
	    score.gain < INERTIA_SHARE_MIN * body_inertia(&ring->body, &trial.window, spacing_ns))
		return;

	if (!search->best.ring)
		search->slowest = *steady;
	search->score = score;
	search->spare = search->best.ring;
	search->best = (struct search_result){ score_verdict(&score), ring, *steady, score.gain };
}

struct search_result search_history(const struct history *history)
{
	bool early = history->levels[0].count < EARLY_POINTS;
	struct search search = { .best.verdict = early ? SEARCH_TOO_EARLY : SEARCH_NO_CYCLE };

	for (size_t level = HISTORY_LEVELS; level-- > 0;) {
		struct window all = history_window(history, level), steady;
		struct guess guesses[PERIODS_MAX];
		double shortest_ns;
		size_t n_guesses;

		if (all.size < LAPS_MIN * SEARCH_LAP_POINTS_MIN)
			continue;

		/* Each level takes the periods that are too long for the one below. */
		steady = window_steady(&all);
		shortest_ns = TRIAL_LAP_POINTS_MIN * steady.work_ns / steady.size;
		if (level > 0)
			shortest_ns = history_window(history, level - 1).work_ns / (LAPS_MIN + 2);

		n_guesses = periods_guess(&steady, shortest_ns, steady.work_ns / LAPS_MIN, guesses);
		FOREACH(guess, guesses, n_guesses)
			search_try(&search, &steady, guess);
	}
	ring_free(search.spare);
	if (search.best.verdict != SEARCH_FOUND)
		ring_free(TAKE_PTR(search.best.ring));
	return search.best;
}
