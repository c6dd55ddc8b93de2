/* SPDX-License-Identifier: MIT */
#include "insight/study.h"
#include <errno.h>
#include <math.h>

static int compare_phases(const void *left, const void *right)
{
	const struct study_phase *a = left, *b = right;

	return COMPARE(b->share, a->share) ?: COMPARE(a->phase->id, b->phase->id);
}

/* The part of a process's spinning that is its hardest worker's. Helpers spin when unemployed. */
static double own_spin_share(const struct event_status *status)
{
	const struct event_thread *worker = status->threads;
	double spin_ns = 0;

	FOREACH(thread, status->threads, status->n_threads) {
		spin_ns += (double)thread->spin_ns;
		if (thread->work_ns > worker->work_ns)
			worker = thread;
	}
	return spin_ns > 0 ? (double)worker->spin_ns / spin_ns : 1;
}

/* Samples are of all threads and of the start-up too, so they count only where no step does. */
static double weigh_profile(const struct event_status *status,
                            const struct event_phase_profile *profile)
{
	FOREACH(other, status->profile, status->main_loop ? status->n_profile : 0)
		if (other->iteration_ns > 0)
			return fmax(profile->iteration_ns, 0);
	return fmax(profile->share, 0) *
	       (profile->kind == PHASE_KIND_WAITING ? own_spin_share(status) : 1);
}

const struct event_phase_profile *study_hottest(const struct event_status *status,
                                                double *ret_share)
{
	const struct event_phase_profile *hottest = NULL;
	double most = 0, total = 0;

	FOREACH(profile, status->profile, status->n_profile) {
		double weight = weigh_profile(status, profile);

		total += weight;
		if (weight > most) {
			most = weight;
			hottest = profile;
		}
	}
	*ret_share = most / total;
	return hottest;
}

int study_weigh_phases(const struct run_process *process, const struct run_loop *loop,
                       const struct run_step *steps, size_t n_steps, struct study_phase **ret)
{
	CLEANUP(freep) struct study_phase *phases = calloc(process->n_phases + 1, sizeof(*phases));
	CLEANUP(freep) double *means = calloc(process->n_phases + 1, sizeof(*means));
	bool has_profile = process->status && process->status->n_profile > 0, by_step = false;
	double total = 0;
	int n = 0;

	if (!phases || !means)
		return -ENOMEM;

	pace_phase_means(process, loop, steps, n_steps, means);
	FOREACH(mean, means, process->n_phases)
		by_step |= *mean > 0;
	for (size_t i = 0; i < process->n_phases; i++) {
		const struct run_phase *phase = &process->phases[i];
		double weight = by_step          ? means[i]
		                : !has_profile   ? phase->span_ns
		                : phase->profile ? weigh_profile(process->status, phase->profile)
		                                 : 0;

		if (weight > 0) {
			phases[n++] = (struct study_phase){ phase, by_step ? weight : NAN, weight };
			total += weight;
		}
	}
	FOREACH(phase, phases, n)
		phase->share /= total;
	qsort(phases, n, sizeof(*phases), compare_phases);
	*ret = TAKE_PTR(phases);
	return n;
}

int study_init(struct study *study, const struct run *run, const struct run_process *process,
               const struct run_loop *loop)
{
	const struct pace *pace = &study->slow.baseline.pace;
	int n;

	*study = (struct study){ .run = run, .process = process, .loop = loop };
	if (loop && loop->n_steps > 0) {
		const struct run_step *last = &loop->steps[loop->n_steps - 1];

		study->iterations = MAX(loop->iterations, last->index + last->count);
	}
	if ((study->loop && slow_steps_init(&study->slow, run, process, study->loop) < 0) ||
	    eta_glance(process, loop, &study->eta) < 0 ||
	    balance_of_ranks(run, process, &study->ranks) < 0 ||
	    balance_of_threads(process, &study->threads) < 0)
		return -ENOMEM;

	n = study_weigh_phases(process, study->loop, pace->steps, pace->n_steps, &study->phases);
	if (n < 0)
		return n;
	study->n_phases = n;
	study->n_findings = findings_collect(study, study->findings);
	return 0;
}

void study_done(struct study *study)
{
	slow_steps_done(&study->slow);
	balance_done(&study->ranks);
	balance_done(&study->threads);
	free(TAKE_PTR(study->phases));
}

static bool is_covered(const struct studies *studies, const struct run_process *process)
{
	FOREACH(study, studies->items, studies->n) {
		if (study->process->job == process->job &&
		    run_process_dwarfs(study->process, process))
			return true;
		FOREACH(member, study->ranks.members, study->ranks.n_members)
			if (member->process == process ||
			    (member->process != study->process &&
			     run_process_is_same(member->process, process)))
				return true;
	}
	return false;
}

/* Also counts those that are left. */
static const struct run_process *next_subject(struct studies *studies, const struct run *run)
{
	const struct run_process *best = NULL;

	studies->n_omitted = 0;
	FOREACH(job, run->jobs, run->n_jobs) {
		FOREACH(process, (*job)->processes, (*job)->n_processes) {
			if (!run_process_main_loop(*process) || is_covered(studies, *process))
				continue;
			studies->n_omitted++;
			if (!best || run_process_outweighs(*process, best))
				best = *process;
		}
	}
	return best;
}

int studies_init(struct studies *studies, const struct run *run)
{
	const struct run_process *process = run_lead(run);

	*studies = (struct studies){ .items = calloc(STUDIES_MAX, sizeof(struct study)) };
	if (!studies->items)
		return -ENOMEM;

	for (; process && studies->n < STUDIES_MAX; process = next_subject(studies, run))
		if (study_init(&studies->items[studies->n++], run, process,
		               run_process_main_loop(process)) < 0)
			return -ENOMEM;
	return 0;
}

int studies_init_loop(struct studies *studies, const struct run *run,
                      const struct run_process *process, const struct run_loop *loop)
{
	*studies = (struct studies){ .items = calloc(1, sizeof(struct study)) };
	return studies->items ? study_init(&studies->items[studies->n++], run, process, loop)
	                      : -ENOMEM;
}

void studies_done(struct studies *studies)
{
	FOREACH(study, studies->items, studies->n)
		study_done(study);
	free(studies->items);
	*studies = (struct studies){ 0 };
}
