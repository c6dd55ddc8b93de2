/* SPDX-License-Identifier: MIT */

/*
 * A Kalman filter whose observations are intervals. The pace predicts a boundary with a normal
 * error, and the two looks around it cut off the tails. So steady rounds are timed by their pace,
 * and uneven ones by the middle. Looks gather around the predicted time, as far apart as the error.
 */

#include "stats/bracket.h"
#include <math.h>

#define SMOOTHING 0.125

/* As parts of the period: looks are never closer, and near a boundary never further apart. */
#define SPACING_MIN (1.0 / 32)
#define SPACING_MAX (1.0 / 10)

/* A silence is looked into after each such part of its length. */
#define SILENCE_PART (1.0 / 12)

/* Where the prediction was less likely than this, it says nothing. */
#define SURPRISE 1e-3

struct normal {
	double mean;
	double variance;
};

/* The moments of what lies between 0 and `high`. */
static struct normal cut_tails(struct normal prior, double high)
{
	double sigma = sqrt(prior.variance), a = -prior.mean / sigma,
	       b = (high - prior.mean) / sigma;
	double mass = (erf(b * M_SQRT1_2) - erf(a * M_SQRT1_2)) / 2;
	double at_a = exp(-a * a / 2) / sqrt(2 * M_PI), at_b = exp(-b * b / 2) / sqrt(2 * M_PI);
	double shift = (at_a - at_b) / mass;

	if (!(mass > SURPRISE))
		return (struct normal){ high / 2, high * high / 12 };
	return (struct normal){
		CLAMP(prior.mean + sigma * shift, 0, high),
		prior.variance * fmax(1 + (a * at_a - b * at_b) / mass - shift * shift, 0),
	};
}

/* Times count back from the look. One long round is a pause, and says nothing of the pace. */
static double follow(struct bracket *bracket, double last, double looked, double n)
{
	double period = bracket->period_ns, scatter = bracket->scatter_ns;
	struct normal prior = { last - n * period, bracket->variance + n * scatter * scatter };
	struct normal found = cut_tails(prior, fmin(looked, period + 2 * scatter));
	double late = CLAMP(prior.mean - found.mean, -n * period, n * period);
	double excess = (late * late + found.variance - prior.variance) / n;
	bool paused = late > 4 * sqrt(prior.variance) && !bracket->paused;

	bracket->variance = found.variance;
	bracket->paused = paused;
	if (paused)
		return found.mean;

	bracket->period_ns += SMOOTHING * late / n;
	bracket->scatter_ns = sqrt(fmax(scatter * scatter + SMOOTHING * excess, 0));
	bracket->scatter_ns = CLAMP(bracket->scatter_ns, SPACING_MIN / 2 * period, period);
	return found.mean;
}

double bracket_place(struct bracket *bracket, uint64_t now_ns, uint64_t rounds)
{
	double n = (double)rounds, looked = (double)(now_ns - bracket->looked_ns), ago;
	double last = bracket->boundary_ns ? (double)(now_ns - bracket->boundary_ns) : INFINITY;

	bracket->looked_ns = now_ns;
	if (rounds == 0)
		return 0;

	if (bracket->period_ns > 0) {
		ago = follow(bracket, last, looked, n);
	} else {
		ago = looked / (2 * n);
		bracket->variance = ago * ago / 3;
		if (rounds > 1 || isfinite(last))
			bracket->period_ns = rounds > 1 ? looked / n : last - ago;
		bracket->scatter_ns = bracket->period_ns / 4;
	}
	bracket->boundary_ns = now_ns - (uint64_t)ago;
	return fmin((last - ago) / n, (looked - ago) / fmax(n - 0.75, 0.25));
}

uint64_t bracket_next_look_ns(const struct bracket *bracket, uint64_t since_ns)
{
	double period = bracket->period_ns;
	double error = sqrt(bracket->variance + bracket->scatter_ns * bracket->scatter_ns);
	double open = (double)(bracket->looked_ns - MAX(bracket->boundary_ns, since_ns));
	double wait = CLAMP(1.5 * error, SPACING_MIN * period, SPACING_MAX * period);

	if (3 * error < period)
		wait = fmax(wait, period - 1.5 * error - open);
	return bracket->looked_ns + (uint64_t)fmax(wait, SILENCE_PART * (open - period));
}
