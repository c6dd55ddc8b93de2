/* SPDX-License-Identifier: MIT */

/*
 * The lengths tell the period, and the samples what kind it is. In a rhythm, the long round spends
 * at least as much time in each function as any other does, so a sample of that function in one of
 * the two falls into the other with a probability of at most a half. Parts show as a large excess
 * over that, which chance cannot explain.
 */

#include "analysis/loop/cycle.h"
#include "stats/stats.h"
#include <math.h>

#define CYCLE_ROUNDS_MAX 6
#define CYCLES_MIN 3
#define EXCESS_SHARE 0.25

static double mean_change(const struct round *rounds, size_t n, size_t lag)
{
	double sum = 0;

	for (size_t i = lag; i < n; i++)
		sum += fabs(log((rounds[i].busy_ns + ROUND_MIN_NS) /
		                (rounds[i - lag].busy_ns + ROUND_MIN_NS)));
	return sum / (double)(n - lag);
}

/* Lengths repeat if a round is much more like the one a cycle before than like its neighbour. */
static size_t find_period(const struct round *rounds, size_t n)
{
	double to_neighbour = n > CYCLES_MIN ? mean_change(rounds, n, 1) : 0;

	for (size_t lag = 2; lag <= CYCLE_ROUNDS_MAX && CYCLES_MIN * lag <= n; lag++)
		if (to_neighbour > LENGTH_NOISE && 2 * mean_change(rounds, n, lag) < to_neighbour)
			return lag;
	return 0;
}

static size_t longest_place(const struct round *rounds, size_t n, size_t period)
{
	double sums[CYCLE_ROUNDS_MAX] = { 0 };
	size_t longest = 0;

	for (size_t i = 0; i < n; i++)
		sums[i % period] += log1p(rounds[i].busy_ns);
	for (size_t place = 1; place < period; place++)
		if (sums[place] > sums[longest])
			longest = place;
	return longest;
}

struct cycle cycle_find(const struct evidence *evidence)
{
	size_t n = evidence->n_unbroken, longest;
	double samples = 0, excess = 0, support = 0;
	const struct round *rounds = evidence->rounds + evidence->n_rounds - n;
	struct cycle cycle = { .rounds = find_period(rounds, n) };

	if (cycle.rounds == 0)
		return cycle;

	n -= n % cycle.rounds;
	longest = longest_place(rounds, n, cycle.rounds);
	for (size_t bin = 0; bin < PROFILE_BINS; bin++) {
		double sums[CYCLE_ROUNDS_MAX] = { 0 };

		for (size_t i = 0; i < n; i++)
			sums[i % cycle.rounds] += rounds[i].profile->bins[bin];
		for (size_t place = 0; place < cycle.rounds; place++) {
			double both = sums[place] + sums[longest];

			samples += place == longest ? 0 : sums[place];
			if (sums[place] <= sums[longest])
				continue;

			/* Chance alone gives about the log of 2, as one lone sample does. */
			excess += sums[place] - sums[longest];
			support += both * stats_divergence(sums[place] / both, 0.5) - M_LN2;
		}
	}

	/* The question is put again at each tick, and a wrong yes would miscount every step. */
	if (excess > EXCESS_SHARE * samples)
		cycle.kind = support >= 2 * SUPPORT_NEEDED ? CYCLE_PARTS : CYCLE_UNSAMPLED;
	else if (samples > 0 && excess + sqrt(samples) < EXCESS_SHARE * samples)
		cycle.kind = CYCLE_RHYTHM;
	return cycle;
}
