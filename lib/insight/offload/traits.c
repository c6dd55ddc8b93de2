/* SPDX-License-Identifier: MIT */

/*
 * The outermost counted loops of a phase are taken to be those that one would turn into kernels.
 * Whether their rounds depend on each other cannot be seen from outside.
 */

#include "insight/offload/traits.h"
#include <math.h>

/* Loops speak for a phase, and counts for its loops, if they cover this much of its time. */
#define COVERAGE_MIN 0.5

const char *const trait_names[TRAITS] = {
	[TRAIT_INTENSITY] = "flops_per_byte",
	[TRAIT_WIDTH] = "width",
	[TRAIT_BRANCHING] = "branch_share",
	[TRAIT_IRREGULAR] = "irregular_share",
	[TRAIT_TRANSFER] = "transfer_bytes",
	[TRAIT_BANDWIDTH] = "bytes_per_ns",
	[TRAIT_PRICE] = "price",
};

static bool is_counted(const struct event_work_loop *loop)
{
	return workload_is_counted(loop) && loop->entries > 0;
}

/* Whether a counted loop of its function and phase may lie around it. */
static bool is_enclosed(const struct event_work *work, const struct event_work_loop *loop)
{
	FOREACH(outer, work->loops, work->n_loops)
		if (is_counted(outer) && outer->phase == loop->phase &&
		    streq(outer->function, loop->function) &&
		    (!is_counted(loop) ||
		     (outer->entries < loop->entries && outer->rounds >= loop->entries)))
			return true;
	return false;
}

/* Returns the share of the CPU time that is in counted loops, or within those. */
static double read_loops(const struct event_work *work, uint64_t phase, struct traits *traits,
                         struct event_work_counts *counts)
{
	double covered = 0, counted = 0, rounds = 0;

	FOREACH(loop, work->loops, work->n_loops) {
		bool is_inner = loop->phase == phase && is_enclosed(work, loop);

		if (is_inner)
			covered += fmax(loop->share, 0);
		if (loop->phase != phase || !is_counted(loop))
			continue;
		if (!is_inner) {
			covered += loop->share;
			rounds += loop->rounds;
			traits->launches += loop->entries;
		}
		counted += loop->share;
		workload_add_counts(counts, loop->counts);
	}

	traits->values[TRAIT_WIDTH] = rounds / traits->launches;
	traits->streamed_bytes = counts->streamed_bytes;
	if (counted > 0 && counted >= COVERAGE_MIN * covered) {
		traits->values[TRAIT_INTENSITY] = counts->flops / fmax(counts->bytes, 1);
		traits->values[TRAIT_BRANCHING] = counts->branches / counts->instructions;
	}
	return covered;
}

static bool is_used_by(const struct event_region *region, uint64_t phase)
{
	FOREACH(user, region->phases, region->n_phases)
		if (*user == phase)
			return true;
	return false;
}

/* What is only read stays on the device. What other phases may write must go there and back. */
static void read_regions(const struct run_process *process, uint64_t phase, struct traits *traits)
{
	double accesses = 0, scattered = 0, transfer = 0;

	FOREACH(kept, process->regions, process->n_regions) {
		const struct event_region *region = &kept->about;
		double bytes = (double)(region->end - region->start);

		if (!is_used_by(region, phase) || region->backing == REGION_BACKING_STACK)
			continue;
		traits->footprint_bytes += bytes;
		accesses += fmax(region->share, 0);
		if (region->pattern == REGION_PATTERN_RANDOM)
			scattered += fmax(region->share, 0);
		if (region->access != REGION_ACCESS_READ)
			transfer += region->n_phases > 1 ? 2 * bytes : bytes;
	}
	if (accesses > 0) {
		traits->values[TRAIT_IRREGULAR] = scattered / accesses;
		traits->values[TRAIT_TRANSFER] = transfer;
	}
}

/* A library's function is often a phase of its own, though the loop that calls it is another's. */
static double library_share(const struct event_calls *calls, uint64_t phase)
{
	double own_ns = 0, called_ns = 0;

	FOREACH(call, calls ? calls->calls : NULL, calls ? calls->n_calls : 0) {
		const struct event_call *caller = call;

		while (!caller->own && caller->parent >= 0)
			caller = &calls->calls[caller->parent];
		if (caller->own && !caller->interpreted && caller->phase == phase)
			*(caller == call ? &own_ns : &called_ns) += (double)call->cpu_ns;
	}
	return own_ns > 0 ? called_ns / (own_ns + called_ns) : 0;
}

static const char *kind_obstacle(enum phase_kind kind)
{
	switch (kind) {
	case PHASE_KIND_COMMUNICATION:
		return "it communicates";
	case PHASE_KIND_WAITING:
		return "it waits";
	case PHASE_KIND_KERNEL:
		return "it runs in the operating system";
	default:
		return NULL;
	}
}

struct traits traits_measure(const struct study *study, const struct workload *workload,
                             const struct study_phase *phase)
{
	const struct event_phase_profile *profile = phase->phase->profile;
	const struct event_work *work = study->loop->work;
	struct event_work_counts counts = { 0 };
	double running_ns = workload->busy_ns + workload->sync_ns, covered = 0;
	struct traits traits = {
		.ns = fmin(phase->step_ns, phase->share * workload_step_ns(workload)),
		.threads = fmax(round(workload->cpu_ns / running_ns), 1),
		.vector_share = profile ? fmin(fmax(profile->vector_share, 0), 1) : 0,
		.library_share = library_share(study->loop->calls, phase->phase->id),
		.obstacle = profile ? kind_obstacle(profile->kind) : NULL,
	};

	FOREACH(value, traits.values, TRAITS)
		*value = NAN;
	if (work)
		covered = read_loops(work, phase->phase->id, &traits, &counts);
	read_regions(study->process, phase->phase->id, &traits);
	if (traits.footprint_bytes > 0 || traits.streamed_bytes > 0)
		traits.values[TRAIT_BANDWIDTH] =
			fmax(traits.streamed_bytes, traits.footprint_bytes) / traits.ns;

	if (traits.obstacle)
		return traits;
	if (!work)
		traits.obstacle = "its work was not counted; run it longer, or with --budget 5";
	else if (!(covered >= COVERAGE_MIN * phase->share && traits.launches > 0 && traits.ns > 0))
		traits.obstacle = "most of its time is outside the loops that could be counted";
	else if (isnan(traits.values[TRAIT_TRANSFER]))
		traits.obstacle = "the memory that it uses is not known; run it longer";
	return traits;
}
