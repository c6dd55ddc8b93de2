/* SPDX-License-Identifier: MIT */
#include "insight/forecast/cycle.h"
#include "stats/rhythm.h"
#include "stats/stats.h"
#include <math.h>

#define REPEATS_MIN 3
#define REPEATS_MAX 64 /* the latest; enough for a median */
#define SEARCH_STEPS (4 * CYCLE_PERIOD_MAX)

/* A step is not slow with less than this over the mean. */
#define SLOW_SHARE_MIN 0.05

/* Nor is a cycle guessed from steps that are less than so many times the usual one. */
#define GUESSED_FACTOR 4

/* The period of the steps that take longer than a bound. */
static size_t period_above(const double *values, size_t n, double bound)
{
	uint64_t indexes[REPEATS_MAX];
	size_t first = REPEATS_MAX;
	struct rhythm rhythm;

	for (size_t i = n; i-- > 0 && first > 0;)
		if (values[i] > bound)
			indexes[--first] = i;
	rhythm = rhythm_find(indexes + first, REPEATS_MAX - first, n, 0);

	/* It has come three times, and in most of the turns that there were. */
	return rhythm.repeats + 1 >= REPEATS_MIN && rhythm.every * REPEATS_MIN <= n &&
	                       2.0 * rhythm.repeats >= fmin(n / rhythm.every, REPEATS_MAX)
	               ? (size_t)rhythm.every
	               : 0;
}

/* The slowest steps may be strays, so the bound is lowered until a rhythm shows. */
static size_t find_period(const double *values, size_t n)
{
	double mean = stats_mean(values, n), excess = 0;
	size_t period = 0;

	FOREACH(value, values, n)
		excess = fmax(excess, *value - mean);
	while (period == 0 && (excess /= 2) > SLOW_SHARE_MIN * mean)
		period = period_above(values, n, mean + excess);
	return period <= CYCLE_PERIOD_MAX ? period : 0;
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

/* As people write intervals: 20, 25, 100, 250. */
static bool is_round(uint64_t count)
{
	if (count < 20)
		return false;
	while (count % 10 == 0)
		count /= 10;
	return count < 10 || count == 25;
}

/*
 * Before it has come three times, the program's own count must speak for a cycle: the slow steps
 * are exactly those at the multiples of one interval, counted from 0 or from 1.
 */
static void guess_cycle(struct cycle *cycle, const double *values, size_t n, uint64_t done)
{
	CLEANUP(freep) double *sorted = calloc(n, sizeof(*sorted));
	uint64_t first = 0, last = 0, period, n_slow = 0;
	double usual, bound = 0, sum = 0;

	if (!sorted || done < n)
		return;
	usual = stats_median(memcpy(sorted, values, n * sizeof(*values)), n);
	FOREACH(value, values, n)
		bound = fmax(bound, *value / 2);
	bound = fmax(bound, GUESSED_FACTOR * usual);
	for (size_t i = 0; i < n; i++)
		if (values[i] > bound) {
			last = done - n + 1 + i;
			first = first ?: last;
			sum += values[i] - usual;
			n_slow++;
		}

	period = n_slow > 1 ? (last - first) / (n_slow - 1) : last - !is_round(last);
	if (n_slow == 0 || period < 2 || period > CYCLE_PERIOD_MAX || first % period > 1 ||
	    (n_slow == 1 && !is_round(period)))
		return;
	for (size_t i = 0; i < n; i++)
		if ((values[i] > bound) != ((done - n + 1 + i) % period == first % period))
			return;

	cycle->period = period;
	cycle->excess[(last + period - done - 1) % period] = sum / (double)n_slow;
	cycle->doubtful_ns = n_slow == 1 ? sum / (double)period : 0;
}

void cycle_remove(struct cycle *cycle, double *values, size_t n, uint64_t done)
{
	size_t recent = MIN(n, SEARCH_STEPS), period = find_period(values + n - recent, recent);
	double mean;

	*cycle = (struct cycle){ .period = period };
	for (size_t place = 0; place < period; place++)
		cycle->excess[place] = excess_at(values + n - recent, recent, period, place);
	if (period == 0)
		guess_cycle(cycle, values, n, done);
	period = cycle->period;
	if (period == 0)
		return;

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
