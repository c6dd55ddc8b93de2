/* SPDX-License-Identifier: MIT */
#include "analysis/phase/timing.h"
#include <math.h>

/* An interlude that lies across a boundary shows in two steps in a row, and counts from the first.
 */
static void note_visit(struct phase_timing *timing, uint64_t index)
{
	if (timing->each_ns.count > 0 && index <= timing->last_index + 1)
		return;
	rhythm_history_add(&timing->visits, index);
	timing->rhythm = rhythm_find(timing->visits.indexes, timing->visits.n, index, 0);
}

void phase_timing_add(struct phase_timing *timing, const struct step *step, double duration_ns,
                      double noise_ns2)
{
	note_visit(timing, step->index);
	timing->last_index = step->index + step->count - 1;
	timing->total_ns += duration_ns;
	timing->noise_ns2 += noise_ns2 / step->count / step->count;
	moments_add(&timing->each_ns, duration_ns / step->count);
}

double phase_timing_cv(const struct phase_timing *timing)
{
	const struct moments *each_ns = &timing->each_ns;

	if (each_ns->count < 2)
		return NAN;
	return sqrt(fmax(moments_variance(each_ns) - timing->noise_ns2 / each_ns->count, 0)) /
	       each_ns->mean;
}

bool phase_timing_recurs_at(const struct phase_timing *timing, uint64_t index)
{
	return timing->rhythm.repeats > 1 && rhythm_expects(&timing->rhythm, index, 0);
}
