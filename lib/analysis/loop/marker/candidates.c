/* SPDX-License-Identifier: MIT */
/*
 * A function that is called once an iteration shows in the samples as solid stretches at even
 * distances. Outer frames hold more samples and are entered less often, so share counts too.
 *
 * Frames that are on every stack show nothing. The innermost of them holds the loop or is its whole
 * body, so they are ranked from the inside, each with the heads of its own loops for the case that
 * the compiler inlined all the rest.
 */

#include "analysis/loop/marker/candidates.h"
#include "stats/stats.h"
#include <math.h>

#define SAMPLES_MIN 3
#define SHARE_MIN_INVERSE 70
#define STRETCHES_MIN 3
#define ALWAYS_SHARE 0.96
#define LOOPS_LISTED 256
#define LOOP_HEADS_MAX 3
#define LOOP_HEAD_FUNCTIONS 2

/* Scores, against about 0.5 for a good candidate and 0.1 for one whose samples fall at random. */
#define SCORE_ALWAYS 0.3
#define SCORE_OUTWARDS 0.7
#define SCORE_LOOP_HEAD 0.4
#define SCORE_FEW_STRETCHES 0.05
#define SCORE_RETURN 0.9

struct tally {
	uint16_t samples;
	uint16_t slot; /* plus one */
};

struct view {
	const struct code_trail *trail;
	uint64_t first;
	uint64_t step;
	size_t n;
};

static const struct footprint *view_at(const struct view *view, size_t i)
{
	return code_trail_at(view->trail, view->first + i * view->step);
}

/* Lists a candidate's samples in order, and returns their number. */
static size_t list_samples(const struct candidate *candidate, uint16_t ret[CANDIDATE_SAMPLES])
{
	size_t n = 0;

	for (size_t word = 0; word < ELEMENTSOF(candidate->samples); word++)
		for (uint64_t bits = candidate->samples[word]; bits; bits &= bits - 1)
			ret[n++] = 64 * word + __builtin_ctzll(bits);
	return n;
}

/* Stacks break off now and then. So only a gap like those that fill the time ends a stretch. */
static size_t stretch_gap(const uint16_t *samples, size_t n)
{
	uint16_t time_in_gaps[CANDIDATE_SAMPLES] = { 0 };
	size_t gap, total = 0, below = 0;

	for (size_t i = 1; i < n; i++) {
		gap = samples[i] - samples[i - 1] - 1;
		time_in_gaps[gap] += gap;
		total += gap;
	}
	for (gap = 0; 2 * below < total; gap++)
		below += time_in_gaps[gap];
	return MAX(gap / 2, 1);
}

static void score_rhythm(struct candidate *candidate, const struct view *view)
{
	uint16_t samples[CANDIDATE_SAMPLES];
	size_t present = list_samples(candidate, samples), gap = stretch_gap(samples, present);
	size_t start = 0, last = 0, spanned = 0;
	struct moments distances = { 0 };
	double evenness;

	FOREACH(i, samples, present) {
		if (i > samples && *i - last <= gap) {
			spanned += *i - last;
		} else {
			/* A stretch at the very start may have been cut. */
			if (start > gap)
				moments_add(&distances,
				            (double)less_by(view_at(view, *i)->time_ns,
				                            view_at(view, start)->time_ns));
			start = *i;
			spanned++;
		}
		last = *i;
	}

	candidate->period_ns = (uint64_t)distances.mean;
	if (distances.count + 1 < STRETCHES_MIN || distances.mean <= 0) {
		candidate->score =
			SCORE_FEW_STRETCHES * (1 + distances.count) * sqrt(candidate->share);
	} else {
		evenness = 1 / (1 + 6 * moments_variance(&distances) / pow(distances.mean, 2));
		candidate->score =
			sqrt(candidate->share) * evenness * (double)present / (double)spanned;
	}

	/* What has stopped running belongs to an earlier stage. */
	if (view->n - last > 3 * gap + view->n / 4)
		candidate->score *= SCORE_FEW_STRETCHES;
	if (candidate->place.kind == PLACE_RETURN)
		candidate->score *= SCORE_RETURN;
}

static void offer(struct candidates *candidates, const struct candidate *candidate)
{
	struct candidate *worst = candidates->items;

	if (candidates->n < CANDIDATES_MAX) {
		candidates->items[candidates->n++] = *candidate;
		return;
	}
	FOREACH(item, candidates->items, candidates->n)
		if (item->score < worst->score)
			worst = item;
	if (candidate->score > worst->score)
		*worst = *candidate;
}

/* Of the candidate's function, the loops around a return address or a spot in it. */
static void offer_loop_heads(struct candidates *candidates, struct candidate candidate,
                             const struct place *site, const struct code_trail *trail,
                             struct image *image)
{
	struct jump_back loops[LOOPS_LISTED];
	size_t n = image->loops(image, candidate.place.function, loops, LOOPS_LISTED);
	uint64_t reach = site->kind == PLACE_SPOT ? SPOT_SIZE : 1;
	size_t n_around = 0;

	candidate.place.kind = PLACE_LOOP_HEAD;
	candidate.score *= SCORE_LOOP_HEAD;
	FOREACH(loop, loops, n) {
		if (loop->head >= site->address + reach || loop->tail < site->address ||
		    n_around++ >= LOOP_HEADS_MAX)
			continue;
		candidate.place.address =
			code_trail_crowded(trail, loop->head) ? loop->tail : loop->head;
		if (!code_trail_crowded(trail, candidate.place.address))
			offer(candidates, &candidate);
		candidate.score *= SCORE_OUTWARDS;
	}
}

static void offer_constant_frames(struct candidates *candidates, const struct view *view,
                                  const struct tally *tallies, const struct candidate *all,
                                  struct image *image)
{
	const struct footprint *deepest = view_at(view, view->n - 1);
	double score = SCORE_ALWAYS;
	size_t n_functions = 0;

	for (size_t i = view->n - MIN(view->n, 16); i < view->n; i++)
		if (view_at(view, i)->n_places > deepest->n_places)
			deepest = view_at(view, i);

	FOREACH(number, deepest->places, deepest->n_places) {
		struct candidate candidate;
		const struct place *mark;

		if (!tallies[*number].slot)
			continue;
		candidate = all[tallies[*number].slot - 1];
		if (candidate.share < ALWAYS_SHARE || candidate.place.kind != PLACE_ENTRY)
			continue;

		candidate.score = score;
		if (n_functions++ < LOOP_HEAD_FUNCTIONS)
			offer_loop_heads(candidates, candidate, &view->trail->places[number[-1]],
			                 view->trail, image);
		mark = code_trail_call_mark(view->trail, number,
		                            deepest->n_places - (number - deepest->places));
		if (mark) {
			candidate.place = *mark;
			offer(candidates, &candidate);
		}
		score *= SCORE_OUTWARDS;
	}
}

/* Gives a slot to each place that is worth a look, and returns their number. */
static size_t tally_places(const struct view *view, struct tally *tallies)
{
	size_t n_slots = 0;

	for (size_t i = 0; i < view->n; i++)
		FOREACH(number, view_at(view, i)->places, view_at(view, i)->n_places)
			tallies[*number].samples++;

	for (size_t i = 0; i < view->trail->n_places; i++) {
		const struct place *place = &view->trail->places[i];

		if (tallies[i].samples >= MAX(SAMPLES_MIN, view->n / SHARE_MIN_INVERSE) &&
		    place->kind != PLACE_SPOT && place->function->role != FUNCTION_SPIN)
			tallies[i].slot = ++n_slots;
	}
	return n_slots;
}

void candidates_rank(struct candidates *candidates, const struct code_trail *trail, uint64_t first,
                     struct image *image)
{
	CLEANUP(freep) struct tally *tallies = calloc(trail->n_places + 1, sizeof(*tallies));
	CLEANUP(freep) struct candidate *all = NULL;
	struct view view = { .trail = trail, .first = MAX(first, trail->oldest) };
	size_t n_slots;

	candidates->n = 0;
	if (!tallies || view.first >= trail->n_added)
		return;

	view.step = howmany(trail->n_added - view.first, CANDIDATE_SAMPLES);
	view.n = (trail->n_added - view.first) / view.step;
	n_slots = tally_places(&view, tallies);
	all = calloc(n_slots + 1, sizeof(*all));
	if (!all)
		return;

	for (size_t i = 0; i < view.n; i++)
		FOREACH(number, view_at(&view, i)->places, view_at(&view, i)->n_places)
			if (tallies[*number].slot)
				all[tallies[*number].slot - 1].samples[i / 64] |= UINT64_C(1)
				                                                  << i % 64;

	for (size_t i = 0; i < trail->n_places; i++) {
		struct candidate *candidate = tallies[i].slot ? &all[tallies[i].slot - 1] : NULL;

		if (!candidate)
			continue;
		candidate->place = trail->places[i];
		candidate->share = tallies[i].samples / (double)view.n;
		if (candidate->share < ALWAYS_SHARE &&
		    !code_trail_crowded(trail, candidate->place.address)) {
			score_rhythm(candidate, &view);
			offer(candidates, candidate);
		}
	}
	offer_constant_frames(candidates, &view, tallies, all, image);
}

double candidate_within(const struct candidate *a, const struct candidate *b)
{
	int own = 0, shared = 0;

	for (size_t i = 0; i < ELEMENTSOF(a->samples); i++) {
		if (!a->samples[i])
			continue;
		own += __builtin_popcountll(a->samples[i]);
		shared += __builtin_popcountll(a->samples[i] & b->samples[i]);
	}
	return own > 0 ? (double)shared / own : 0;
}
