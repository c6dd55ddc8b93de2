/* SPDX-License-Identifier: MIT */
#include "analysis/loop/nest.h"
#include "stats/stats.h"
#include <math.h>

/* A step with this much more work than the median holds an interlude. */
#define INTERLUDE_FACTOR 1.5

/* Distances that agree exactly convince sooner than those that agree roughly. */
#define DISTANCES_EXACT 3
#define DISTANCE_TOLERANCE 0.25
#define ROUGH_DISTANCE_MIN 8 /* below it, a busy machine's noise agrees roughly too */

#define LOST_DISTANCES 4

/* Waiting for a core is no interlude. */
static double work_ns(const struct step *step)
{
	return (double)less_by(step->end_ns - step->start_ns,
	                       step->usage ? step->usage->runqueue_ns : 0);
}

static bool is_interlude(struct nest *nest, const struct step *step)
{
	size_t n = MIN(nest->n_steps, NEST_STEPS);
	double work = work_ns(step), sorted[NEST_STEPS];

	memcpy(sorted, nest->work_ns, sizeof(sorted));
	nest->work_ns[nest->n_steps++ % NEST_STEPS] = work;
	return n > 2 && work > INTERLUDE_FACTOR * stats_median(sorted, n);
}

/* The mean of the last n distances in steps, if none is further from it than the tolerance. */
static double regular_distance(const struct nest *nest, size_t n, double tolerance)
{
	const struct interlude *end = nest->interludes + nest->n_interludes;
	double mean;

	if (nest->n_interludes <= n)
		return 0;

	mean = (double)(end[-1].index - (end - n - 1)->index) / (double)n;
	for (const struct interlude *i = end - n; i < end; i++)
		if (fabs((double)(i->index - i[-1].index) - mean) > tolerance * mean)
			return 0;
	return mean >= (tolerance > 0 ? ROUGH_DISTANCE_MIN : 2) ? mean : 0;
}

static void emit_iteration(struct nest *nest, const struct lineage *lineage,
                           const struct step *step)
{
	struct event event = {
		.type = EVENT_ITERATION,
		.iteration = {
			.loop = lineage->parent,
			.index = nest->index++,
			.count = 1,
			.start_ns = nest->interludes[nest->n_interludes - 2].end_ns,
			.end_ns = step->end_ns,
			.late = step->late,
		},
	};

	event_emit(&lineage->sink, &event);
}

static void announce(struct nest *nest, struct lineage *lineage)
{
	const struct interlude *first = &nest->interludes[nest->n_interludes - 1 - DISTANCES_EXACT];
	double exact = regular_distance(nest, DISTANCES_EXACT, 0);

	nest->steps_between =
		exact ?: regular_distance(nest, NEST_INTERLUDES - 1, DISTANCE_TOLERANCE);
	if (nest->steps_between == 0)
		return;

	lineage_find_parent(lineage, &(struct sighting){
					     .method = lineage->sighting.method,
					     .period_ns = (double)(first[DISTANCES_EXACT].end_ns -
	                                                           first->end_ns) /
	                                                  DISTANCES_EXACT,
					     .confidence = lineage->sighting.confidence *
	                                                   (exact ? 1 : 1 - DISTANCE_TOLERANCE),
				     });
}

void nest_step(struct nest *nest, struct lineage *lineage, const struct step *step)
{
	double since = 0;

	if (nest->loop != step->loop)
		*nest = (struct nest){ .loop = step->loop };
	if (step->count > 1 || !lineage->sighting.method)
		return;

	if (nest->n_interludes > 0)
		since = (double)(step->index - nest->interludes[nest->n_interludes - 1].index);
	if (nest->steps_between > 0 && since > LOST_DISTANCES * nest->steps_between) {
		lineage_lose_parent(lineage);
		*nest = (struct nest){ .loop = step->loop };
	}

	/* Once the cycle is known, a slow step well before its time is just a slow step. */
	if (!is_interlude(nest, step) || since < (1 - DISTANCE_TOLERANCE) * nest->steps_between)
		return;

	if (nest->n_interludes == NEST_INTERLUDES)
		memmove(nest->interludes, nest->interludes + 1,
		        --nest->n_interludes * sizeof(*nest->interludes));
	nest->interludes[nest->n_interludes++] = (struct interlude){ step->index, step->end_ns };

	/* A parent that a trial has found may be another cycle than these interludes'. */
	if (nest->steps_between == 0 && nest->n_interludes > DISTANCES_EXACT && !lineage->parent)
		announce(nest, lineage);
	if (nest->steps_between > 0)
		emit_iteration(nest, lineage, step);
}
