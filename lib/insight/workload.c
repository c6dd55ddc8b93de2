/* SPDX-License-Identifier: MIT */
#include "insight/workload.h"
#include "stats/stats.h"
#include <math.h>

/* Only a kernel that keeps its operands in registers gets this far. */
#define DENSE_FLOPS_PER_BYTE 1.0

void workload_add_counts(struct event_work_counts *sum, const struct event_work_counts *more)
{
	sum->instructions += more->instructions;
	sum->flops += more->flops;
	sum->bytes += more->bytes;
	sum->streamed_bytes += more->streamed_bytes;
	sum->branches += more->branches;
}

/* A broken log may have counts that are null. */
bool workload_is_counted(const struct event_work_loop *loop)
{
	const struct event_work_counts *counts = loop->counts;

	return counts && loop->rounds > 0 && loop->share >= 0 &&
	       isfinite(counts->instructions + counts->flops + counts->bytes +
	                counts->streamed_bytes);
}

static int compare_shares(const void *a, const void *b)
{
	return COMPARE(((const struct phase_work *)b)->share,
	               ((const struct phase_work *)a)->share);
}

size_t workload_by_phase(const struct event_work *work, struct phase_work *ret, size_t max)
{
	size_t n = 0;

	FOREACH(loop, work ? work->loops : NULL, work ? work->n_loops : 0) {
		size_t i = 0;

		while (i < n && ret[i].phase != loop->phase)
			i++;
		if (!workload_is_counted(loop) || i == max)
			continue;
		if (i == n)
			ret[n++] = (struct phase_work){ loop->phase, .hottest = loop };
		ret[i].share += loop->share;
		workload_add_counts(&ret[i].counts, loop->counts);
	}
	qsort(ret, n, sizeof(*ret), compare_shares);
	return n;
}

static void add_work(const struct event_work *work, struct workload *workload)
{
	FOREACH(loop, work->loops, work->n_loops) {
		if (!workload_is_counted(loop))
			continue;
		workload->counted_share += loop->share;
		workload_add_counts(&workload->counts, loop->counts);
		if (loop->counts->flops > DENSE_FLOPS_PER_BYTE * loop->counts->bytes &&
		    loop->counts->flops > 2 * loop->counts->instructions)
			workload->vector_share += loop->share;
	}
}

static void add_messages(const struct event_messages *messages, struct workload *workload)
{
	workload->sends = workload->sent_bytes = 0;
	workload->collectives = workload->collective_bytes = 0;
	FOREACH(function, messages->functions, messages->n_functions) {
		if (pattern_is_collective(function->pattern)) {
			workload->collectives += function->calls;
			workload->collective_bytes += function->bytes;
		} else if (function->pattern == MESSAGE_PATTERN_SEND ||
		           function->pattern == MESSAGE_PATTERN_OTHER) {
			workload->sends += function->calls;
			workload->sent_bytes += function->bytes;
		}
	}
}

/* A few stray samples can spoil any one of these estimates. No step uses more than is resident. */
static double working_set_bytes(const struct run_process *process)
{
	const struct event_status *status = process->status;
	double resident = status && status->resident_bytes ? (double)status->resident_bytes : NAN;
	double estimates[3] = { status && status->score ? (double)status->score->predicted_bytes
		                                        : 0 };
	size_t n = estimates[0] > 0;

	FOREACH(region, process->regions, process->n_regions)
		estimates[n] += (double)less_by(region->about.end, region->about.start);
	n += estimates[n] > 0;
	FOREACH(range, process->memory ? process->memory->regions : NULL,
	        process->memory ? process->memory->n_regions : 0)
		estimates[n] +=
			range->temperature == TEMPERATURE_HOT ? (double)range->resident_bytes : 0;
	n += estimates[n] > 0;
	return n > 0 ? fmin(stats_median(estimates, n), resident) : resident;
}

static double communication_share(const struct event_status *status)
{
	double share = 0;

	FOREACH(phase, status ? status->profile : NULL, status ? status->n_profile : 0)
		share += phase->kind == PHASE_KIND_COMMUNICATION ? fmax(phase->share, 0) : 0;
	return fmin(share, 1);
}

int workload_measure(const struct run_process *process, const struct run_loop *loop,
                     struct workload *ret)
{
	const double *usage;
	double running_ns, blocked_ns, spin_ns, polling_ns;
	struct pace pace;
	int r = pace_measure(loop, 0, &pace);

	if (r < 0)
		return r;

	usage = pace.mean.usage;
	blocked_ns = fmax(usage[USAGE_BLOCKED_NS], 0);
	spin_ns = fmax(usage[USAGE_SPIN_NS], 0);
	polling_ns = fmin(fmax(usage[USAGE_DEVICE_NS] - blocked_ns, 0), spin_ns);
	blocked_ns += polling_ns;
	running_ns = fmax(pace.mean.ns - fmax(usage[USAGE_RUNQUEUE_NS], 0) - blocked_ns, 1);
	*ret = (struct workload){
		.moving_ns = running_ns * communication_share(process->status),
		.blocked_ns = blocked_ns,
		.threads = (double)MAX(process->status ? process->status->thread_count : 0, 1),
		.cpu_ns = fmax(usage[USAGE_CPU_NS], running_ns),
		.working_set_bytes = working_set_bytes(process),
		.faults = fmax(usage[USAGE_MINOR_FAULTS], 0),
	};
	ret->sync_ns = fmin(spin_ns - polling_ns + ret->moving_ns, running_ns - 1);
	ret->busy_ns = running_ns - ret->sync_ns;
	if (loop->work)
		add_work(loop->work, ret);
	if (process->ranks > 1)
		ret->sends = ret->sent_bytes = ret->collectives = ret->collective_bytes = NAN;
	if (loop->messages && loop->messages->complete)
		add_messages(loop->messages, ret);
	return 0;
}
