/* SPDX-License-Identifier: MIT */
#include "insight/findings/rules.h"
#include "util/clock.h"

/* Where faults come more rarely than this in the kernel's time, it is busy with something else. */
#define FAULT_NS_MAX 20000
#define SMALL_PAGE (4 * KIB)

/* Several times the reach of a second-level TLB with small pages, which is 4 to 12 MiB. */
#define HUGE_PAGE_BYTES_MIN (32 * MIB)

/* Growth must show from each of so many parts of a span to the next, by this much of its mean. */
#define GROWTH_PARTS 6
#define GROWTH_EVEN 0.3
#define GROWTH_SPAN_MIN_NS (3 * NS_PER_S)
#define GROWTH_SPAN_UNSTEPPED_NS (30 * NS_PER_S) /* loading and compiling grow too, for a while */
#define GROWTH_BYTES_MIN (16.0 * MIB)
#define GROWTH_SHARE_MIN 0.05

static double mapped_file_share(const struct run_process *process)
{
	double share = 0;

	FOREACH(region, process->regions, process->n_regions)
		if (region->about.backing == REGION_BACKING_FILE &&
		    region->about.motion > REGION_MOTION_ROTATING)
			share += region->about.share;
	return share;
}

/* A program that only grows, or walks through a file, faults too, but each page once. */
bool find_allocator(const struct study *study, struct finding *finding)
{
	const struct event_status *status = study->process->status;
	const struct blend *mean = mean_step(study);
	double faults = mean->usage[USAGE_MINOR_FAULTS], kernel_ns = mean->usage[USAGE_SYSTEM_NS];
	double bytes = faults * SMALL_PAGE, limit;

	finding->share = kernel_ns / (kernel_ns + mean->usage[USAGE_USER_NS]);
	if (!(kernel_ns >= KERNEL_SHARE_MIN * mean->ns && faults * FAULT_NS_MAX >= kernel_ns &&
	      faults >= 16) ||
	    (status && bytes * mean->iterations < 2.0 * status->resident_bytes) ||
	    mapped_file_share(study->process) >= SHARE_MIN)
		return false;

	where_of_call(calls_of(study),
	              calls_blame_for(calls_of(study), offsetof(struct event_call, fault_ns), NULL),
	              &finding->where);
	limit = exp2(CLAMP(ceil(log2(2 * bytes)), 30, 40));
	finding->measured = true;
	SET(finding->title, "Memory is freed and faulted back in each step");
	SET(finding->evidence, "%.0f page faults a step (%s), and %s of each step in the kernel.",
	    faults, format_bytes(bytes).text, format_duration(kernel_ns).text);
	SET(finding->setting, "MALLOC_MMAP_THRESHOLD_=%.0f MALLOC_TRIM_THRESHOLD_=%.0f", limit,
	    4 * limit);
	finding->advice = "Set these in the job's environment, so that glibc's malloc keeps freed "
			  "memory. The job may then hold more of it.";
	return true;
}

/* The log does not say which memory has the huge pages, so they are taken to be in these regions.
 */
bool find_huge_pages(const struct study *study, struct finding *finding)
{
	const struct event_status *status = study->process->status;
	const struct event_region *hottest = NULL;
	double bytes = 0, huge_bytes = status ? (double)status->huge_bytes : 0;

	FOREACH(region, study->process->regions, study->process->n_regions) {
		const struct event_region *about = &region->about;

		if (about->pattern > REGION_PATTERN_STREAM &&
		    about->backing < REGION_BACKING_STACK && about->motion != REGION_MOTION_FRESH &&
		    about->end - about->start >= 2 * MIB) {
			bytes += (double)(about->end - about->start);
			finding->share += about->share;
			hottest = hottest && hottest->share > about->share ? hottest : about;
		}
	}
	if (status && huge_bytes > 0)
		bytes = fmin(bytes, fmax((double)status->resident_bytes, huge_bytes));
	finding->share *= 1 - huge_bytes / bytes;
	bytes -= huge_bytes;
	if (bytes < MAX(HUGE_PAGE_BYTES_MIN, huge_bytes) || !(finding->share >= 2 * SHARE_MIN) ||
	    study->process->actions[ACTION_KIND_HUGEPAGES].seen)
		return false;

	if (hottest && hottest->n_phases > 0)
		where_of_call(calls_of(study), calls_of_phase(calls_of(study), *hottest->phases),
		              &finding->where);
	SET(finding->title, "Large regions would suit huge pages");
	SET(finding->evidence,
	    "%s of the sampled addresses are scattered over %s, more than a TLB covers with small pages.",
	    format_percent(finding->share).text, format_bytes(bytes).text);
	SET(finding->setting, "phasectl run --apply hugepages -- COMMAND");
	finding->advice = "That also measures the gain. "
			  "Without phased, set GLIBC_TUNABLES=glibc.malloc.hugetlb=1.";
	return true;
}

/* The least over each part of a span, which temporary arrays do not lift. */
static bool find_floors(const struct run_process *process, uint64_t start_ns, uint64_t end_ns,
                        struct run_footprint floors[static GROWTH_PARTS])
{
	memset(floors, 0, GROWTH_PARTS * sizeof(*floors));
	FOREACH(footprint, process->footprints, process->n_footprints) {
		struct run_footprint *floor;

		if (footprint->time_ns < start_ns || footprint->time_ns >= end_ns)
			continue;
		floor = &floors[(footprint->time_ns - start_ns) /
		                howmany(end_ns - start_ns, GROWTH_PARTS)];
		if (!floor->time_ns ||
		    footprint->size.anonymous_bytes < floor->size.anonymous_bytes)
			*floor = *footprint;
	}
	FOREACH(floor, floors, GROWTH_PARTS)
		if (!floor->time_ns)
			return false;
	return true;
}

/*
 * In bytes a nanosecond, or 0. An array that is filled bit by bit grows too, but its mapping was
 * there from the start, and it ends with that.
 */
static double measure_growth(const struct run_process *process, uint64_t start_ns, uint64_t end_ns)
{
	struct run_footprint floors[GROWTH_PARTS], *last = &floors[GROWTH_PARTS - 1];
	double rise;

	if (end_ns < start_ns + GROWTH_SPAN_MIN_NS ||
	    !find_floors(process, start_ns, end_ns, floors))
		return 0;

	rise = (double)less_by(last->size.anonymous_bytes, floors->size.anonymous_bytes);
	if (rise < fmax(GROWTH_BYTES_MIN,
	                GROWTH_SHARE_MIN * (double)floors->size.anonymous_bytes) ||
	    (double)less_by(last->size.data_bytes, floors->size.data_bytes) < rise / 2)
		return 0;
	FOREACH(floor, floors, GROWTH_PARTS - 1)
		if ((double)less_by(floor[1].size.anonymous_bytes, floor->size.anonymous_bytes) <
		    GROWTH_EVEN * rise / (GROWTH_PARTS - 1))
			return 0;
	return rise / (double)(last->time_ns - floors->time_ns);
}

/* Temporary arrays fault too. So it is the function whose faults come closest to the growth. */
static void where_of_growth(const struct study *study, double bytes, struct where *ret)
{
	const struct event_calls *calls = calls_of(study);
	double faulted = fmax(mean_step(study)->usage[USAGE_MINOR_FAULTS] * SMALL_PAGE, bytes);
	double owned[RUN_CALLS_MAX] = { 0 }, all = 0, least = INFINITY;
	size_t owners[RUN_CALLS_MAX], n = calls ? calls->n_calls : 0, best = 0;

	for (size_t i = 0; i < n; i++) {
		const struct event_call *call = &calls->calls[i];

		owners[i] = call->own || call->parent < 0 ? i : owners[call->parent];
		owned[owners[i]] += (double)call->fault_ns;
		all += (double)call->fault_ns;
	}
	for (size_t i = 0; i < n; i++) {
		double distance = fabs(log(owned[i] / all * faulted / bytes));

		best = distance < least ? i : best;
		least = fmin(distance, least);
	}
	for (size_t i = 0; i < n; i++)
		owned[i] = owners[i] == best ? (double)calls->calls[i].fault_ns : 0;
	where_of_call(calls, calls_blame(calls, owned, NULL), ret);
}

/* `step_ns` is 0 without steps. */
static void describe_limit(const struct study *study, double rate, double step_ns,
                           struct finding *finding)
{
	const struct run_process *process = study->process;
	const struct event_footprint *then = &process->headroom;
	const struct event_footprint *now = &process->footprints[process->n_footprints - 1].size;
	const struct progress *progress = &study->eta.progress;
	double left_ns = (double)less_by(then->anonymous_bytes + then->headroom_bytes,
	                                 now->anonymous_bytes) /
	                 rate;
	size_t used = strlen(finding->evidence);
	char step[96] = "";

	if (!then->limit)
		return;

	if (step_ns > 0) {
		finding->limit_step = (uint64_t)fmin(
			fmax(progress->done.value, (double)study->iterations) + left_ns / step_ns,
			0x1p62);
		SET(step, ", at step %s%s", format_count((double)finding->limit_step).text,
		    progress->total && progress->total < finding->limit_step
		            ? ", which is after its last"
		            : "");
	}
	snprintf(finding->evidence + used, sizeof(finding->evidence) - used,
	         " It would reach %s in %s%s.",
	         then->limit == MEMORY_LIMIT_CGROUP ? "its cgroup's limit"
	                                            : "the end of the machine's memory",
	         format_duration(left_ns).text, step);
}

bool find_memory_growth(const struct study *study, struct finding *finding)
{
	const struct run_process *process = study->process;
	const struct pace *pace = &study->slow.baseline.pace;
	const struct run_step *first = pace->steps,
			      *last = first ? first + pace->n_steps - 1 : NULL;
	uint64_t start_ns = first ? first->start_ns : process->first_ns;
	uint64_t end_ns = first ? last->end_ns : process->last_ns;
	double step_ns = first ? (double)(end_ns - start_ns) /
	                                 (double)MAX(last->index + last->count - first->index, 1)
	                       : 0;
	double rate = measure_growth(process, start_ns, end_ns), now;

	if (first ? pace->n_steps < GROWTH_PARTS : end_ns < start_ns + GROWTH_SPAN_UNSTEPPED_NS)
		return false;
	if (rate == 0) {
		start_ns += (end_ns - start_ns) / 2;
		rate = measure_growth(process, start_ns, end_ns);
	}
	if (rate == 0)
		return false;

	now = (double)process->footprints[process->n_footprints - 1].size.resident_bytes;
	finding->share = fmin(rate * (double)(end_ns - start_ns) / now, 1);
	finding->of_memory = finding->measured = true;
	finding->bytes_per_step = (uint64_t)ceil(rate * step_ns);
	where_of_growth(study, rate * step_ns, &finding->where);
	SET(finding->title, "Memory grows by %s a %s",
	    format_bytes(rate * (first ? step_ns : NS_PER_S)).text, first ? "step" : "second");
	SET(finding->evidence, "It has grown evenly for %s, to %s. %s%.80s.",
	    format_duration((double)(end_ns - start_ns)).text, format_bytes(now).text,
	    finding->where.n ? "The new pages are first touched in "
	                     : "No sample has caught the code that touches the new pages",
	    finding->where.n ? culprit_of(&finding->where) : "");
	describe_limit(study, rate, step_ns, finding);
	SET(finding->setting, "free what a step no longer needs");
	finding->advice =
		"Look for a list, a cache or a log that each step adds to; it may be given freed "
		"memory, while other code touches the new. In PyTorch, keep loss.item(), not the loss.";
	return true;
}
