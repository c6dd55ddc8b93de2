/* SPDX-License-Identifier: MIT */

/* Whether a process does the job's work, or only serves or watches another that does. */

#include "engine/state.h"
#include "util/clock.h"
#include <math.h>

/* With this little of the busiest one's recent CPU time, a process only passes things on. */
#define BYSTANDER_SHARE 0.05
#define RECENT_NS NS_PER_S

/* A parent whose loop its forks serve does at least this share of what one of them does. */
#define SERVED_SHARE_MIN 0.005

/* By when a parent has shown whether it has a loop, in the CPU time of its fork. */
#define FORK_DOUBT_NS (4 * NS_PER_S)

static double recent_cpu_ns(const struct recent *recent, uint64_t now_ns)
{
	return recent->cpu_ns / (1 + (double)less_by(now_ns, recent->time_ns) / RECENT_NS);
}

void analysis_credit(struct analysis *analysis, const struct sample *sample)
{
	analysis->recent = (struct recent){
		recent_cpu_ns(&analysis->recent, sample->time_ns) + sample->weight_ns,
		sample->time_ns,
	};
}

void analysis_raise_busiest(const struct analysis *analysis, uint64_t now_ns,
                            struct busiest *busiest)
{
	double cpu_ns = recent_cpu_ns(&analysis->recent, now_ns);

	busiest->any_ns = fmax(busiest->any_ns, cpu_ns);
	if (detectors_main(analysis->detectors))
		busiest->looping_ns = fmax(busiest->looping_ns, cpu_ns);
}

/* A loader or a pool's worker goes round once for each piece of work that its parent hands out. */
static bool may_serve(const struct analysis *analysis, const struct analysis *parent)
{
	return parent && (double)less_by(parent->n_samples, analysis->parent_samples + 1) >
	                         SERVED_SHARE_MIN * (double)analysis->n_samples;
}

/* Why the process's loops would be no steps, or NULL. A launcher has the rhythm of its ranks. */
static const char *why_no_steps(const struct analysis *analysis, const struct analysis *parent,
                                double cpu_ns, const struct busiest *busiest)
{
	const struct line *line = detectors_main(analysis->detectors);

	if (*analysis->job->options.marker)
		return NULL;
	if (may_serve(analysis, parent) && detectors_main(parent->detectors))
		return "it serves the loop of its parent";
	if (line && line->told.total == 0 && cpu_ns < BYSTANDER_SHARE * busiest->looping_ns)
		return "it only keeps time with a busier process";
	return NULL;
}

static enum standing standing_of(const struct analysis *analysis, const struct analysis *parent)
{
	if (analysis->bystander)
		return STANDING_BYSTANDER;
	return parent && analysis->cpu_ns < FORK_DOUBT_NS && !detectors_exhausted(parent->detectors)
	               ? STANDING_FORK
	               : STANDING_OWN;
}

void analysis_tick_detectors(struct analysis *analysis, const struct analysis *parent,
                             uint64_t now_ns, const struct busiest *busiest,
                             const struct marker_budget *budget)
{
	double cpu_ns = recent_cpu_ns(&analysis->recent, now_ns);
	const char *refusal = why_no_steps(analysis, parent, cpu_ns, busiest);

	analysis->bystander = !detectors_main(analysis->detectors) &&
	                      !*analysis->job->options.marker &&
	                      cpu_ns < BYSTANDER_SHARE * busiest->any_ns;
	if (refusal) {
		detectors_suspend(analysis->detectors, refusal, now_ns);
		stall_loop_void(analysis->stall);
		analysis->reporter.longest = (struct line){ 0 };
	} else {
		detectors_tick(analysis->detectors, now_ns, standing_of(analysis, parent), budget);
	}

	if (analysis->had_loop && !detectors_main(analysis->detectors)) {
		stall_loop_lost(analysis->stall);
		pressure_reset(analysis->course->pressure);
	}
	analysis->had_loop = detectors_main(analysis->detectors);
}
