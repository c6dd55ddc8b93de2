/* SPDX-License-Identifier: MIT */

/*
 * Runs a fresh model over the history for each guess at the period. A guess stands if the skill of
 * its rounds is above 0, by Student's test.
 *
 * Cycles nest, and samples cannot tell an inner solver within a step from a step within a rhythm of
 * rebuilds. The fastest cycle that holds most of the work is taken, and is ambiguous if there are
 * signs of another.
 */

#include "analysis/loop/sampled/search.h"
#include "analysis/loop/sampled/periods.h"
#include "analysis/loop/sampled/recurrence.h"
#include "stats/stats.h"
#include "util/clock.h"

/* Bounds the cost of one trial to about 2 ms. */
#define TRIAL_POINTS 1536

#define BODY_SHARE_MIN 0.8

struct trial {
	struct moments skill; /* of a round */
	double gain;
	double code_gain;
	double n_points;
	double round_points; /* of late */
};

struct search {
	struct search_result best;
	struct window slowest; /* of the first guess that stood */
	double round_points;
	double code_gain;
	bool stands;
};

/* Leaves out the start of a tier where that ran other code than its end, as a set-up does. */
static struct window steady_window(const struct tier *tier)
{
	CLEANUP(map_done) struct map recent = MAP_OF(bool);
	struct window all = window_of(tier, SIZE_MAX, INFINITY);
	size_t size = all.size / RECURRENCE_ROUNDS_MIN;
	long balance = 0, best = 0;

	for (size_t i = all.size - size; i < all.size; i++)
		map_ensure(&recent, window_at(&all, i)->function);

	for (size_t i = all.size - size; i-- > 0;) {
		balance += map_find(&recent, window_at(&all, i)->function) ? 1 : -1;
		if (balance > best) {
			best = balance;
			size = all.size - i;
		}
	}
	return window_of(tier, size, INFINITY);
}

static bool trial_run(struct trial *trial, struct hmm *hmm, const struct window *steady)
{
	double spacing_ns = MAX(steady->work_ns / steady->size, hmm->period_ns / ROUND_POINTS_MAX);
	struct window window = window_of(steady->tier, steady->size, TRIAL_POINTS * spacing_ns);
	size_t n = hmm_seed(hmm, &window);
	struct hmm_news news;

	for (size_t i = 0; i < n; i++) {
		hmm_add(hmm, window_at(&window, i), &news);
		FOREACH(round, news.rounds, news.n_rounds) {
			if (!round->whole)
				continue;
			moments_add(&trial->skill, round->skill / MAX(round->n_points, 1));
			trial->gain += round->gain;
			trial->code_gain += round->code_gain;
			trial->round_points += fmax(RECURRENCE_SMOOTHING, 1 / trial->skill.count) *
			                       (round->n_points - trial->round_points);
			trial->n_points += round->n_points;
		}
	}
	return trial->skill.count >= RECURRENCE_ROUNDS_MIN && trial->gain > 0 &&
	       trial->skill.mean >
	               moments_margin(&trial->skill, NULL, 1 - expf(-RECURRENCE_EVIDENCE));
}

/* Guesses come slowest first. A faster one wins by foreseeing more, or most of it by code alone. */
static void search_try(struct search *search, const struct window *steady, double period_ns)
{
	CLEANUP(hmm_freep) struct hmm *hmm = hmm_new(steady, period_ns);
	struct search_result *best = &search->best;
	struct trial trial = { 0 };
	double gain, code_gain;
	bool stands;

	if (!hmm)
		return;

	stands = body_share(&hmm->body, best->hmm ? &search->slowest : steady) >= BODY_SHARE_MIN &&
	         trial_run(&trial, hmm, steady);
	gain = trial.gain / fmax(trial.n_points, 1);
	code_gain = trial.code_gain / fmax(trial.n_points, 1);
	best->ambiguous = true;
	if (gain <= best->gain && !(stands && 2 * code_gain > fmax(search->code_gain, gain)))
		return;

	best->ambiguous = gain < fmax(best->gain, M_LN2);
	search->stands = stands;
	search->code_gain = code_gain;
	if (!best->hmm)
		search->slowest = *steady;
	search->round_points = trial.round_points;
	hmm_free(best->hmm);
	best->hmm = TAKE_PTR(hmm);
	best->window = *steady;
	best->gain = gain;
}

struct search_result search_history(const struct history *history)
{
	struct search search = {
		.best.reason = "the sampled code and data do not recur in a steady order",
	};

	for (size_t i = HISTORY_TIERS; i-- > 0;) {
		const struct tier *tier = &history->tiers[i];
		double periods_ns[PERIODS_MAX], shortest_ns;
		struct window steady;
		size_t n;

		if (tier->count == 0 || (i > 0 && tier[-1].count <= HISTORY_POINTS))
			continue;

		/* Each tier takes the periods that are too long for the one below. */
		steady = steady_window(tier);
		shortest_ns = ROUND_POINTS_MIN / 2.0 * steady.work_ns / steady.size;
		if (i > 0)
			shortest_ns = window_of(tier - 1, SIZE_MAX, INFINITY).work_ns /
			              (2 * RECURRENCE_ROUNDS_MIN);

		n = periods_guess(&steady, shortest_ns, steady.work_ns / RECURRENCE_ROUNDS_MIN,
		                  periods_ns);
		FOREACH(period_ns, periods_ns, n)
			search_try(&search, &steady, *period_ns);
	}
	if (!search.stands)
		hmm_free(TAKE_PTR(search.best.hmm));
	if (search.best.hmm && search.round_points < ROUND_POINTS_MIN) {
		search.best.hint_hz =
			2.0 * ROUND_POINTS_MIN * NS_PER_S / search.best.hmm->period_ns;
		hmm_free(TAKE_PTR(search.best.hmm));
		search.best.reason = "the steps are too short to see at this sample rate";
	}
	return search.best;
}
