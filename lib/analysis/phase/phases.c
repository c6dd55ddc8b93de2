/* SPDX-License-Identifier: MIT */

/*
 * Two classifiers share one table of phases and one stream of runs. Steps are folded, which says
 * what code makes up each phase, so a sample's phase follows from its address alone. Samples
 * outside steps use that too while their code is familiar, and go through windows otherwise.
 */

#include "analysis/phase/phases.h"
#include "analysis/phase/division.h"
#include "analysis/phase/windows.h"
#include "util/clock.h"
#include <math.h>

#define FUNCTIONS_SHOWN 5

/* Outside steps, shorter runs are not worth an event. */
#define RUN_MIN_NS (4 * NS_PER_MS)

/* A step that sleeps for less has no `blocked` phase. */
#define BLOCKED_SHARE_MIN 0.05

/* A phase outside the shape is no longer expected after missing from this many steps. */
#define ABSENT_STEPS_MAX 8

/* Gains of fading means, for each sample. */
#define RECENT_GAIN (1.0 / 32)
#define USUAL_GAIN (1.0 / 1024)

/* With this much unknown code, samples outside steps go to windows. A new phase counts as less. */
#define UNFAMILIAR_SHARE 0.5
#define NEW_PHASE_SURPRISE 0.4

struct phases {
	struct phase_table table;
	struct runs runs;
	struct walker walker;
	struct windows windows;

	struct fold fold;
	struct shape shape;
	struct phase *blocked; /* it has time but no samples; NULL until a step sleeps */
	size_t horizon;        /* points since the boundary moved, or a phase was added */
	size_t unshaped;       /* points since the shape was fitted */
	size_t part;           /* of the last sample, and of those whose code is unknown */
	uint64_t profiled_ns;  /* the parts have counted the samples up to here */
	uint64_t iterations;
	uint64_t next_index;
	double unknown; /* the share of samples in code that no part has */
	double usually_unknown;

	struct event_function functions[PHASES_MAX][FUNCTIONS_SHOWN];
};

struct phases *phases_new(struct job_ids *ids, const struct event_sink *sink)
{
	struct phases *phases = calloc(1, sizeof(*phases));

	if (!phases)
		return NULL;
	phases->table.ids = ids;
	phases->runs.sink = *sink;
	phases->runs.table = &phases->table;
	phases->windows.table = &phases->table;
	phases->windows.runs = &phases->runs;
	phases->windows.walker = &phases->walker;
	return phases;
}

void phases_free(struct phases *phases)
{
	free(phases);
}

/* Notes whether a sample's code is known, and returns its part's phase. There must be parts. */
static struct phase *recognise(struct phases *phases, const struct sample *sample)
{
	const struct partition *partition = &phases->fold.partition;
	int part = partition_find(partition, sample->function, fold_ip(sample));

	phases->unknown += RECENT_GAIN * ((part < 0) - phases->unknown);
	phases->usually_unknown += USUAL_GAIN * ((part < 0) - phases->usually_unknown);
	if (part >= 0 || phases->part >= partition->n_parts)
		phases->part = MAX(part, 0);
	return partition->parts[phases->part];
}

static void assign(struct phases *phases, struct sample *sample, struct phase *phase, bool count)
{
	sample->phase = phase->id;
	if (count) {
		profile_add(&phase->profile, &phases->walker, sample);
		phase->samples += !sample->memory_only;
	}
}

/* Reports a sample of a step that is still going on. */
static void window_by_part(struct phases *phases, pid_t leader, struct sample *sample,
                           struct phase *phase)
{
	struct runs *runs = &phases->runs;
	bool leader_idle = less_by(sample->time_ns, runs->end_ns) > 4 * (uint64_t)sample->weight_ns;

	windows_flush(&phases->windows);
	phases->windows.surprise = 0;
	assign(phases, sample, phase, true);
	phases->profiled_ns = sample->time_ns;
	if (sample->memory_only || (sample->tid != leader && !leader_idle))
		return;
	runs_add(runs, phase, less_by(sample->time_ns, 5 * (uint64_t)sample->weight_ns),
	         sample->time_ns, RUN_MIN_NS);
}

void phases_window(struct phases *phases, pid_t leader, struct sample *samples, size_t n_samples)
{
	size_t first = 0;

	for (size_t i = 0; i < n_samples && phases->fold.partition.n_parts > 0; i++) {
		struct phase *phase = recognise(phases, &samples[i]);

		if (phases->unknown < UNFAMILIAR_SHARE) {
			windows_add(&phases->windows, samples + first, i - first);
			window_by_part(phases, leader, &samples[i], phase);
			first = i + 1;
		}
	}
	if (first < n_samples)
		windows_add(&phases->windows, samples + first, n_samples - first);
}

static void learn(struct phases *phases, const struct step *step)
{
	bool moved = step->loop != phases->fold.loop;
	uint64_t founded = phases->table.founded;
	size_t added;

	if (moved && step->index == 0) {
		phases->iterations = 0;
		FOREACH(phase, phases->table.phases, phases->table.n_phases)
			phase->timing = (struct phase_timing){ 0 };
	}
	added = fold_add(&phases->fold, &phases->table, step);
	phases->horizon = (moved ? 0 : phases->horizon) + added;
	if (phases->table.founded > founded) {
		phases->unknown = fmax(phases->unknown, NEW_PHASE_SURPRISE);
		phases->horizon = added;
	}
	phases->unshaped += added;
	if (moved ||
	    (added > 0 && (phases->fold.unfitted == 0 ||
	                   4 * phases->unshaped >= phases->shape.fitted + SHAPE_BINS / 2))) {
		shape_fit(&phases->shape, &phases->fold, phases->horizon);
		phases->unshaped = 0;
	}
}

static struct phase *find_blocked(struct phases *phases, const struct step *step)
{
	if (!step->usage || step_speaker(step) != step->leader ||
	    step->usage->blocked_ns < BLOCKED_SHARE_MIN * (step->end_ns - step->start_ns))
		return NULL;
	if (!phases->blocked) {
		phases->blocked = phase_table_add(&phases->table);
		phases->blocked->pinned = true;
		phases->blocked->label = (struct label){ "blocked" };
		phases->blocked->labelled_samples = 1;
	}
	return phases->blocked;
}

size_t phases_step(struct phases *phases, const struct step *step,
                   struct event_phase_time ret[PHASES_MAX])
{
	struct division_input input = {
		.step = step,
		.partition = &phases->fold.partition,
		.shape = &phases->shape,
		.runs = &phases->runs,
	};
	size_t n;

	windows_yield(&phases->windows, step->start_ns, step->end_ns);
	learn(phases, step);
	phases->next_index = step->index + step->count;
	if (input.partition->n_parts == 0 || step->end_ns <= step->start_ns)
		return 0;

	FOREACH(sample, step->samples, step->n_samples)
		assign(phases, sample, recognise(phases, sample),
		       sample->time_ns > phases->profiled_ns);
	input.blocked = find_blocked(phases, step);
	n = step_divide(&input, ret);
	phases->iterations += n > 0 ? step->count : 0;
	return n;
}

static size_t append_once(uint64_t *ids, size_t n, uint64_t id)
{
	FOREACH(other, ids, n)
		if (*other == id)
			return n;
	ids[n] = id;
	return n + 1;
}

static bool is_expected(const struct phases *phases, const struct phase *phase, uint64_t index)
{
	if (phase->interlude)
		return phase_timing_recurs_at(&phase->timing, index);
	return phases->next_index - phase->timing.last_index <= ABSENT_STEPS_MAX;
}

size_t phases_expect(const struct phases *phases, uint64_t index, uint64_t ret[PHASES_MAX])
{
	const struct partition *partition = &phases->fold.partition;
	size_t n = 0;

	FOREACH(run, phases->shape.runs, phases->shape.n_runs)
		n = append_once(ret, n, run->phase->id);
	FOREACH(part, partition->parts, partition->n_parts)
		if (is_expected(phases, *part, index))
			n = append_once(ret, n, (*part)->id);
	if (phases->blocked && phases->blocked->timing.last_index + 1 == phases->next_index)
		ret[n++] = phases->blocked->id;
	return n;
}

double phases_surprise(const struct phases *phases)
{
	return fmax(phases->windows.surprise, phases->unknown - phases->usually_unknown);
}

void phases_flush(struct phases *phases)
{
	windows_flush(&phases->windows);
	runs_close(&phases->runs);
}

uint64_t phases_count(const struct phases *phases)
{
	return phases->table.founded;
}

static int compare_samples(const void *a, const void *b)
{
	const struct phase *x = *(struct phase *const *)a, *y = *(struct phase *const *)b;

	return COMPARE(y->samples, x->samples) ?: COMPARE(x->id, y->id);
}

size_t phases_profile(struct phases *phases, struct event_phase_profile *ret, size_t max)
{
	struct phase *hottest[PHASES_MAX];
	uint64_t total = 0;
	size_t n = 0;

	FOREACH(phase, phases->table.phases, phases->table.n_phases)
		if (phase->samples > 0) {
			hottest[n++] = phase;
			total += phase->samples;
		}
	qsort(hottest, n, sizeof(*hottest), compare_samples);
	if (phases->blocked && max > 1) {
		n = MIN(n, max - 1);
		hottest[n++] = phases->blocked;
	}

	for (size_t i = 0; i < MIN(n, max); i++) {
		struct phase *phase = hottest[i];
		const struct phase_timing *timing = &phase->timing;

		ret[i] = (struct event_phase_profile){
			.phase = phase->id,
			.label = phase_label(&phases->table, phase),
			.share = (double)phase->samples / MAX(total, 1),
			.samples = phase->samples,
			.iteration_ns =
				timing->total_ns > 0 ? timing->total_ns / phases->iterations : NAN,
			.cv = phase_timing_cv(timing),
			.functions = phases->functions[i],
			.n_functions = profile_functions(&phase->profile, phases->functions[i],
			                                 FUNCTIONS_SHOWN),
		};
		profile_describe(&phase->profile, &ret[i]);
		if (phase == phases->blocked)
			ret[i].kind = PHASE_KIND_WAITING;
	}
	return MIN(n, max);
}
