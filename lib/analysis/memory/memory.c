/* SPDX-License-Identifier: MIT */

/*
 * Each step is scored, appended to the log, and checked against the regions that move. That
 * costs little. The layout is fitted again only when the log has largely turned over, or
 * sooner when predictions begin to miss.
 */

#include "analysis/memory/memory.h"
#include "analysis/memory/cadence.h"
#include "analysis/memory/survey.h"
#include <math.h>

/* Predictions that wait for their step. The engine asks for up to 32 ahead. */
#define PENDING_MAX 40

/* Gains of the fading miss rates, for each address, and of coverage, for each sample. */
#define RECENT_GAIN (1.0 / 48)
#define USUAL_GAIN (1.0 / 2048)
#define COVERAGE_GAIN (1.0 / 1024)

/* Chance alone moves the recent miss rate by about this much. */
#define SURPRISE_FLOOR 0.05

/*
 * A surprise this large brings the next fit forward, to as few as this many new touches. The
 * number doubles while fits do not help.
 */
#define SURPRISE_REFIT 0.1
#define HASTE_TOUCHES_MIN 32

/* Once slow motions have had time to show, and while little is missed, fits are rarer. */
#define CALM_STEPS_MIN 48
#define CALM_HIT_RATE 0.97
#define CALM_TOUCHES (4 * TOUCH_LOG_TURNOVER)

/* Ranges in order, none overlapping. */
struct cover {
	struct span spans[PREDICTION_REGIONS_MAX];
	size_t n_spans;
	uint64_t bytes;
};

struct pending {
	uint64_t index;
	uint64_t valid_for;
	struct cover cover;
};

struct outcome {
	double addresses;
	double hits;
	double steps;
	double bytes;
};

struct memory {
	struct job_ids *ids;
	struct image *image;
	uint64_t loop;
	struct touch_log recent;
	struct layout layout;
	struct cadence cadence;
	uint64_t fitted_steps;
	size_t unfitted; /* touches since the last fit */
	size_t haste;    /* at which the next is made after a surprise, or a move of the boundary */
	bool moved;
	struct outcome since_fit;

	struct event_region regions[PREDICTION_REGIONS_MAX];
	struct pending pending[PENDING_MAX];
	uint64_t n_predictions;
	struct outcome predicted;
	struct outcome baseline;
	double recent_misses;
	double usual_misses;
	double samples; /* fading counts */
	double samples_with_address;
};

struct memory *memory_new(struct job_ids *ids, struct image *image, const struct origins *origins)
{
	struct memory *memory = calloc(1, sizeof(*memory));

	if (!memory)
		return NULL;
	memory->ids = ids;
	memory->image = image;
	memory->recent.origins = origins;
	memory->haste = HASTE_TOUCHES_MIN;
	return memory;
}

void memory_free(struct memory *memory)
{
	if (!memory)
		return;
	touch_log_done(&memory->recent);
	layout_done(&memory->layout);
	free(memory);
}

/* The ranges are nearly in order already. */
static void cover_fill(struct cover *cover, const struct event_region *ranges, size_t n_ranges)
{
	struct span *spans = cover->spans;
	size_t n = 0;

	for (size_t i = 0; i < n_ranges; i++) {
		size_t j = i;

		for (; j > 0 && spans[j - 1].start > ranges[i].start; j--)
			spans[j] = spans[j - 1];
		spans[j] = (struct span){ ranges[i].start, ranges[i].end };
	}
	for (size_t i = 0; i < n_ranges; i++)
		if (n > 0 && spans[i].start <= spans[n - 1].end)
			spans[n - 1].end = MAX(spans[n - 1].end, spans[i].end);
		else
			spans[n++] = spans[i];

	cover->n_spans = n;
	cover->bytes = 0;
	FOREACH(span, spans, n)
		cover->bytes += span->end - span->start;
}

static bool cover_holds(const struct cover *cover, uint64_t address)
{
	size_t low = 0, high = cover->n_spans;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (cover->spans[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < cover->n_spans && cover->spans[low].start <= address;
}

static void cover_place(struct cover *cover, const struct layout *layout, uint64_t index,
                        uint64_t count)
{
	struct event_region ranges[PREDICTION_REGIONS_MAX];

	cover_fill(cover, ranges, layout_predict(layout, index, count, ranges));
}

static struct outcome cover_score(const struct cover *cover, const struct step *step)
{
	struct outcome outcome = { .steps = 1, .bytes = cover->bytes };

	FOREACH(sample, step->samples, step->n_samples)
		FOREACH(access, sample->accesses, sample->n_accesses) {
			outcome.addresses++;
			outcome.hits += cover_holds(cover, access->address);
		}
	return outcome;
}

static void outcome_add(struct outcome *total, struct outcome outcome)
{
	total->addresses += outcome.addresses;
	total->hits += outcome.hits;
	total->steps += outcome.steps;
	total->bytes += outcome.bytes;
}

/* The latest prediction that was made for a step, or NULL. */
static const struct cover *find_prediction(const struct memory *memory, uint64_t index)
{
	for (uint64_t age = 1; age <= MIN(memory->n_predictions, PENDING_MAX); age++) {
		const struct pending *pending =
			&memory->pending[(memory->n_predictions - age) % PENDING_MAX];

		if (index - pending->index < pending->valid_for)
			return &pending->cover;
	}
	return NULL;
}

/* As if each of `n` values had been added in turn. */
static void fade_towards(double *mean, double value, double gain, double n)
{
	*mean += (1 - exp(-gain * n)) * (value - *mean);
}

/* The baseline is all that is known, by now, of the step before. */
static void score(struct memory *memory, const struct step *step)
{
	const struct cover *predicted = find_prediction(memory, step->index);
	struct outcome outcome;
	struct cover cover;

	if (memory->layout.n_regions == 0)
		return;
	if (predicted) {
		outcome = cover_score(predicted, step);
		outcome_add(&memory->predicted, outcome);
		cover_place(&cover, &memory->layout, step->index - step->count, step->count);
		outcome_add(&memory->baseline, cover_score(&cover, step));
	} else {
		cover_place(&cover, &memory->layout, step->index, step->count);
		outcome = cover_score(&cover, step);
	}

	outcome_add(&memory->since_fit, outcome);
	if (outcome.addresses > 0) {
		double misses = 1 - outcome.hits / outcome.addresses;
		double weight = fmin(outcome.addresses, 1 / RECENT_GAIN);

		fade_towards(&memory->recent_misses, misses, RECENT_GAIN, weight);
		fade_towards(&memory->usual_misses, misses, USUAL_GAIN, weight);
	}
}

static void count_coverage(struct memory *memory, const struct step *step)
{
	FOREACH(sample, step->samples, step->n_samples) {
		memory->samples += 1 - COVERAGE_GAIN * memory->samples;
		memory->samples_with_address +=
			(sample->n_accesses > 0) - COVERAGE_GAIN * memory->samples_with_address;
	}
}

/* A loop that replaces another does the same work. Any other starts from nothing but the ids. */
static void change_loop(struct memory *memory, const struct step *step)
{
	struct touch_log *recent = &memory->recent;

	memory->loop = step->loop;
	if (step->index == 0) {
		touch_log_done(recent);
		memory->cadence = (struct cadence){ 0 };
		memory->n_predictions = 0;
		memory->fitted_steps = 0;
		return;
	}

	FOREACH(region, memory->layout.regions, memory->layout.n_regions)
		region_settle(region, recent);
	FOREACH(touch, recent->touches, recent->n_touches)
		touch->placed = false;
	memory->moved = true;
	memory->haste = memory->unfitted + 4 * HASTE_TOUCHES_MIN;
}

/*
 * Fits follow the growth of the evidence, in steps or in touches. That also keeps a motion from
 * being trusted much further ahead than the steps that it rests on.
 */
static bool is_due(const struct memory *memory)
{
	uint64_t steps = memory->recent.steps - memory->fitted_steps;

	if (memory->fitted_steps >= CALM_STEPS_MIN &&
	    memory->since_fit.hits >= CALM_HIT_RATE * memory->since_fit.addresses)
		return steps >= memory->fitted_steps || memory->unfitted >= CALM_TOUCHES;
	return 3 * steps > memory->fitted_steps || memory->unfitted >= TOUCH_LOG_TURNOVER;
}

static void refit_if_due(struct memory *memory)
{
	bool hasty = (memory->moved || memory_surprise(memory) > SURPRISE_REFIT) &&
	             memory->unfitted >= memory->haste;

	if (!(hasty || is_due(memory)) ||
	    layout_fit(&memory->layout, &memory->recent, memory->image, memory->ids) < 0)
		return;

	memory->haste = hasty && memory->unfitted < 2 * memory->haste ? 2 * memory->haste
	                                                              : HASTE_TOUCHES_MIN;
	memory->moved = false;
	memory->fitted_steps = memory->recent.steps;
	memory->unfitted = 0;
	memory->since_fit = (struct outcome){ 0 };
}

void memory_step(struct memory *memory, const struct step *step)
{
	uint64_t skipped = less_by(step->index, memory->recent.index);
	size_t added;

	if (step->loop != memory->loop)
		change_loop(memory, step);
	score(memory, step);
	count_coverage(memory, step);

	/* Iterations that were counted but not given still take their places in the period. */
	cadence_add(&memory->cadence, skipped,
	            (double)less_by(step->end_ns, step->start_ns) / step->count);

	added = touch_log_add(&memory->recent, step);
	if (added == 0)
		return;
	FOREACH(region, memory->layout.regions, memory->layout.n_regions)
		region_follow(region, &memory->recent, added);
	memory->unfitted += added;
	refit_if_due(memory);
}

void memory_predict(struct memory *memory, struct event_prediction *prediction)
{
	struct pending *pending = &memory->pending[memory->n_predictions++ % PENDING_MAX];
	uint64_t count = MAX(prediction->valid_for, 1);
	uint64_t skipped = less_by(prediction->index, memory->recent.index);

	prediction->duration_ns =
		count > 1 ? memory->cadence.level_ns : cadence_predict(&memory->cadence, skipped);
	prediction->coverage =
		memory->samples > 0 ? memory->samples_with_address / memory->samples : 0;
	prediction->regions = memory->regions;
	prediction->n_regions =
		layout_predict(&memory->layout, prediction->index, count, memory->regions);

	pending->index = prediction->index;
	pending->valid_for = count;
	cover_fill(&pending->cover, prediction->regions, prediction->n_regions);
}

bool memory_moves(const struct memory *memory)
{
	FOREACH(region, memory->layout.regions, memory->layout.n_regions)
		if (region->motion.kind != REGION_MOTION_FIXED)
			return true;
	return false;
}

uint64_t memory_steady_for(const struct memory *memory, uint64_t index, uint64_t max)
{
	uint64_t skipped = less_by(index, memory->recent.index), n = 0;

	if (memory_moves(memory))
		return 1;
	while (n < max && memory_surprise(memory) == 0 &&
	       cadence_predict(&memory->cadence, skipped + n) == memory->cadence.level_ns)
		n++;
	return MAX(n, 1);
}

void memory_survey(struct memory *memory, const struct residents *residents,
                   const struct event_sink *sink)
{
	struct survey_input input = { &memory->recent, &memory->layout, residents, memory->image,
		                      memory->cadence.level_ns };
	CLEANUP(freep)
	struct survey *survey = memory->layout.n_regions > 0 ? malloc(sizeof(*survey)) : NULL;

	if (!survey || memory->recent.n_touches == 0 || survey_make(&input, survey) < 0)
		return;

	survey->event.loop = memory->loop;
	event_emit(sink, &(struct event){ .type = EVENT_MEMORY, .memory = survey->event });
}

double memory_surprise(const struct memory *memory)
{
	return fmax(memory->recent_misses - memory->usual_misses - SURPRISE_FLOOR, 0);
}

struct event_score memory_score(const struct memory *memory)
{
	const struct outcome *predicted = &memory->predicted, *baseline = &memory->baseline;

	if (predicted->addresses == 0)
		return (struct event_score){ .hit_rate = NAN, .baseline_hit_rate = NAN };
	return (struct event_score){
		.hit_rate = predicted->hits / predicted->addresses,
		.baseline_hit_rate = baseline->hits / baseline->addresses,
		.predicted_bytes = predicted->bytes / predicted->steps,
		.baseline_bytes = baseline->bytes / baseline->steps,
	};
}
