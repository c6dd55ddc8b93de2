/* SPDX-License-Identifier: MIT */
#include "insight/forecast/part.h"
#include <errno.h>
#include <math.h>

/* Two phases are the same code if so much of their samples falls into the same functions. */
#define OVERLAP_MIN 0.5

/* A smaller phase has too few samples for a formula of its own. */
#define SHARE_MIN 0.002

const char *const part_class_names[PART_CLASSES] = {
	[PART_COMPUTATION] = "computation",
	[PART_COMMUNICATION] = "communication",
	[PART_WAITING] = "waiting",
};

void parts_init(struct parts *parts)
{
	*parts = (struct parts){
		.n = PART_CLASSES,
		.parts = {
			{ "other computation", PART_COMPUTATION, NULL },
			{ "other communication", PART_COMMUNICATION, NULL },
			{ "other waiting", PART_WAITING, NULL },
		},
	};
}

/* A program that is compiled for each size keeps its names, though not its addresses. */
static bool same_function(const struct event_function *a, const struct event_function *b)
{
	return (a->code && a->code == b->code) || (a->name && streq(a->name, b->name));
}

static double overlap(const struct event_phase_profile *a, const struct event_phase_profile *b)
{
	double shared = 0;

	if (!a || !b)
		return 0;
	FOREACH(ours, a->functions, a->n_functions)
		FOREACH(theirs, b->functions, b->n_functions)
			if (same_function(ours, theirs)) {
				shared += fmin(ours->share, theirs->share);
				break;
			}
	return shared;
}

static enum part_class class_of(const struct run_phase *phase)
{
	enum phase_kind kind = phase->profile ? phase->profile->kind : 0;

	if (kind == PHASE_KIND_COMMUNICATION)
		return PART_COMMUNICATION;
	return kind == PHASE_KIND_WAITING ? PART_WAITING : PART_COMPUTATION;
}

static size_t match(struct parts *parts, const struct run_phase *phase)
{
	enum part_class class = class_of(phase);
	double best_overlap = 0;
	size_t best = 0;

	for (size_t i = PART_CLASSES; i < parts->n; i++) {
		const struct part *part = &parts->parts[i];
		double shared = overlap(part->profile, phase->profile);

		if (streq(part->label, phase->label))
			shared = fmax(shared, OVERLAP_MIN);
		if (part->class == class && shared > best_overlap) {
			best_overlap = shared;
			best = i;
		}
	}
	if (best_overlap >= OVERLAP_MIN)
		return best;
	if (parts->n == PARTS_MAX)
		return class;
	parts->parts[parts->n] = (struct part){ phase->label, class, phase->profile };
	return parts->n++;
}

/* Takes `ns` from the computation, each part in proportion. Returns how much there was to take. */
static double take_from_computation(const struct parts *parts, double ns, double part_ns[PARTS_MAX])
{
	double total_ns = 0;

	for (size_t i = 0; i < parts->n; i++)
		total_ns += parts->parts[i].class == PART_COMPUTATION ? part_ns[i] : 0;
	ns = fmin(ns, total_ns);
	for (size_t i = 0; i < parts->n && ns > 0; i++)
		if (parts->parts[i].class == PART_COMPUTATION)
			part_ns[i] *= 1 - ns / total_ns;
	return ns;
}

int parts_split(struct parts *parts, const struct run_process *process, const struct run_loop *loop,
                const struct pace *pace, double foreign, double ret_ns[PARTS_MAX])
{
	CLEANUP(freep) double *phase_ns = calloc(process->n_phases + 1, sizeof(*phase_ns));
	double step_ns = pace->mean.ns, sum_ns = 0, idle_ns = 0, waiting_ns, foreign_ns;
	struct split split = blend_split(&pace->mean);

	if (!phase_ns)
		return -ENOMEM;

	pace_phase_means(process, loop, pace->steps, pace->n_steps, phase_ns);
	memset(ret_ns, 0, PARTS_MAX * sizeof(*ret_ns));
	for (size_t i = 0; i < process->n_phases; i++) {
		const struct run_phase *phase = &process->phases[i];

		ret_ns[phase_ns[i] < SHARE_MIN * step_ns ? class_of(phase) : match(parts, phase)] +=
			phase_ns[i];
		sum_ns += phase_ns[i];
		idle_ns += class_of(phase) == PART_COMPUTATION ? 0 : phase_ns[i];
	}
	ret_ns[PART_COMPUTATION] += fmax(step_ns - sum_ns, 0);
	for (size_t i = 0; i < parts->n && sum_ns > step_ns; i++)
		ret_ns[i] *= step_ns / sum_ns;

	/* Time off the core leaves no samples, so the phases around it have absorbed it. */
	waiting_ns = (split.wait + split.runqueue) * step_ns - idle_ns;
	if (waiting_ns > 0)
		ret_ns[PART_WAITING] += take_from_computation(parts, waiting_ns, ret_ns);

	foreign_ns = fmin(foreign * step_ns, ret_ns[PART_WAITING]);
	ret_ns[PART_WAITING] -= foreign_ns;
	take_from_computation(parts, foreign * step_ns - foreign_ns, ret_ns);
	return 0;
}
