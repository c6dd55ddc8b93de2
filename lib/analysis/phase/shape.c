/* SPDX-License-Identifier: MIT */
#include "analysis/phase/shape.h"

/* Enough to place an edge within a hundredth of the step, and few enough to follow a change. */
#define SHAPE_POINTS 512
#define SHAPE_POINTS_MIN 32

/* The phase at a position is decided by about this many points around it. */
#define VOTERS 16

/* A shape that is wrong about more of its own points is worse than none. */
#define MISFIT_MAX 0.35

struct votes {
	uint16_t counts[SHAPE_BINS][FOLD_PARTS_MAX];
	size_t n;
};

static void collect_votes(struct votes *votes, const struct fold *fold, size_t horizon)
{
	size_t first = less_by(fold->n_points, horizon);

	for (size_t i = fold->n_points; i-- > first && votes->n < SHAPE_POINTS;) {
		const struct fold_point *point = &fold->points[i];
		int part;

		if (!point->leader)
			continue;
		part = partition_find(&fold->partition, point->function, point->ip);
		if (part >= 0 && !fold->partition.parts[part]->interlude) {
			votes->counts[point->position * SHAPE_BINS >> 16][part]++;
			votes->n++;
		}
	}
}

/* Nearer votes weigh more. A tie, as where nothing was sampled, goes to the part before. */
static size_t elect(const struct votes *votes, int bin, size_t incumbent)
{
	int reach = VOTERS * SHAPE_BINS / 2 / votes->n;
	uint16_t totals[FOLD_PARTS_MAX] = { 0 };

	reach = MIN(reach, SHAPE_BINS / 16);
	for (int i = MAX(bin - reach, 0); i <= MIN(bin + reach, SHAPE_BINS - 1); i++)
		for (size_t part = 0; part < FOLD_PARTS_MAX; part++)
			totals[part] += votes->counts[i][part] * (reach + 1 - abs(i - bin));
	for (size_t part = 0; part < FOLD_PARTS_MAX; part++)
		if (totals[part] > totals[incumbent])
			incumbent = part;
	return incumbent;
}

void shape_fit(struct shape *shape, const struct fold *fold, size_t horizon)
{
	struct votes votes = { 0 };
	size_t part = 0, agreeing = 0, n = 0;
	double misfit;

	collect_votes(&votes, fold, horizon);
	shape->fitted = votes.n;
	shape->n_runs = 0;
	if (fold->batched || votes.n < SHAPE_POINTS_MIN)
		return;

	for (int bin = 0; bin < SHAPE_BINS; bin++) {
		part = elect(&votes, bin, part);
		agreeing += votes.counts[bin][part];
		if (n == 0 || shape->runs[n - 1].phase != fold->partition.parts[part]) {
			if (n == SHAPE_RUNS_MAX)
				return;
			shape->runs[n++].phase = fold->partition.parts[part];
		}
		shape->runs[n - 1].end = (bin + 1.0F) / SHAPE_BINS;
	}

	/* An edge that strays normally puts 0.8 deviations' worth of points on its wrong side. */
	misfit = 1 - (double)agreeing / votes.n;
	shape->jitter = misfit / 0.8 / n + 0.5 / SHAPE_BINS;
	shape->n_runs = misfit <= MISFIT_MAX ? n : 0;
}

bool shape_holds(const struct shape *shape, const struct phase *phase)
{
	FOREACH(run, shape->runs, shape->n_runs)
		if (run->phase == phase)
			return true;
	return false;
}

static void draw(struct timeline *timeline, struct phase *phase, double end)
{
	double length_ns = timeline->end_ns - timeline->start_ns;

	if (phase && end > timeline->position) {
		timeline->stretch(timeline->context, phase,
		                  timeline->start_ns + (uint64_t)(timeline->position * length_ns),
		                  timeline->start_ns + (uint64_t)(end * length_ns));
		timeline->position = end;
	}
}

static size_t run_at(const struct shape *shape, double position)
{
	size_t i = 0;

	while (i + 1 < shape->n_runs && shape->runs[i].end <= position)
		i++;
	return i;
}

/*
 * Draws the shape between two samples, of which either may be missing at an end of the step. A
 * sample that came before its run's usual start, or after its end, has moved that edge.
 */
static void draw_between(struct timeline *timeline, struct phase *before, double from, double to,
                         struct phase *after)
{
	const struct shape_run *runs = timeline->shape->runs;
	size_t first = run_at(timeline->shape, from), last = run_at(timeline->shape, to);

	if (runs[first].phase != before && first + 1 < timeline->shape->n_runs &&
	    runs[first + 1].phase == before)
		first++;
	if (runs[last].phase != after && last > 0 && runs[last - 1].phase == after)
		last--;

	draw(timeline, before, from);
	for (size_t i = first; i <= last; i++)
		draw(timeline, runs[i].phase, i == last ? to : MIN(runs[i].end, to));
	if (first > last)
		draw(timeline, before, (from + to) / 2);
}

/* An edge lies between two samples, near its usual place but not right beside either. */
void timeline_sample(struct timeline *timeline, struct phase *phase, uint64_t time_ns)
{
	double from = timeline->position, to = (double)less_by(time_ns, timeline->start_ns) /
	                                       MAX(timeline->end_ns - timeline->start_ns, 1);

	to = CLAMP(to, from, 1);
	if (timeline->shape && to - from > 2 * timeline->shape->jitter)
		draw_between(timeline, timeline->phase,
		             timeline->phase ? from + timeline->shape->jitter : 0,
		             to - timeline->shape->jitter, phase);
	else if (timeline->phase != phase)
		draw(timeline, timeline->phase, (from + to) / 2);
	draw(timeline, phase, to);
	timeline->phase = phase;
}

void timeline_finish(struct timeline *timeline)
{
	if (timeline->shape && timeline->position + 2 * timeline->shape->jitter < 1)
		draw_between(timeline, timeline->phase,
		             timeline->phase ? timeline->position + timeline->shape->jitter : 0, 1,
		             NULL);
	draw(timeline, timeline->phase, 1);
}
