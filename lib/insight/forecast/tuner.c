/* SPDX-License-Identifier: MIT */

/*
 * Bayesian optimisation. The first trials spread over the grid. After them a regression says what
 * each untried setting might achieve, and the one with the largest expected improvement goes next.
 * The fastest of many noisy trials is partly the luckiest, so at the end whichever setting leads is
 * tried a second time, until the leader has been tried twice.
 */

#include "insight/forecast/tuner.h"
#include <errno.h>

/* So few settings are simply all tried. */
#define EXHAUSTIVE_MAX 8

/* Trials that the search leaves for repeating its leaders. */
#define REPEATS 2

/*
 * The regression sees ln(NEAR + ln(time / best time)). That keeps the percents among the fast
 * settings, and stops one very slow setting from making the whole surface look rough.
 */
#define NEAR 0.3

/* The search ends where a trial is expected to gain less than this share of the step time. */
#define GAIN_MIN 0.002

size_t tuner_settings(const struct tuner *tuner)
{
	size_t n = 1;

	FOREACH(axis, tuner->axes, tuner->n_axes)
		n *= axis->n_levels;
	return n;
}

size_t tuner_level(const struct tuner *tuner, size_t setting, size_t axis)
{
	for (size_t i = tuner->n_axes - 1; i > axis; i--)
		setting /= tuner->axes[i].n_levels;
	return setting % tuner->axes[axis].n_levels;
}

/* Enough to see each axis at both ends and in the middle, and each category once. */
static size_t opening_trials(const struct tuner *tuner)
{
	size_t n = 3;

	FOREACH(axis, tuner->axes, tuner->n_axes)
		n += axis->n_levels > 1;
	FOREACH(axis, tuner->axes, tuner->n_axes)
		if (axis->categorical)
			n = MAX(n, axis->n_levels);
	return n;
}

size_t tuner_default_trials(const struct tuner *tuner)
{
	size_t n = tuner_settings(tuner), search = opening_trials(tuner) + (size_t)(1.2 * sqrt(n));

	return MIN(MIN(MAX(search, EXHAUSTIVE_MAX), n) + REPEATS, TUNER_TRIALS_MAX);
}

static size_t count_trials(const struct tuner *tuner, size_t setting)
{
	size_t n = 0;

	FOREACH(trial, tuner->trials, tuner->n_trials)
		n += trial->setting == setting;
	return n;
}

void tuner_add(struct tuner *tuner, size_t setting, struct estimate step_ns)
{
	tuner->trials[tuner->n_trials++] = (struct tuner_trial){ setting, step_ns };
}

/* The interval spans those of the trials: runs differ by more than one run can show. */
static struct tuner_trial combine(const struct tuner *tuner, size_t setting)
{
	struct estimate all = { 0, INFINITY, 0 };

	FOREACH(trial, tuner->trials, tuner->n_trials)
		if (trial->setting == setting) {
			all.value += trial->step_ns.value;
			all.low = fmin(all.low, trial->step_ns.low);
			all.high = fmax(all.high, trial->step_ns.high);
		}
	all.value /= count_trials(tuner, setting);
	return (struct tuner_trial){ setting, all };
}

struct tuner_trial tuner_best(const struct tuner *tuner)
{
	struct tuner_trial best = { 0, { NAN, NAN, NAN } };

	FOREACH(trial, tuner->trials, tuner->n_trials) {
		struct tuner_trial all = combine(tuner, trial->setting);

		if (!isnan(all.step_ns.value) && !(all.step_ns.value >= best.step_ns.value))
			best = all;
	}
	return best;
}

static struct position position_of(const struct tuner *tuner, size_t setting)
{
	struct position position = { 0 };

	for (size_t i = 0; i < tuner->n_axes; i++)
		position.x[i] = (double)tuner_level(tuner, setting, i) /
		                MAX(tuner->axes[i].n_levels - 1, 1);
	return position;
}

/* A Latin hypercube, greedily: far from the earlier trials on every axis, and not at an edge. */
static double crowding(const struct tuner *tuner, size_t setting)
{
	struct position here = position_of(tuner, setting);
	double crowding = 0;

	for (size_t i = 0; i < tuner->n_axes; i++)
		crowding += tuner->axes[i].categorical ? 0 : pow(here.x[i] - 0.5, 2);
	FOREACH(trial, tuner->trials, tuner->n_trials) {
		struct position there = position_of(tuner, trial->setting);
		double squares = 0;

		for (size_t i = 0; i < tuner->n_axes; i++) {
			double distance = tuner->axes[i].categorical ? here.x[i] != there.x[i]
			                                             : here.x[i] - there.x[i];

			squares += distance * distance;
			crowding += distance == 0 ? 2 : 0;
		}
		crowding += tuner->n_axes * exp(-8 * squares);
	}
	return crowding;
}

static size_t pick_spread(const struct tuner *tuner)
{
	double least = INFINITY;
	size_t best = 0;

	for (size_t setting = 0; setting < tuner_settings(tuner); setting++) {
		double value =
			count_trials(tuner, setting) > 0 ? INFINITY : crowding(tuner, setting);

		if (value < least) {
			least = value;
			best = setting;
		}
	}
	return best;
}

static double expected_gain(struct belief belief, double best)
{
	double z = (best - belief.mean) / belief.deviation;

	return belief.deviation * (z * normal_below(z) + exp(-z * z / 2) / sqrt(2 * M_PI));
}

/* A trial that failed counts as a little slower than the slowest. */
static void warp_times(const struct tuner *tuner, double *ret)
{
	double fastest = INFINITY, slowest = 0;

	FOREACH(trial, tuner->trials, tuner->n_trials) {
		fastest = fmin(fastest, trial->step_ns.value);
		slowest = fmax(slowest, trial->step_ns.value);
	}
	FOREACH(trial, tuner->trials, tuner->n_trials)
		*ret++ = log(NEAR + log(fmin(trial->step_ns.value, 1.2 * slowest) / fastest));
}

static int pick_promising(const struct tuner *tuner, size_t *ret_setting)
{
	CLEANUP(freep) struct position *positions = calloc(tuner->n_trials, sizeof(*positions));
	double values[TUNER_TRIALS_MAX], best = INFINITY, most = 0;
	bool categorical[VARIABLES_MAX];
	CLEANUP(regression_done)
	struct regression regression = {
		.n_variables = tuner->n_axes,
		.categorical = categorical,
		.n_points = tuner->n_trials,
		.positions = positions,
		.values = values,
	};

	if (!positions)
		return -ENOMEM;
	for (size_t i = 0; i < tuner->n_axes; i++)
		categorical[i] = tuner->axes[i].categorical;
	for (size_t i = 0; i < tuner->n_trials; i++)
		positions[i] = position_of(tuner, tuner->trials[i].setting);
	warp_times(tuner, values);
	if (regression_fit(&regression) < 0)
		return -ENOMEM;

	FOREACH(position, positions, tuner->n_trials)
		best = fmin(best, regression_predict(&regression, position).mean);
	for (size_t setting = 0; setting < tuner_settings(tuner); setting++) {
		struct position position = position_of(tuner, setting);
		double gain =
			count_trials(tuner, setting) > 0
				? -1
				: expected_gain(regression_predict(&regression, &position), best);

		if (gain >= most) {
			most = gain;
			*ret_setting = setting;
		}
	}
	/* A regression on a handful of points is too sure of itself to end the search. */
	return NEAR * most > GAIN_MIN || tuner->n_trials < 2 * opening_trials(tuner);
}

int tuner_next(const struct tuner *tuner, size_t *ret_setting)
{
	size_t n = tuner_settings(tuner), limit = tuner->trials_max ?: tuner_default_trials(tuner);
	struct tuner_trial best = tuner_best(tuner);
	bool worked = !isnan(best.step_ns.value), repeating = false;

	if (tuner->n_trials >= limit)
		return 0;
	FOREACH(trial, tuner->trials, tuner->n_trials)
		repeating |= count_trials(tuner, trial->setting) > 1;

	if (!repeating && tuner->n_trials < n) {
		/* Whoever allows a trial for each setting gets them all. */
		bool exhaustive = limit >= n && (tuner->trials_max || n <= EXHAUSTIVE_MAX);
		int r = 0;

		if (!worked || exhaustive || tuner->n_trials < opening_trials(tuner)) {
			*ret_setting = pick_spread(tuner);
			return 1;
		}
		if (tuner->n_trials + REPEATS < limit)
			r = pick_promising(tuner, ret_setting);
		if (r != 0)
			return r;
	}
	*ret_setting = best.setting;
	return worked && count_trials(tuner, best.setting) < 2;
}
