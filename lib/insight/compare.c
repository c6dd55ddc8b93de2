/* SPDX-License-Identifier: MIT */

/*
 * Neighbouring steps are alike, so the steps after the warm-up are cut into a few long batches, and
 * the batch means serve as the observations of Welch's t interval. That covers the noise within a
 * run. Runs also differ from each other, so where a log holds several, each is one observation.
 *
 * Single runs say nothing of that, so the machine must be ruled out on other evidence. Time on a
 * run queue and stolen time are measured. A slower core is not, but it slows all code, and a change
 * to the program seldom does. So the phases that changed least bound what the machine has done.
 */

#include "insight/compare.h"
#include "insight/crowd.h"
#include "insight/identity.h"
#include "insight/match.h"
#include "stats/stats.h"
#include <errno.h>
#include <math.h>

#define BATCHES 10
#define STEPS_MIN 4

/* A busy sibling thread, a lower clock or a shared cache slow a core by up to this factor... */
#define CORE_FACTOR_MAX 1.6

/* ...and some code by twice as much as other code. */
#define CORE_SPREAD 2

/* A phase with less of the work is no witness, and among several one differs by chance. */
#define WITNESS_SHARE_MIN 0.05
#define WITNESS_CONFIDENCE 0.99

/* A batch's quantities: its step time and work, its usage, then two for each group of phases. */
enum {
	AT_STEP,
	AT_WORK,
	AT_STOLEN,
	AT_USAGE,
	AT_GROUPS = AT_USAGE + USAGE_KINDS,
	AT_SHARES = AT_GROUPS + MATCH_GROUPS_MAX, /* of the work */
	QUANTITIES = AT_SHARES + MATCH_GROUPS_MAX,
};

struct observations {
	struct moments moments[QUANTITIES];
};

static bool is_work(const struct run_phase *phase)
{
	enum phase_kind kind = phase->profile ? phase->profile->kind : 0;

	return kind != PHASE_KIND_WAITING && kind != PHASE_KIND_COMMUNICATION &&
	       !streq(phase->label, "blocked");
}

static void observe_phases(struct match *match, const struct study_phase *phases, size_t n,
                           double *values)
{
	double work_ns = 0;

	FOREACH(phase, phases, n)
		work_ns += is_work(phase->phase) ? phase->step_ns : 0;
	FOREACH(phase, phases, n) {
		match_add(match, phase->phase, phase->step_ns, values + AT_GROUPS);
		if (is_work(phase->phase))
			match_add(match, phase->phase, phase->step_ns / work_ns,
			          values + AT_SHARES);
	}
}

static int observe(struct observations *observations, struct match *match,
                   const struct run_process *process, const struct run_loop *loop,
                   const struct run_step *steps, size_t n)
{
	CLEANUP(freep) struct study_phase *phases = NULL;
	double values[QUANTITIES] = { 0 }, steal = process->status ? process->status->steal : 0;
	struct blend blend = { 0 };
	int n_phases = study_weigh_phases(process, loop, steps, n, &phases);
	bool has_phases = n_phases > 0 && !isnan(phases[0].step_ns);

	if (n_phases < 0)
		return n_phases;

	FOREACH(step, steps, n)
		blend_add(&blend, step);
	blend_finish(&blend);
	values[AT_STEP] = blend.ns;
	values[AT_WORK] = blend.ns * fmin(blend_split(&blend).work, 1);
	values[AT_STOLEN] = values[AT_WORK] * fmin(fmax(steal, 0), 1);
	values[AT_WORK] -= values[AT_STOLEN];
	memcpy(values + AT_USAGE, blend.usage, sizeof(blend.usage));
	observe_phases(match, phases, has_phases ? n_phases : 0, values);

	for (size_t i = 0; i < (has_phases ? QUANTITIES : AT_GROUPS); i++)
		if (!isnan(values[i]))
			moments_add(&observations->moments[i], values[i]);
	return 0;
}

/* Finds a job's repeat of the side's run. Other ranks do not count. Returns 1, 0 or -ENOMEM. */
static int find_repeat(const struct run_job *job, const struct comparison_side *side,
                       const struct run_process **ret_process, const struct run_loop **ret_loop)
{
	const struct run_process *model = side->process, *lead = run_job_lead(job);
	struct loop_identity identity;

	*ret_process = job == model->job ? model : lead;
	*ret_loop = side->loop;
	if (job == model->job)
		return 1;
	if (!lead || lead->rank != model->rank || !streq(lead->command, model->command))
		return 0;
	if (loop_identify(model, side->loop, &identity) < 0 ||
	    loop_find_same(lead, &identity, ret_loop) < 0)
		return -ENOMEM;
	return *ret_loop != NULL;
}

static int observe_run(struct comparison_side *side, const struct run_process *process,
                       const struct run_loop *loop, struct observations *observations,
                       struct match *match)
{
	struct pace pace;
	size_t batches;

	if (pace_measure(loop, 0, &pace) < 0)
		return -ENOMEM;
	if (pace.n_steps < STEPS_MIN && side->n_runs == 1)
		return -ENODATA;

	side->iterations += (uint64_t)pace.mean.iterations;
	side->n_warmup += pace.n_warmup;
	batches = side->n_runs > 1 ? 1 : MIN(BATCHES, pace.n_steps);
	for (size_t i = 0; i < batches; i++) {
		size_t from = i * pace.n_steps / batches, to = (i + 1) * pace.n_steps / batches;

		if (observe(observations, match, process, loop, pace.steps + from, to - from) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int observe_side(struct comparison_side *side, struct observations *observations,
                        struct match *match)
{
	const struct run_process *process;
	const struct run_loop *loop;
	int r = 0;

	FOREACH(job, side->run->jobs, side->run->n_jobs) {
		r = find_repeat(*job, side, &process, &loop);
		if (r < 0)
			return r;
		side->n_runs += r;
	}
	FOREACH(job, side->run->jobs, side->run->n_jobs) {
		r = find_repeat(*job, side, &process, &loop);
		if (r > 0)
			r = observe_run(side, process, loop, observations, match);
		if (r < 0)
			return r;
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

/*
 * How the share of the work changed for the phases that lost some, as a factor. It is 1 unless a
 * share has clearly changed, for all phases then scale alike.
 */
static double steadiest_share_factor(const struct moments *fast, const struct moments *slow,
                                     size_t n_groups)
{
	double before = 0, after = 0;
	bool unlike = false;

	for (size_t i = AT_SHARES; i < AT_SHARES + n_groups; i++) {
		double change = slow[i].mean - fast[i].mean;

		if (fmax(fast[i].mean, slow[i].mean) >= WITNESS_SHARE_MIN)
			unlike |=
				fabs(change) >
				fmax(moments_margin(&fast[i], &slow[i], WITNESS_CONFIDENCE), 1e-3);
		if (change < 0 && slow[i].mean > 0 && fast[i].mean >= WITNESS_SHARE_MIN) {
			before += fast[i].mean;
			after += slow[i].mean;
		}
	}
	return unlike && before > 0 && fast[AT_SHARES].count > 0 && slow[AT_SHARES].count > 0
	               ? after / before
	               : 1;
}

static double growth(const struct moments *fast, const struct moments *slow, size_t at)
{
	return fast[at].count > 0 && slow[at].count > 0 ? fmax(slow[at].mean - fast[at].mean, 0)
	                                                : 0;
}

static void weigh_machine(struct comparison *comparison, const struct observations *a,
                          const struct observations *b, size_t n_groups)
{
	bool b_is_slower = comparison->step_ns.b >= comparison->step_ns.a;
	const struct moments *fast = (b_is_slower ? a : b)->moments,
			     *slow = (b_is_slower ? b : a)->moments;
	struct crowd crowd = crowd_of((b_is_slower ? comparison->b : comparison->a).process);
	double factor = slow[AT_WORK].mean / fast[AT_WORK].mean *
	                steadiest_share_factor(fast, slow, n_groups);
	double *ns = comparison->machine_ns;

	/* A job with too many threads delays itself. In a team, each also waits for the others. */
	if (!crowd_is_too_large(crowd))
		ns[MACHINE_RUNQUEUE] = growth(fast, slow, AT_USAGE + USAGE_RUNQUEUE_NS) *
		                       CLAMP(crowd.threads, 1, 2);
	ns[MACHINE_STEAL] = growth(fast, slow, AT_STOLEN);
	if (comparison->a.n_runs == 1 || comparison->b.n_runs == 1)
		ns[MACHINE_CORE] =
			fast[AT_STEP].mean *
			(fmin(exp(CORE_SPREAD * fabs(log(factor))), CORE_FACTOR_MAX) - 1);
}

static enum comparison_verdict judge(const struct comparison *comparison)
{
	const struct change *step = &comparison->step_ns;
	double machine_ns = 0;

	FOREACH(ns, comparison->machine_ns, MACHINE_KINDS)
		machine_ns += *ns;
	if (step->low > machine_ns)
		return COMPARISON_SLOWER;
	if (step->high < -machine_ns)
		return COMPARISON_FASTER;
	return step->low > 0 || step->high < 0 ? COMPARISON_UNDECIDED : COMPARISON_SAME;
}

static int compare_phase_changes(const void *left, const void *right)
{
	const struct phase_change *p = left, *q = right;

	return COMPARE(fabs(q->ns.b - q->ns.a), fabs(p->ns.b - p->ns.a))
	               ?: strcmp(p->label, q->label);
}

int comparison_init(struct comparison *comparison, struct comparison_side a,
                    struct comparison_side b, struct error *error)
{
	struct observations of_a = { 0 }, of_b = { 0 };
	CLEANUP(match_done) struct match match = { 0 };
	int r;

	*comparison = (struct comparison){ .a = a, .b = b };
	r = match_init(&match, a.process, a.loop, b.process, b.loop);
	r = r ?: observe_side(&comparison->a, &of_a, &match);
	r = r ?: observe_side(&comparison->b, &of_b, &match);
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
	weigh_machine(comparison, &of_a, &of_b, match.n_groups);
	comparison->verdict = judge(comparison);
	return 0;
}

void comparison_done(struct comparison *comparison)
{
	free(TAKE_PTR(comparison->phases));
}
