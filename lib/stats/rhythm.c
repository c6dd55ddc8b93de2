/* SPDX-License-Identifier: MIT */

/*
 * Each distance between two of the latest few occurrences is tried as the beat, and followed back
 * through the others. Each of those is on the beat or extra, and a beat without one is missing.
 */

#include "stats/rhythm.h"
#include <math.h>

/* So many of the latest hold two neighbours on the beat, even among strays. */
#define CANDIDATES 5

/* One long gap, as where steps went unseen, says no more against a rhythm than a short one. */
#define GAP_BEATS_MAX 5

/* Of all beats and occurrences, the share that must agree. Random ones reach about half of it. */
#define AGREEMENT_MIN 0.65

/* The beats that a distance spans, or 0 if it is off the beat. */
static double count_beats(double distance, double every, double tolerance)
{
	double beats = round(distance / every);

	return fabs(distance - beats * every) <= tolerance * every ? beats : 0;
}

/* Starts from indexes[last], and refines `every`. Returns the share that agrees. */
static double follow(struct rhythm *rhythm, const uint64_t *indexes, size_t n, size_t last,
                     uint64_t end, double tolerance)
{
	double overdue =
		fmax((double)less_by(end, indexes[last] + 1) / rhythm->every - tolerance, 0);
	double beats = 0, counted = 0;
	uint64_t at = indexes[last];

	rhythm->last = at;
	rhythm->repeats = 0;
	for (size_t i = last; i-- > 0;) {
		double spanned = count_beats((double)(at - indexes[i]), rhythm->every, tolerance);

		if (spanned > 0) {
			rhythm->repeats++;
			beats += spanned;
			counted += MIN(spanned, GAP_BEATS_MAX);
			at = indexes[i];
		}
	}
	if (beats == 0)
		return 0;
	rhythm->every = (double)(rhythm->last - at) / beats;
	return (double)rhythm->repeats /
	       (counted + floor(overdue) + (double)(n - 1 - rhythm->repeats));
}

struct rhythm rhythm_find(const uint64_t *indexes, size_t n, uint64_t end, double tolerance)
{
	size_t first = less_by(n, CANDIDATES);
	double best_agreement = AGREEMENT_MIN;
	struct rhythm best = { 0 };

	for (size_t last = n; last-- > first;) {
		for (size_t before = last; before-- > first;) {
			struct rhythm rhythm = { .every = (double)less_by(indexes[last],
				                                          indexes[before]) };
			double agreement;

			if (rhythm.every < 2)
				continue;
			/* Rough distances are averaged, first over these few and then over all. */
			if (tolerance > 0) {
				rhythm.every /= (double)(last - before);
				follow(&rhythm, indexes, n, last, end, tolerance);
			}
			agreement = follow(&rhythm, indexes, n, last, end, tolerance);
			if (agreement > best_agreement && rhythm.every >= 2) {
				best_agreement = agreement;
				best = rhythm;
			}
		}
	}
	return best;
}

bool rhythm_expects(const struct rhythm *rhythm, uint64_t index, double tolerance)
{
	return rhythm->every > 0 &&
	       (index == rhythm->last ||
	        count_beats((double)less_by(index, rhythm->last), rhythm->every, tolerance) > 0);
}

void rhythm_history_add(struct rhythm_history *history, uint64_t index)
{
	if (history->n == RHYTHM_KEPT)
		memmove(history->indexes, history->indexes + 1, --history->n * sizeof(index));
	history->indexes[history->n++] = index;
}
