/* SPDX-License-Identifier: MIT */
#include "analysis/loop/marker/fold.h"
#include "util/hash.h"
#include <errno.h>
#include <math.h>

#define BINS 8
#define TOKENS 128
#define DATA_TOKENS 2048

/* Code is occasional if it is in fewer intervals than chance explains, by both of these margins. */
#define OCCASIONAL_RATIO 0.72
#define OCCASIONAL_INTERVALS 1.4

#define BRANCH_SHARE_MAX 0.9

#define SLICE_SAMPLES 8
#define SLICES_MIN 8
#define SLICES_MAX (TRAIL_LENGTH / SLICE_SAMPLES)

/* Samples' worth of belief that a token is spread evenly over the bins. */
#define EVEN_PRIOR 4.0

/* Sharpness is given this many standard errors below its estimate. */
#define SHARPNESS_ERRORS 2.0

struct presence {
	uint16_t samples;
	uint16_t intervals;
	uint16_t last_interval; /* plus one */
	bool occasional;
};

struct folded {
	const struct footprint *footprint;
	uint16_t interval;
	uint16_t branch; /* its outermost place that is not on nearly every stack */
	uint16_t data;   /* the rarest that it addressed: a sweep, rather than the stack */
	uint8_t bin;
};

struct folding {
	struct folded *samples;
	size_t n_samples;
	size_t n_intervals; /* that the trail reaches back to */
	size_t depth;       /* of a footprint's places, those that all intervals can show */
};

/* The weight of the sample that an instant belongs to, on average. */
static double usual_weight_ns(const struct code_trail *trail, uint64_t position)
{
	double sum = 1, squares = 0;

	for (; position < trail->n_added; position++) {
		double weight = code_trail_at(trail, position)->weight_ns;

		sum += weight;
		squares += weight * weight;
	}
	return squares / sum;
}

/* Dense stretches are thinned: else all code would seem to belong to their intervals. */
static void gather(const struct code_trail *trail, const struct interval *intervals, size_t n,
                   struct folding *folding)
{
	uint64_t position = code_trail_seek(trail, intervals[0].start_ns);
	double due_ns = 0.7 * usual_weight_ns(trail, position), waited_ns = 0;
	size_t n_stacks = 0;

	FOREACH(interval, intervals, n) {
		if (interval->end_ns <= code_trail_at(trail, trail->oldest)->time_ns)
			continue;
		for (; position < trail->n_added; position++) {
			const struct footprint *footprint = code_trail_at(trail, position);

			if (footprint->time_ns >= interval->end_ns)
				break;
			waited_ns += footprint->weight_ns;
			if (footprint->time_ns < interval->start_ns || waited_ns < due_ns)
				continue;
			waited_ns = 0;
			n_stacks += footprint->has_stack;
			folding->samples[folding->n_samples++] = (struct folded){
				.footprint = footprint,
				.interval = folding->n_intervals,
				.bin = (footprint->time_ns - interval->start_ns) * BINS /
				       (interval->end_ns - interval->start_ns),
			};
		}
		folding->n_intervals++;
	}
	folding->depth = 10 * n_stacks >= 9 * folding->n_samples ? FOOTPRINT_PLACES_MAX
	                                                         : FOOTPRINT_LEAF_PLACES;
}

static void presence_add(struct presence *presence, unsigned interval)
{
	presence->samples++;
	presence->intervals += presence->last_interval != interval + 1;
	presence->last_interval = interval + 1;
}

/* n samples that fall at random into m intervals fill m (1 - (1 - 1/m)^n) of them. */
static void mark_occasional(struct presence *presences, size_t n, size_t n_intervals)
{
	double m = (double)n_intervals, log_miss = log(1 - 1 / m);

	FOREACH(presence, presences, n) {
		if (presence->samples < presence->intervals + 2)
			continue;

		double expected = m * (1 - exp(log_miss * presence->samples));

		presence->occasional = presence->intervals < OCCASIONAL_RATIO * expected &&
		                       presence->intervals < expected - OCCASIONAL_INTERVALS;
	}
}

/* The entry of the function from which the marker is reached, as the latest stack shows it. */
static int find_caller(const struct code_trail *trail, const struct folding *folding,
                       const struct place *marker)
{
	const struct function *caller = marker->kind == PLACE_ENTRY ? NULL : marker->function;
	int number = code_trail_find(trail, marker);

	for (size_t i = folding->n_samples; i-- > 0 && !caller;) {
		const struct footprint *footprint = folding->samples[i].footprint;

		for (size_t j = 0; j + 1 < footprint->n_places; j++)
			if (footprint->places[j] == number)
				caller = trail->places[footprint->places[j + 1]].function;
	}
	return caller ? code_trail_find(trail,
	                                &(struct place){ PLACE_ENTRY, caller->start, caller })
	              : -1;
}

static void measure_code(const struct code_trail *trail, const struct folding *folding,
                         const struct place *marker, struct presence *presences, struct fold *fold)
{
	int caller = find_caller(trail, folding, marker);
	int own = marker->kind == PLACE_LOOP_HEAD ? caller : code_trail_find(trail, marker);
	double total = (double)folding->n_samples, enclosed = 0, aside = 0, again = 0, inside = 0;

	FOREACH(sample, folding->samples, folding->n_samples)
		FOREACH(place, sample->footprint->places,
		        MIN(sample->footprint->n_places, folding->depth))
			presence_add(&presences[*place], sample->interval);
	mark_occasional(presences, trail->n_places, folding->n_intervals);

	FOREACH(sample, folding->samples, folding->n_samples) {
		const struct footprint *footprint = sample->footprint;
		unsigned occasions = 0;

		FOREACH(place, footprint->places, MIN(footprint->n_places, folding->depth)) {
			if (presences[*place].occasional)
				occasions = MAX(occasions, presences[*place].intervals);
			if (presences[*place].samples < BRANCH_SHARE_MAX * total)
				sample->branch = *place;
		}

		enclosed += footprint_has(footprint, own);
		aside += occasions > 0;
		again += occasions > 1;
		inside += occasions > 0 && footprint_has(footprint, caller);
	}

	fold->stacks = folding->depth > FOOTPRINT_LEAF_PLACES;
	fold->enclosed = enclosed / total;
	fold->aside = aside / total;
	fold->aside_again = again / total;
	fold->aside_inside = aside > 0 ? inside / aside : 1;
}

static double measure_data(const struct folding *folding)
{
	struct presence presences[DATA_TOKENS] = { 0 };
	double total = 0, fresh = 0;

	FOREACH(sample, folding->samples, folding->n_samples)
		FOREACH(data, sample->footprint->data, sample->footprint->n_data)
			presence_add(&presences[*data % DATA_TOKENS], sample->interval);
	mark_occasional(presences, DATA_TOKENS, folding->n_intervals);

	FOREACH(sample, folding->samples, folding->n_samples) {
		const struct presence *rarest = NULL;

		FOREACH(data, sample->footprint->data, sample->footprint->n_data) {
			if (rarest && presences[*data % DATA_TOKENS].samples >= rarest->samples)
				continue;
			rarest = &presences[*data % DATA_TOKENS];
			sample->data = *data;
		}
		total += rarest != NULL;
		fresh += rarest && rarest->occasional;
	}
	return total > 0 ? fresh / total : 0;
}

static unsigned code_token(const struct folded *sample)
{
	return hash_u64(sample->footprint->places[0]) % TOKENS;
}

static unsigned branch_token(const struct folded *sample)
{
	return hash_u64(sample->branch) % TOKENS;
}

static unsigned data_token(const struct folded *sample)
{
	return sample->data % TOKENS;
}

/*
 * The mean of log(P(bin | token) / P(bin)). The even intervals are scored by the odd ones' counts
 * and the reverse, so that a marker with no bearing on the samples scores below zero.
 */
static double measure_sharpness(const struct folding *folding,
                                unsigned (*token_of)(const struct folded *sample))
{
	uint16_t counts[2][TOKENS][BINS] = { 0 }, totals[2][TOKENS] = { 0 };
	double n = (double)folding->n_samples, sum = 0, squares = 0;

	FOREACH(sample, folding->samples, folding->n_samples) {
		unsigned half = sample->interval % 2, token = token_of(sample);

		counts[half][token][sample->bin]++;
		totals[half][token]++;
	}
	FOREACH(sample, folding->samples, folding->n_samples) {
		unsigned other = 1 - sample->interval % 2, token = token_of(sample);
		double gain = log((BINS * counts[other][token][sample->bin] + EVEN_PRIOR) /
		                  (totals[other][token] + EVEN_PRIOR));

		sum += gain;
		squares += gain * gain;
	}
	return (sum - SHARPNESS_ERRORS * sqrt(fmax(squares - sum * sum / n, 0))) / n;
}

int fold_measure(const struct code_trail *trail, const struct place *marker,
                 const struct interval *intervals, size_t n_intervals, struct fold *ret)
{
	CLEANUP(freep) struct folded *samples = malloc(TRAIL_LENGTH * sizeof(*samples));
	CLEANUP(freep) struct presence *presences = calloc(trail->n_places + 1, sizeof(*presences));
	struct folding folding = { .samples = samples };
	struct fold fold = { 0 };

	if (!samples || !presences)
		return -ENOMEM;

	if (n_intervals > 0 && trail->oldest < trail->n_added)
		gather(trail, intervals, n_intervals, &folding);
	if (folding.n_samples > 0 && folding.n_intervals > 1) {
		fold.n_samples = folding.n_samples;
		measure_code(trail, &folding, marker, presences, &fold);
		fold.fresh_data = measure_data(&folding);
		fold.sharpness = fmax(measure_sharpness(&folding, code_token),
		                      measure_sharpness(&folding, data_token));
		if (fold.stacks)
			fold.sharpness =
				fmax(fold.sharpness, measure_sharpness(&folding, branch_token));
	}
	*ret = fold;
	return 0;
}

int fold_slices(const struct code_trail *trail, const struct place *marker, uint64_t since_ns,
                double slice_ns, struct fold *fold)
{
	uint64_t position = code_trail_seek(trail, since_ns);
	struct interval slices[SLICES_MAX];
	struct fold sliced;
	double work_ns = 0;
	size_t n = 0;
	int r;

	/* Slices are of CPU time, as a pause would make all code seem occasional. */
	slice_ns = fmax(slice_ns, SLICE_SAMPLES * usual_weight_ns(trail, position));
	for (; position < trail->n_added && n < SLICES_MAX; position++) {
		const struct footprint *footprint = code_trail_at(trail, position);

		work_ns += footprint->weight_ns;
		if (work_ns < slice_ns)
			continue;
		slices[n++] = (struct interval){ since_ns, footprint->time_ns + 1 };
		since_ns = footprint->time_ns + 1;
		work_ns = 0;
	}
	if (n < SLICES_MIN)
		return 0;

	r = fold_measure(trail, marker, slices, n, &sliced);
	if (r < 0 || sliced.aside <= fold->aside)
		return r;

	fold->aside = sliced.aside;
	fold->aside_again = fmax(fold->aside_again, sliced.aside_again);
	fold->aside_inside = sliced.aside_inside;
	return 0;
}
