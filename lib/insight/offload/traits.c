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
	traits->counted_share = counted;
	if (counted > 0 && counted >= COVERAGE_MIN * covered) {
		traits->values[TRAIT_INTENSITY] = counts->flops / fmax(counts->bytes, 1);
		traits->values[TRAIT_BRANCHING] = counts->branches / counts->instructions;
	}
	return covered;
}

static bool is_among(uint64_t phase, const uint64_t *phases, size_t n)
{
	FOREACH(other, phases, n)
		if (*other == phase)
			return true;
	return false;
}

static double bytes_used_by(const struct event_region *region, uint64_t phase)
{
	return is_among(phase, region->phases, region->n_phases) &&
	                       region->backing != REGION_BACKING_STACK
	               ? (double)(region->end - region->start)
	               : 0;
}

double traits_footprint(const struct study *study, const uint64_t *phases, size_t n)
{
	double sum = 0;

	FOREACH(kept, study->process->regions, study->process->n_regions) {
		double bytes = 0;

		FOREACH(phase, phases, n)
			bytes = fmax(bytes, bytes_used_by(&kept->about, *phase));
		sum += bytes;
	}
	return sum;
}

/*
 * What is written comes back, and what other phases may write goes there first, unless all its
 * users are resident. The rest stays on the device, but for what is new in a step: the next part of
 * a longer array, and what read() brings, which no sample shows.
 */
double traits_resident_transfer(const struct study *study, uint64_t phase, const uint64_t *resident,
                                size_t n_resident)
{
	double input_bytes = fmax(study->slow.baseline.pace.mean.usage[USAGE_READ_BYTES], 0);
	double moving = 0, staying = 0;

	FOREACH(kept, study->process->regions, study->process->n_regions) {
		const struct event_region *region = &kept->about;
		double bytes = bytes_used_by(region, phase);
		bool is_written = region->access != REGION_ACCESS_READ, is_shared = false;

		FOREACH(user, region->phases, region->n_phases)
			is_shared |= !is_among(*user, resident, n_resident);
		if (is_written && is_shared)
			moving += region->n_phases > 1 ? 2 * bytes : bytes;
		else if (region->motion == REGION_MOTION_SLIDING ||
		         (region->motion == REGION_MOTION_FRESH && !is_written))
			moving += bytes;
		else
			staying += bytes;
	}
	return moving + fmin(input_bytes, staying);
}

static void read_regions(const struct study *study, uint64_t phase, struct traits *traits)
{
	double accesses = 0, scattered = 0;

	FOREACH(kept, study->process->regions, study->process->n_regions) {
		const struct event_region *region = &kept->about;
		double bytes = bytes_used_by(region, phase);

		if (bytes == 0)
			continue;
		traits->footprint_bytes += bytes;
		accesses += fmax(region->share, 0);
		if (region->pattern == REGION_PATTERN_RANDOM)
			scattered += fmax(region->share, 0);
	}
	if (accesses > 0) {
		traits->values[TRAIT_IRREGULAR] = scattered / accesses;
		traits->values[TRAIT_TRANSFER] = traits_resident_transfer(study, phase, NULL, 0);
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

/* That of short steps is extrapolated, and can exceed what the threads can have run. */
static double step_cpu_ns(const struct workload *workload)
{
	return fmin(workload->cpu_ns, workload->threads * workload_step_ns(workload));
}

/*
 * Of all threads, in a step. A job's mean says nothing of a serial phase among parallel ones. The
 * profile's share is also of the start-up, so the loops may know of more.
 */
static double phase_cpu_ns(const struct workload *workload, const struct study_phase *phase,
                           double ns, double covered)
{
	const struct event_phase_profile *profile = phase->phase->profile;
	double share = fmax(profile ? profile->share : phase->share, covered);

	return CLAMP(share * step_cpu_ns(workload), ns, ns * workload->threads);
}

struct traits traits_measure(const struct study *study, const struct workload *workload,
                             const struct study_phase *phase)
{
	const struct event_phase_profile *profile = phase->phase->profile;
	const struct event_work *work = study->loop->work;
	struct event_work_counts counts = { 0 };
	double covered = 0, cpu_ns;
	struct traits traits = {
		.ns = fmin(phase->step_ns, phase->share * workload_step_ns(workload)),
		.vector_share = profile ? fmin(fmax(profile->vector_share, 0), 1) : 0,
		.library_share = library_share(study->loop->calls, phase->phase->id),
		.obstacle = profile ? kind_obstacle(profile->kind) : NULL,
	};

	FOREACH(value, traits.values, TRAITS)
		*value = NAN;
	if (work)
		covered = read_loops(work, phase->phase->id, &traits, &counts);
	cpu_ns = phase_cpu_ns(workload, phase, traits.ns, covered);
	traits.threads = fmax(round(cpu_ns / traits.ns), 1);
	traits.counted_share = fmin(traits.counted_share * step_cpu_ns(workload) / cpu_ns, 1);
	read_regions(study, phase->phase->id, &traits);
	if (traits.footprint_bytes > 0 || traits.streamed_bytes > 0)
		traits.values[TRAIT_BANDWIDTH] =
			fmax(traits.streamed_bytes, traits.footprint_bytes) / traits.ns;

	if (traits.obstacle)
		return traits;
	if (!work)
		traits.obstacle = "its work was not counted; run it longer, or with --budget 5";
	else if (!(covered * step_cpu_ns(workload) >= COVERAGE_MIN * cpu_ns &&
	           traits.launches > 0 && traits.ns > 0))
		traits.obstacle = "most of its time is outside the loops that could be counted";
	else if (isnan(traits.values[TRAIT_TRANSFER]))
		traits.obstacle = "the memory that it uses is not known; run it longer";
	return traits;
}

void traits_multiply(struct traits *traits, double n)
{
	traits->values[TRAIT_TRANSFER] *= n;
	traits->values[TRAIT_BANDWIDTH] *= n;
	traits->threads *= n;
	traits->launches *= n;
	traits->streamed_bytes *= n;
	traits->footprint_bytes *= n;
}
