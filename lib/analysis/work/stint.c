/* SPDX-License-Identifier: MIT */
#include "analysis/work/stint.h"
#include <math.h>

/* Boundaries that are estimates put hits into the step before or after, but lose none. */
#define INEXACT_STEPS_MIN 8

/* A first hit that comes sooner than so many usual gaps did not wait for its loop's turn. */
#define WITHIN_GAPS 8

void stint_hit(struct stint *stint, const struct record *record)
{
	if (record->mark.kind == MARK_ARMED)
		stint->armed_ns = record->time_ns;
	else if (!stint_ran_out(stint))
		stint->hits[stint->n_hits++] =
			(struct stint_hit){ record->time_ns, record->mark.reading };
}

static void place_hits(struct stint *stint, uint64_t until_ns)
{
	while (stint->n_placed < stint->n_hits && stint->hits[stint->n_placed].time_ns < until_ns)
		stint->n_placed++;
}

void stint_step(struct stint *stint, const struct step *step)
{
	size_t first;

	if (stint->armed_ns == 0 || step->start_ns < stint->armed_ns ||
	    stint->n_steps == STINT_STEPS_MAX)
		return;

	if (stint->n_steps == 0) {
		place_hits(stint, step->start_ns);
		stint->n_before = stint->n_placed;
	}
	first = stint->n_placed;
	place_hits(stint, step->end_ns);
	if (stint->n_placed == stint->errand.hits)
		return;

	stint->steps[stint->n_steps++] =
		(struct stint_step){ stint->n_placed - first, step->count };
	stint->count += step->count;
	stint->inexact |= !step->exact;
}

static bool are_alike(const struct stint_step *a, const struct stint_step *b)
{
	return (uint64_t)a->n_hits * b->count == (uint64_t)b->n_hits * a->count;
}

/* A cycle counts once what sets its steps apart has come again. Returns its length, or 0. */
static size_t find_cycle(const struct stint *stint)
{
	const struct stint_step *steps = stint->steps;
	size_t n = stint->n_steps;

	for (size_t cycle = 1; cycle < n; cycle++) {
		bool varies = false;
		size_t i = 0;

		for (; i + cycle < n && are_alike(&steps[i], &steps[i + cycle]); i++)
			varies |= !are_alike(&steps[i], steps);
		if (i + cycle == n && (cycle == 1 || (varies && stint->count == n)))
			return cycle;
	}
	return 0;
}

struct stint_span stint_span(const struct stint *stint)
{
	size_t cycle = stint->inexact ? 0 : find_cycle(stint);
	struct stint_span span = { stint->n_steps - (cycle ? stint->n_steps % cycle : 0),
		                   .hits = stint->hits + stint->n_before, .cycle = cycle };
	double each;

	FOREACH(step, stint->steps, span.n_steps) {
		span.count += step->count;
		span.n_hits += step->n_hits;
	}

	/* Then the total is off by less than a step's hits. Few of those can be told from that. */
	each = round((double)span.n_hits / span.count);
	if (stint->inexact && span.count >= INEXACT_STEPS_MIN * fmax(each, 1) &&
	    fabs((double)span.n_hits - each * span.count) <= each) {
		span.count = each > 0 ? (double)span.n_hits / each : span.count;
		span.cycle = 1;
	}
	return span;
}

bool stint_is_ragged(const struct stint *stint)
{
	const struct stint_step *second = NULL;

	FOREACH(step, stint->steps, stint->inexact ? 0 : stint->n_steps) {
		if (are_alike(step, stint->steps))
			continue;
		if (second && !are_alike(step, second))
			return true;
		second = step;
	}
	return false;
}

bool stint_began_within(const struct stint *stint)
{
	const struct stint_hit *first = stint->hits;

	return stint->n_hits > 1 &&
	       less_by(first->time_ns, stint->armed_ns) * (stint->n_hits - 1) <=
	               WITHIN_GAPS * (first[stint->n_hits - 1].time_ns - first->time_ns);
}
