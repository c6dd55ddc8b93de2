/* SPDX-License-Identifier: MIT */

/*
 * There are two estimates of a phase's time. Its share of the samples is fair but noisy. Its runs,
 * drawn with the help of the usual shape, are steady but favour the phases of that shape. What is
 * reported is the time of the runs, scaled to agree with the samples in the long term.
 */

#include "analysis/phase/division.h"
#include <math.h>

/* Runs shorter than this share of a step are not worth an event. */
#define RUN_SHARE_MIN 0.02

/* A step that spends more in phases outside the shape does not follow the shape. */
#define OFF_SHAPE_SHARE_MAX 0.15

#define CALIBRATION_GAIN (1.0 / 256)

/* Samples further apart than this many periods had a sleep between them. */
#define SLEEP_PERIODS 1.25
#define SLEEPS_MAX 16

struct portion {
	struct phase *phase;
	double sampled_ns;
	double placed_ns;
	double noise_ns2; /* the variance that sampling adds */
	bool listed;
};

struct sleep {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct division {
	struct division_input in;
	pid_t speaker;
	double duration_ns;
	double spacing_ns;     /* of the speaker's samples */
	double weights_ns;     /* the time that they stand for */
	double edge_noise_ns2; /* of an edge that is placed between two of them */
	bool silent;

	struct portion portions[FOLD_PARTS_MAX + 1]; /* the parts, then `blocked` */
	size_t n_parts;
	struct portion *order[FOLD_PARTS_MAX + 1];
	size_t n_order;
	const struct portion *last;
	struct sleep sleeps[SLEEPS_MAX];
	size_t n_sleeps;
};

pid_t step_speaker(const struct step *step)
{
	bool others = false;

	FOREACH(sample, step->samples, step->n_samples) {
		if (sample->tid == step->leader && !sample->memory_only)
			return step->leader;
		others |= !sample->memory_only && !sample->spinning;
	}
	return others ? 0 : step->leader;
}

static bool speaks(const struct division *division, const struct sample *sample)
{
	return !sample->memory_only &&
	       (division->speaker ? sample->tid == division->speaker : !sample->spinning);
}

static struct portion *portion_of(struct division *division, uint64_t phase)
{
	struct portion *portion = division->portions;

	while (portion->phase->id != phase)
		portion++;
	return portion;
}

static void list(struct division *division, struct portion *portion)
{
	if (!portion->listed)
		division->order[division->n_order++] = portion;
	portion->listed = true;
}

static void share_by_samples(struct division *division)
{
	double total = 0, n = 0;

	FOREACH(sample, division->in.step->samples, division->in.step->n_samples)
		if (speaks(division, sample)) {
			portion_of(division, sample->phase)->sampled_ns +=
				MAX(sample->weight_ns, 1);
			total += MAX(sample->weight_ns, 1);
			n++;
		}
	FOREACH(portion, division->portions, n > 0 ? division->n_parts : 0)
		portion->sampled_ns *= division->duration_ns / total;
	division->weights_ns = total;
	division->spacing_ns = division->duration_ns / fmax(n, 1);
}

static void add_sleep(struct division *division, uint64_t start_ns, uint64_t end_ns,
                      double least_ns)
{
	if (less_by(end_ns, start_ns) > least_ns && division->n_sleeps < SLEEPS_MAX)
		division->sleeps[division->n_sleeps++] = (struct sleep){ start_ns, end_ns };
}

/* Accounting says how long the thread slept, and the holes among its samples say when. */
static void find_sleeps(struct division *division)
{
	const struct step *step = division->in.step;
	double least_ns = RUN_SHARE_MIN * division->duration_ns, holes_ns = 0, trim;
	uint64_t awake_ns = step->start_ns;

	FOREACH(sample, step->samples, step->n_samples)
		if (speaks(division, sample)) {
			least_ns = fmax(least_ns, (SLEEP_PERIODS - 1) * sample->weight_ns);
			add_sleep(division, awake_ns,
			          less_by(sample->time_ns, sample->weight_ns / 2), least_ns);
			awake_ns = MAX(awake_ns, sample->time_ns + sample->weight_ns / 2);
		}
	add_sleep(division, awake_ns, step->end_ns, least_ns);

	FOREACH(sleep, division->sleeps, division->n_sleeps)
		holes_ns += sleep->end_ns - sleep->start_ns;
	trim = fmax(1 - step->usage->blocked_ns / fmax(holes_ns, 1), 0) / 2;
	FOREACH(sleep, division->sleeps, division->n_sleeps) {
		uint64_t trim_ns = trim * (sleep->end_ns - sleep->start_ns);

		sleep->start_ns += trim_ns;
		sleep->end_ns -= trim_ns;
	}
}

static void add_run(struct division *division, struct phase *phase, uint64_t start_ns,
                    uint64_t end_ns)
{
	struct portion *portion = portion_of(division, phase->id);

	if (end_ns <= start_ns)
		return;
	list(division, portion);
	portion->placed_ns += end_ns - start_ns;
	if (portion != division->last)
		portion->noise_ns2 += 2 * division->edge_noise_ns2;
	division->last = portion;
	if (!division->silent)
		runs_add(division->in.runs, phase, start_ns, end_ns,
		         RUN_SHARE_MIN * division->duration_ns);
}

static void add_stretch(void *context, struct phase *phase, uint64_t start_ns, uint64_t end_ns)
{
	struct division *division = context;

	FOREACH(sleep, division->sleeps, division->n_sleeps)
		if (sleep->end_ns > start_ns && sleep->start_ns < end_ns) {
			add_run(division, phase, start_ns, sleep->start_ns);
			add_run(division, division->in.blocked, MAX(start_ns, sleep->start_ns),
			        MIN(end_ns, sleep->end_ns));
			start_ns = sleep->end_ns;
		}
	add_run(division, phase, start_ns, end_ns);
}

static bool follows_shape(const struct division *division)
{
	double off_ns = 0;

	FOREACH(portion, division->portions, division->n_parts)
		if (!shape_holds(division->in.shape, portion->phase))
			off_ns += portion->sampled_ns;
	return division->in.shape->n_runs > 0 &&
	       off_ns <= OFF_SHAPE_SHARE_MAX * division->duration_ns;
}

static void place_runs(struct division *division)
{
	const struct step *step = division->in.step;
	struct timeline timeline = {
		.shape = follows_shape(division) ? division->in.shape : NULL,
		.start_ns = step->start_ns,
		.end_ns = step->end_ns,
		.stretch = add_stretch,
		.context = division,
	};

	if (division->in.blocked)
		find_sleeps(division);
	if (!timeline.shape)
		division->edge_noise_ns2 = division->spacing_ns * division->spacing_ns / 12;
	FOREACH(sample, step->samples, step->n_samples)
		if (speaks(division, sample))
			timeline_sample(&timeline, portion_of(division, sample->phase)->phase,
			                sample->time_ns);
	timeline_finish(&timeline);

	/* With neither samples nor a shape, only the sleep is known. */
	if (division->n_order == 0)
		FOREACH(sleep, division->sleeps, division->n_sleeps)
			add_run(division, division->in.blocked, sleep->start_ns, sleep->end_ns);
}

/* A batch has no order to show, so it is one run of its largest phase. */
static void place_batch(struct division *division)
{
	const struct step *step = division->in.step;
	const struct portion *largest = NULL;

	FOREACH(portion, division->portions, division->n_parts) {
		if (portion->sampled_ns == 0)
			continue;
		list(division, portion);
		portion->placed_ns = portion->sampled_ns;
		portion->noise_ns2 = portion->placed_ns * division->spacing_ns *
		                     (1 - portion->placed_ns / division->duration_ns);
		if (!largest || portion->placed_ns > largest->placed_ns)
			largest = portion;
	}
	if (largest && !division->silent)
		runs_add(division->in.runs, largest->phase, step->start_ns, step->end_ns, 0);
}

/* Scales the parts' times by their long-term corrections, and then so that they take `awake_ns`. */
static void calibrate(struct division *division, double awake_ns)
{
	double placed_ns = 0, sampled_ns = 0, total_ns = 0, scale;

	FOREACH(portion, division->portions, division->n_parts) {
		placed_ns += portion->placed_ns;
		sampled_ns += portion->sampled_ns;
	}

	/* A sample in a short step also stands for its like that had none. Else long ones would
	 * prevail. */
	scale = (division->speaker && division->weights_ns > division->duration_ns
	                 ? division->weights_ns
	                 : placed_ns) /
	        fmax(sampled_ns, 1);
	FOREACH(portion, division->portions, division->n_parts) {
		struct phase_timing *timing = &portion->phase->timing;

		timing->sampled_ns +=
			scale * portion->sampled_ns - CALIBRATION_GAIN * timing->sampled_ns;
		timing->placed_ns += portion->placed_ns - CALIBRATION_GAIN * timing->placed_ns;
		portion->placed_ns *= (timing->sampled_ns + division->duration_ns) /
		                      (timing->placed_ns + division->duration_ns);
		total_ns += portion->placed_ns;
	}
	FOREACH(portion, division->portions, total_ns > 0 ? division->n_parts : 0)
		portion->placed_ns *= awake_ns / total_ns;
}

size_t step_divide(const struct division_input *input, struct event_phase_time ret[PHASES_MAX])
{
	const struct step *step = input->step;
	struct division division = {
		.in = *input,
		.speaker = step_speaker(step),
		.duration_ns = step->end_ns - step->start_ns,
		.silent = runs_crowded(input->runs, step->start_ns),
		.n_parts = input->partition->n_parts,
	};
	struct portion *blocked = &division.portions[division.n_parts];

	for (size_t i = 0; i < division.n_parts; i++)
		division.portions[i].phase = input->partition->parts[i];
	blocked->phase = input->blocked;
	if (division.silent)
		runs_close(input->runs);

	share_by_samples(&division);
	if (step->count > 1)
		place_batch(&division);
	else
		place_runs(&division);
	if (input->blocked) {
		list(&division, blocked);
		blocked->placed_ns = fmin(step->usage->blocked_ns, division.duration_ns);
		blocked->noise_ns2 = 0;
	}
	calibrate(&division, division.duration_ns - blocked->placed_ns);

	for (size_t i = 0; i < division.n_order; i++) {
		const struct portion *portion = division.order[i];

		ret[i] = (struct event_phase_time){ portion->phase->id, portion->placed_ns };
		phase_timing_add(&portion->phase->timing, step, portion->placed_ns,
		                 portion->noise_ns2);
	}
	return division.n_order;
}
