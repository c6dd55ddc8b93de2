/* SPDX-License-Identifier: MIT */

/*
 * Neighbouring steps are alike, so the steps after the warm-up are cut into a few long batches, and
 * the batch means serve as the observations of Welch's t interval. That covers the noise within a
 * run. Runs also differ from each other, so where a log holds several, each is one observation.
 */

#include "insight/compare.h"
#include "insight/match.h"
#include "stats/stats.h"
#include <errno.h>
#include <math.h>

#define BATCHES 10
#define STEPS_MIN 4

/* A batch's quantities: its step time, its usage, then its time in each group of phases. */
enum {
	AT_STEP,
	AT_USAGE,
	AT_GROUPS = AT_USAGE + USAGE_KINDS,
	QUANTITIES = AT_GROUPS + MATCH_GROUPS_MAX,
};

struct observations {
	struct moments moments[QUANTITIES];
};

static int observe(struct observations *observations, struct match *match,
                   const struct run_process *process, const struct run_step *steps, size_t n)
{
	CLEANUP(freep) struct study_phase *phases = NULL;
	double values[QUANTITIES] = { 0 };
	struct blend blend = { 0 };
	int n_phases =
		study_weigh_phases(process, run_process_main_loop(process), steps, n, &phases);
	bool has_phases = n_phases > 0 && !isnan(phases[0].step_ns);

	if (n_phases < 0)
		return n_phases;

	FOREACH(step, steps, n)
		blend_add(&blend, step);
	blend_finish(&blend);
	values[AT_STEP] = blend.ns;
	memcpy(values + AT_USAGE, blend.usage, sizeof(blend.usage));
	FOREACH(phase, phases, has_phases ? n_phases : 0)
		match_add(match, phase->phase, phase->step_ns, values + AT_GROUPS);

	for (size_t i = 0; i < (has_phases ? QUANTITIES : AT_GROUPS); i++)
		if (!isnan(values[i]))
			moments_add(&observations->moments[i], values[i]);
	return 0;
}

/* The job's process that repeats the run of `model`, or NULL. Other ranks do not count. */
static const struct run_process *find_repeat(const struct run_job *job,
                                             const struct run_process *model)
{
	const struct run_process *lead = job == model->job ? model : run_job_lead(job);

	return lead && run_process_main_loop(lead) && lead->rank == model->rank &&
	                       streq(lead->command, model->command)
	               ? lead
	               : NULL;
}

static int observe_side(struct comparison_side *side, const struct run *run,
                        struct observations *observations, struct match *match)
{
	FOREACH(job, run->jobs, run->n_jobs)
		side->n_runs += find_repeat(*job, side->process) != NULL;

	FOREACH(job, run->jobs, run->n_jobs) {
		const struct run_process *process = find_repeat(*job, side->process);
		struct pace pace;
		size_t batches;

		if (!process)
			continue;
		if (pace_measure(run_process_main_loop(process), 0, &pace) < 0)
			return -ENOMEM;
		if (pace.n_steps < STEPS_MIN && side->n_runs == 1)
			return -ENODATA;

		side->iterations += (uint64_t)pace.mean.iterations;
		side->n_warmup += pace.n_warmup;
		batches = side->n_runs > 1 ? 1 : MIN(BATCHES, pace.n_steps);
		for (size_t i = 0; i < batches; i++) {
			size_t from = i * pace.n_steps / batches,
			       to = (i + 1) * pace.n_steps / batches;

			if (observe(observations, match, process, pace.steps + from, to - from) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

static struct change measure_change(const struct moments *a, const struct moments *b)
{
	double margin = moments_margin(a, b, COMPARE_CONFIDENCE);

	if (a->count == 0 || b->count == 0)
		return (struct change){ NAN, NAN, NAN, NAN };
	return (struct change){ a->mean, b->mean, b->mean - a->mean - margin,
		                b->mean - a->mean + margin };
}

static int compare_phase_changes(const void *left, const void *right)
{
	const struct phase_change *p = left, *q = right;

	return COMPARE(fabs(q->ns.b - q->ns.a), fabs(p->ns.b - p->ns.a))
	               ?: strcmp(p->label, q->label);
}

int comparison_init(struct comparison *comparison, const struct run *run_a,
                    const struct run_process *a, const struct run *run_b,
                    const struct run_process *b, struct error *error)
{
	struct observations of_a = { 0 }, of_b = { 0 };
	CLEANUP(match_done) struct match match = { 0 };
	int r;

	*comparison = (struct comparison){ .a.process = a, .b.process = b };
	r = match_init(&match, a, b) ?: observe_side(&comparison->a, run_a, &of_a, &match)
	            ?: observe_side(&comparison->b, run_b, &of_b, &match);
	if (r == -ENODATA)
		return error_set(
			error, r,
			"the %s run has fewer than %d steps after its warm-up: run it for longer",
			comparison->b.n_runs > 0 ? "second" : "first", STEPS_MIN);
	comparison->phases = calloc(match.n_groups + 1, sizeof(*comparison->phases));
	if (r < 0 || !comparison->phases)
		return error_set(error, -ENOMEM, "%m");

	comparison->step_ns = measure_change(&of_a.moments[AT_STEP], &of_b.moments[AT_STEP]);
	for (size_t i = 0; i < USAGE_KINDS; i++)
		comparison->usage[i] =
			measure_change(&of_a.moments[AT_USAGE + i], &of_b.moments[AT_USAGE + i]);
	for (size_t i = 0; i < match.n_groups; i++) {
		struct change ns =
			measure_change(&of_a.moments[AT_GROUPS + i], &of_b.moments[AT_GROUPS + i]);

		if (!isnan(ns.a))
			comparison->phases[comparison->n_phases++] =
				(struct phase_change){ match.labels[i], ns };
	}
	qsort(comparison->phases, comparison->n_phases, sizeof(struct phase_change),
	      compare_phase_changes);
	return 0;
}

void comparison_done(struct comparison *comparison)
{
	free(TAKE_PTR(comparison->phases));
}
