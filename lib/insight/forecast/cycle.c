/* SPDX-License-Identifier: MIT */
#include "insight/forecast/cycle.h"
#include "stats/stats.h"
#include <math.h>

#define REPEATS_MIN 3
#define REPEATS_MAX 64 /* the latest; enough for a median */
#define SEARCH_STEPS (4 * CYCLE_PERIOD_MAX)

/* Of the differences between neighbours, which a drift does not correlate. */
#define CORRELATION_MIN 0.4

/* The multiples of a period correlate as well as it does, give or take the noise. */
#define MULTIPLE_MARGIN 0.85

static double covariance(const double *values, size_t n, size_t lag)
{
	double sum = 0;

	for (size_t i = lag + 1; i < n; i++)
		sum += (values[i] - values[i - 1]) * (values[i - lag] - values[i - lag - 1]);
	return sum / (double)(n - lag - 1);
}

static size_t find_period(const double *values, size_t n)
{
	size_t longest = MIN(n / REPEATS_MIN, CYCLE_PERIOD_MAX);
	double variance = longest > 1 ? covariance(values, n, 0) : 0, best = 0;
	double correlations[CYCLE_PERIOD_MAX + 1];

	if (!(variance > 0))
		return 0;
	for (size_t lag = 2; lag <= longest; lag++) {
		correlations[lag] = covariance(values, n, lag) / variance;
		best = MAX(best, correlations[lag]);
	}
	/* Noise alone gives a deviation of sqrt(1.5 / n) at each of many lags. */
	if (best < MAX(CORRELATION_MIN, 4 / sqrt((double)n)))
		return 0;
	for (size_t lag = 2; lag <= longest; lag++)
		if (correlations[lag] >= MULTIPLE_MARGIN * best)
			return lag;
	return 0;
}

/* How far the step at one place of the cycle lies above the mean of its own turn, typically. */
static double excess_at(const double *values, size_t n, size_t period, size_t place)
{
	size_t turns = MIN(n / period, REPEATS_MAX);
	double excess[REPEATS_MAX];

	for (size_t i = 0; i < turns; i++) {
		const double *turn = values + n - (i + 1) * period;

		excess[i] = turn[place] - stats_mean(turn, period);
	}
	return stats_median(excess, turns);
}

void cycle_remove(struct cycle *cycle, double *values, size_t n)
{
	size_t recent = MIN(n, SEARCH_STEPS), period = find_period(values + n - recent, recent);
	double mean;

	cycle->period = period;
	if (period == 0)
		return;

	for (size_t place = 0; place < period; place++)
		cycle->excess[place] = excess_at(values + n - recent, recent, period, place);
	mean = stats_mean(cycle->excess, period);
	FOREACH(excess, cycle->excess, period)
		*excess -= mean;
	for (size_t i = 0; i < n; i++)
		values[n - 1 - i] -= cycle->excess[period - 1 - i % period];
}

double cycle_excess(const struct cycle *cycle, double steps)
{
	double sum = 0;

	FOREACH(excess, cycle->excess, cycle->period ? (size_t)fmod(steps, cycle->period) : 0)
		sum += *excess;
	return sum;
}
