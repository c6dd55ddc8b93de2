/* SPDX-License-Identifier: MIT */

/*
 * An offer is for one phase, which hands its results back in each step. Phases that run wholly on
 * the device can leave there the arrays that only they use. That is often most of the gain, and no
 * phase has it alone, so each set of them is priced as well.
 */

#include "insight/offload/plan.h"
#include <math.h>

#define PHASE_SHARE_MIN 0.02

/* Where the log has one rank of several, they are taken to fill the machine. */
static double count_processes(const struct study *study, const struct workload *workload,
                              const struct machine *machine)
{
	const struct run_process *process = study->process;
	double threads = round(workload->cpu_ns / (workload->busy_ns + workload->sync_ns)), n = 0;

	if (study->ranks.n_members <= 1)
		return fmax(fmin((double)process->ranks, floor(machine->cores / threads)), 1);

	FOREACH(member, study->ranks.members, study->ranks.n_members)
		n += member->process->job == process->job ||
		     streq(member->process->job->start->host, process->job->start->host);
	return n;
}

/* The set has a bit for each phase. Returns false if one cannot go, or they do not fit. */
static bool make_resident(struct offload_plan *plan, const struct study *study,
                          const struct accelerator *device, unsigned set)
{
	struct planned_phase *members[PLAN_PHASES_MAX];
	uint64_t ids[PLAN_PHASES_MAX];
	size_t n = 0;

	for (size_t i = 0; i < plan->n_phases; i++) {
		if (!(set >> i & 1))
			continue;
		if (!plan->phases[i].has_verdict)
			return false;
		members[n] = &plan->phases[i];
		ids[n++] = plan->phases[i].phase->phase->id;
	}

	for (size_t i = 0; i < n; i++) {
		struct offer *offer = &members[i]->offer;
		double bytes = plan->processes * traits_resident_transfer(study, ids[i], ids, n);

		*offer = (struct offer){ VERDICT_GPU, .is_resident = true, .share = 1,
			                 .quote = offer->quote };
		offer->quote.transfer_ns = bytes / device->transfer_bytes_per_ns;
		offer->ns = quote_ns(&offer->quote, 1);
	}
	return plan->processes * traits_footprint(study, ids, n) <= device->memory_bytes;
}

/* Of the phases that have a verdict. */
static double offered_ns(const struct offload_plan *plan)
{
	double ns = 0;

	FOREACH(planned, plan->phases, plan->n_phases)
		ns += planned->offer.ns;
	return ns;
}

static void choose_residents(struct offload_plan *plan, const struct study *study,
                             const struct accelerator *device)
{
	const struct offload_plan apart = *plan;
	double least_ns = offered_ns(plan) / VERDICT_TOLERANCE;

	for (unsigned set = 1; set < 1U << apart.n_phases; set++) {
		struct offload_plan trial = apart;

		if (make_resident(&trial, study, device, set) && offered_ns(&trial) < least_ns) {
			least_ns = offered_ns(&trial);
			*plan = trial;
		}
	}
}

int offload_plan_init(struct offload_plan *plan, const struct study *study,
                      const struct advisor *advisor)
{
	struct workload workload;
	double judged_ns = 0;
	int r = workload_measure(study->process, study->loop, &workload);

	if (r < 0)
		return r;

	*plan = (struct offload_plan){
		.step_ns = workload_step_ns(&workload),
		.processes = advisor ? count_processes(study, &workload, advisor->machine) : 1,
	};
	FOREACH(phase, study->phases, MIN(study->n_phases, PLAN_PHASES_MAX)) {
		struct planned_phase *planned = &plan->phases[plan->n_phases];

		if (!(phase->share >= PHASE_SHARE_MIN))
			continue;

		plan->n_phases++;
		planned->phase = phase;
		planned->traits = traits_measure(study, &workload, phase);
		traits_multiply(&planned->traits, plan->processes);
		planned->has_verdict = advisor && !planned->traits.obstacle;
		if (!planned->has_verdict)
			continue;
		planned->offer = advisor_offer(advisor, &planned->traits);
		judged_ns += planned->traits.ns;
	}
	if (advisor && !advisor->device->shares_memory)
		choose_residents(plan, study, advisor->device);
	plan->offloaded_ns = judged_ns > 0 ? plan->step_ns - (judged_ns - offered_ns(plan)) : NAN;
	return 0;
}
