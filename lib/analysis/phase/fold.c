/* SPDX-License-Identifier: MIT */
#include "analysis/phase/fold.h"
#include "util/hash.h"

/* Dense steps are thinned to this, so that the history spans several turns of a slower cycle. */
#define STEP_POINTS_MIN 48

/*
 * Code that is new, or much hotter than it was, brings a fit forward once it has had a few points
 * beyond the share that the long tail of a large program takes.
 */
#define NOVEL_SHARE_USUAL 0.2
#define NOVEL_POINTS 6
#define NOVEL_SPACING 32

#define FIT_SPACING_MAX (4 * FOLD_POINTS)

static void forget(struct fold *fold, size_t n)
{
	fold->n_points -= n;
	memmove(fold->points, fold->points + n, fold->n_points * sizeof(*fold->points));
}

/* Positions from before a move of the boundary still compare with each other. */
static void change_loop(struct fold *fold, const struct step *step)
{
	size_t useless = 0;

	while (useless < fold->n_points && (step->index == 0 || fold->points[useless].stale))
		useless++;
	forget(fold, useless);
	FOREACH(point, fold->points, fold->n_points)
		point->stale = true;
	fold->fitted = MIN(fold->fitted, fold->n_points);
	fold->n_added = fold->n_points;
	fold->loop = step->loop;
}

static size_t add_points(struct fold *fold, const struct step *step)
{
	size_t quota = MAX(STEP_POINTS_MIN, FOLD_STEP_POINTS_MAX / (1 + fold->steps / 2));
	size_t n = MIN(step->n_samples, quota), added = 0;
	double scale = UINT16_MAX / (double)MAX(step->end_ns - step->start_ns, 1);
	struct fold_point *points;

	if (fold->n_points + n > FOLD_POINTS)
		forget(fold, FOLD_STEP_POINTS_MAX);
	points = fold->points + fold->n_points;

	/* One from each of n equal stretches, at random lest threads that take turns alias. */
	for (size_t i = 0; i < n; i++) {
		size_t first = i * step->n_samples / n, end = (i + 1) * step->n_samples / n;
		const struct sample *sample =
			&step->samples[first + hash_pair(step->index, i) % (end - first)];
		uint64_t time_ns = CLAMP(sample->time_ns, step->start_ns, step->end_ns);

		if (!sample->memory_only)
			points[added++] = (struct fold_point){
				.ip = fold_ip(sample),
				.function = sample->function,
				.step = fold->steps,
				.position = (time_ns - step->start_ns) * scale,
				.leader = sample->tid == step->leader,
				.spinning = sample->spinning,
			};
	}
	FOREACH(point, points, added)
		point->peers = added;
	fold->n_points += added;
	fold->steps += added > 0;
	return added;
}

static void weigh_novelty(struct fold *fold, size_t added)
{
	struct partition *partition = &fold->partition;

	FOREACH(point, fold->points + fold->n_points - added, added) {
		int unit = partition_find_unit(partition, point->function, point->ip);
		bool novel = unit < 0 || partition->units[unit].credit == 0;

		if (!novel)
			partition->units[unit].credit--;
		fold->novelty = MAX(fold->novelty + novel - NOVEL_SHARE_USUAL, 0);
	}
}

/* Fits follow each doubling of the evidence, and grow rarer as a run goes on. */
static bool is_due(const struct fold *fold)
{
	if (fold->novelty >= NOVEL_POINTS && fold->unfitted >= NOVEL_SPACING)
		return true;
	return fold->unfitted >= MAX(fold->fitted, MIN(fold->n_added / 4, FIT_SPACING_MAX));
}

size_t fold_add(struct fold *fold, struct phase_table *table, const struct step *step)
{
	size_t added;

	if (step->loop != fold->loop)
		change_loop(fold, step);
	fold->batched = step->count > 1;
	added = add_points(fold, step);
	fold->n_added += added;
	fold->unfitted += added;
	weigh_novelty(fold, added);

	if (added > 0 && is_due(fold) && partition_fit(&fold->partition, fold, table) >= 0) {
		fold->fitted = fold->n_points;
		fold->unfitted = 0;
		fold->novelty = 0;
	}
	return added;
}
