/* SPDX-License-Identifier: MIT */
#include "analysis/memory/cadence.h"
#include "stats/stats.h"

/* A step is slow at this multiple of the level, which is the median of the last few others. */
#define SLOW_FACTOR 1.2

/* Three strays at equal distances are no rarity in a long run. */
#define REPEATS_MIN 3

static double median_of(const double *values, size_t n)
{
	double sorted[CADENCE_RECENT];

	memcpy(sorted, values, n * sizeof(*values));
	return stats_median(sorted, n);
}

static bool expects_slow(const struct cadence *cadence, uint64_t index)
{
	return cadence->rhythm.repeats >= REPEATS_MIN && rhythm_expects(&cadence->rhythm, index, 0);
}

void cadence_add(struct cadence *cadence, uint64_t skipped, double duration_ns)
{
	uint64_t index = cadence->next + skipped;
	bool slow = cadence->level_ns > 0 && duration_ns > SLOW_FACTOR * cadence->level_ns;

	cadence->next = index + 1;
	if (slow)
		rhythm_history_add(&cadence->slow, index);
	if (slow || expects_slow(cadence, index))
		cadence->rhythm =
			rhythm_find(cadence->slow.indexes, cadence->slow.n, cadence->next, 0);

	if (slow && expects_slow(cadence, index)) {
		cadence->slow_ratios[cadence->n_ratios++ % CADENCE_SLOW] =
			duration_ns / cadence->level_ns;
		return;
	}
	cadence->recent_ns[cadence->n_recent++ % CADENCE_RECENT] = duration_ns;
	cadence->level_ns = median_of(cadence->recent_ns, MIN(cadence->n_recent, CADENCE_RECENT));
}

double cadence_predict(const struct cadence *cadence, uint64_t skipped)
{
	if (cadence->n_ratios == 0 || !expects_slow(cadence, cadence->next + skipped))
		return cadence->level_ns;
	return cadence->level_ns *
	       median_of(cadence->slow_ratios, MIN(cadence->n_ratios, CADENCE_SLOW));
}
