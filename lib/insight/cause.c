/* SPDX-License-Identifier: MIT */

/*
 * A step's extra time is first divided by the kernel's accounting, which is measured: time without
 * a core, time blocked, time spinning, and time in the kernel that faults or I/O explain. The rest
 * is work, and only the question of which phase did it is left to samples. One step has few, so its
 * own are weighed against those of all steps with about as much extra work.
 */

#include "insight/cause.h"
#include <errno.h>
#include <math.h>

/* A slow step stands out of the noise, and by enough to matter. */
#define SLOW_DEVIATIONS 4
#define SLOW_SHARE_MIN 0.2

/* With exact boundaries no noise comes from measuring, so this much more is slow in any run. */
#define SLOW_SHARE_SURE 0.5

/* Typical steps lie within this share of the median. */
#define TYPICAL_SHARE 0.1

/* Similar steps together count as much as this many of a step's own samples. */
#define POOLED_SAMPLES 3.0

/* A phase is named if it holds this much of the extra work. */
#define PHASE_SHARE_MIN 0.5

/* A phase is extra if a typical step spends less than this share in it. */
#define RARE_SHARE 0.05

/* Upper bounds on kernel time: a fault that clears a small page in a guest, and copying a byte. */
#define FAULT_NS_MAX 10000
#define IO_BYTE_NS_MAX 5

/* Smaller reasons, as a share of the step's extra time, are not worth a line. */
#define REASON_SHARE_MIN 0.1

const char *const cause_names[CAUSE_KINDS] = {
	[CAUSE_UNKNOWN] = "unknown",
	[CAUSE_EXTRA_PHASE] = "extra_phase",
	[CAUSE_MORE_WORK] = "more_work",
	[CAUSE_RUNQUEUE] = "runqueue",
	[CAUSE_THROTTLING] = "throttling",
	[CAUSE_FAULTS] = "faults",
	[CAUSE_IO] = "io",
	[CAUSE_LAGGING] = "lagging",
	[CAUSE_DEVICE] = "device",
	[CAUSE_BLOCKED] = "blocked",
	[CAUSE_STOPPED] = "stopped",
};

static bool is_measured(const struct baseline *baseline, const struct run_step *step)
{
	return run_step_is_accounted(step) && baseline->typical.accounted > 0;
}

static bool is_wait(const struct run_phase *phase)
{
	return phase->profile && phase->profile->kind == PHASE_KIND_WAITING;
}

void baseline_add_phase_work(const struct baseline *baseline, const struct run_step *step,
                             double *sums)
{
	const struct run_part *parts = run_step_parts(baseline->loop, step);
	const struct run_phase *phases = baseline->process->phases;
	bool measured = run_step_is_accounted(step);
	double sampled_ns = 0, work_ns = run_step_ns(step);

	if (measured)
		work_ns = step->usage[USAGE_USER_NS] + step->usage[USAGE_SYSTEM_NS] -
		          step->usage[USAGE_SPIN_NS];
	FOREACH(part, parts, step->n_parts)
		sampled_ns += measured && is_wait(&phases[part->phase]) ? 0 : part->ns;
	FOREACH(part, parts, sampled_ns > 0 ? step->n_parts : 0)
		if (!measured || !is_wait(&phases[part->phase]))
			sums[part->phase] += part->ns * MAX(work_ns, 0) / sampled_ns;
}

static double take(double *from, double wanted)
{
	double taken = MAX(MIN(*from, wanted), 0);

	*from -= taken;
	return taken;
}

/* Fills in the time of every cause, with all work as CAUSE_MORE_WORK. */
static void divide(const struct baseline *baseline, const struct run_step *step,
                   struct reason reasons[CAUSE_KINDS])
{
	double extra[USAGE_KINDS], bytes, kernel_ns, throttled_ns, device_ns;

	for (size_t i = 0; i < CAUSE_KINDS; i++)
		reasons[i] = (struct reason){ .cause = i,
			                      .measured = is_measured(baseline, step),
			                      .samples = NAN };
	if (!is_measured(baseline, step)) {
		reasons[CAUSE_MORE_WORK].ns = run_step_ns(step) - baseline->pace.median_ns;
		return;
	}

	for (size_t i = 0; i < USAGE_KINDS; i++)
		extra[i] = step->usage[i] - baseline->typical.usage[i];
	bytes = MAX(extra[USAGE_READ_BYTES], 0) + MAX(extra[USAGE_WRITE_BYTES], 0);
	reasons[CAUSE_STOPPED].ns = take(&extra[USAGE_BLOCKED_NS], step->stopped_ns);
	throttled_ns = take(&extra[USAGE_RUNQUEUE_NS], extra[USAGE_THROTTLED_NS]);
	throttled_ns += take(&extra[USAGE_BLOCKED_NS], extra[USAGE_THROTTLED_NS] - throttled_ns);
	reasons[CAUSE_THROTTLING].ns = throttled_ns;
	reasons[CAUSE_RUNQUEUE].ns = extra[USAGE_RUNQUEUE_NS];
	reasons[CAUSE_LAGGING].ns = extra[USAGE_SPIN_NS];
	device_ns = take(&extra[USAGE_BLOCKED_NS], extra[USAGE_DEVICE_NS]);
	device_ns += take(&reasons[CAUSE_LAGGING].ns, extra[USAGE_DEVICE_NS] - device_ns);
	reasons[CAUSE_DEVICE].ns = device_ns;

	kernel_ns = extra[USAGE_SYSTEM_NS];
	reasons[CAUSE_FAULTS].amount = extra[USAGE_MINOR_FAULTS] + extra[USAGE_MAJOR_FAULTS];
	reasons[CAUSE_FAULTS].ns = take(&kernel_ns, reasons[CAUSE_FAULTS].amount * FAULT_NS_MAX);
	reasons[CAUSE_IO].amount = bytes;
	reasons[CAUSE_IO].ns = take(&kernel_ns, bytes * IO_BYTE_NS_MAX);
	reasons[CAUSE_MORE_WORK].ns = extra[USAGE_USER_NS] + kernel_ns - extra[USAGE_SPIN_NS];

	if (extra[USAGE_MAJOR_FAULTS] >= 0.5)
		reasons[CAUSE_FAULTS].ns += extra[USAGE_BLOCKED_NS];
	else
		reasons[bytes >= 4 * KIB ? CAUSE_IO : CAUSE_BLOCKED].ns += extra[USAGE_BLOCKED_NS];
}

static size_t octave_of(const struct baseline *baseline, double work_ns)
{
	return (size_t)MIN(log2(MAX(work_ns / baseline->threshold_ns, 1)), BASELINE_OCTAVES - 1);
}

static void learn_typical(struct baseline *baseline)
{
	const struct pace *pace = &baseline->pace;
	double band_ns = TYPICAL_SHARE * pace->median_ns, nearest_ns = INFINITY, sampled = 0;

	/* Of an even number of steps, none need be near the median. */
	FOREACH(step, pace->steps, pace->n_steps)
		nearest_ns = MIN(nearest_ns, fabs(run_step_ns(step) - pace->median_ns));

	FOREACH(step, pace->steps, pace->n_steps) {
		if (fabs(run_step_ns(step) - pace->median_ns) > nearest_ns + band_ns)
			continue;
		blend_add(&baseline->typical, step);
		baseline_add_phase_work(baseline, step, baseline->phase_ns);
		sampled += step->n_parts > 0;
	}
	blend_finish(&baseline->typical);
	FOREACH(ns, baseline->phase_ns, sampled > 0 ? baseline->process->n_phases : 0)
		*ns /= sampled;
}

static void pool_extra_work(struct baseline *baseline)
{
	size_t n_phases = baseline->process->n_phases;
	struct reason reasons[CAUSE_KINDS];

	FOREACH(step, baseline->pace.steps, baseline->pace.n_steps) {
		size_t octave;

		if (run_step_ns(step) < baseline->pace.median_ns + baseline->threshold_ns ||
		    step->n_parts == 0)
			continue;
		divide(baseline, step, reasons);
		if (reasons[CAUSE_MORE_WORK].ns < baseline->threshold_ns)
			continue;

		octave = octave_of(baseline, reasons[CAUSE_MORE_WORK].ns);
		baseline->pooled_work_ns[octave] += reasons[CAUSE_MORE_WORK].ns;
		baseline_add_phase_work(baseline, step, baseline->pooled_ns + octave * n_phases);
		for (size_t i = 0; i < n_phases; i++)
			baseline->pooled_ns[octave * n_phases + i] -= baseline->phase_ns[i];
	}
}

int baseline_init(struct baseline *baseline, const struct run *run,
                  const struct run_process *process, const struct run_loop *loop)
{
	*baseline = (struct baseline){
		.process = process,
		.loop = loop,
		.rate_hz = pace_sample_rate_hz(process),
		.phase_ns = calloc(process->n_phases + 1, (2 + BASELINE_OCTAVES) * sizeof(double)),
	};
	if (!baseline->phase_ns || pace_measure(loop, 0, &baseline->pace) < 0 ||
	    balance_of_ranks(run, process, &baseline->ranks) < 0)
		return -ENOMEM;

	baseline->scratch = baseline->phase_ns + process->n_phases;
	baseline->pooled_ns = baseline->scratch + process->n_phases;
	baseline->threshold_ns = MAX(SLOW_DEVIATIONS * baseline->pace.noise_ns,
	                             SLOW_SHARE_MIN * baseline->pace.median_ns);
	if (baseline->pace.exact > 0.5)
		baseline->threshold_ns =
			MIN(baseline->threshold_ns, SLOW_SHARE_SURE * baseline->pace.median_ns);
	learn_typical(baseline);
	pool_extra_work(baseline);
	return 0;
}

void baseline_done(struct baseline *baseline)
{
	free(TAKE_PTR(baseline->phase_ns));
	balance_done(&baseline->ranks);
}

static double sum_positive(const double *values, size_t n)
{
	double sum = 0;

	FOREACH(value, values, n)
		sum += MAX(*value, 0);
	return sum;
}

/* Leaves in `scratch` each phase's share of a step's extra work. Returns the samples behind them.
 */
static double share_out_work(struct baseline *baseline, const struct run_step *step, double work_ns)
{
	size_t n = baseline->process->n_phases, octave = octave_of(baseline, work_ns);
	const double *pooled = baseline->pooled_ns + octave * n;
	double *shares = baseline->scratch,
	       samples = work_ns * step->count * baseline->rate_hz / 1e9;
	double own_ns, pooled_ns = work_ns >= baseline->threshold_ns ? sum_positive(pooled, n) : 0;
	double weight = isnan(samples) || pooled_ns == 0 ? 1 : samples / (samples + POOLED_SAMPLES);

	for (size_t i = 0; i < n; i++)
		shares[i] = -baseline->phase_ns[i];
	baseline_add_phase_work(baseline, step, shares);
	own_ns = sum_positive(shares, n);
	if (own_ns == 0)
		weight = 0;

	for (size_t i = 0; i < n; i++)
		shares[i] =
			(shares[i] > 0 ? weight * shares[i] / own_ns : 0) +
			(pooled[i] > 0 && pooled_ns > 0 ? (1 - weight) * pooled[i] / pooled_ns : 0);
	return samples;
}

/* Rare phases count together, as one rebuild or checkpoint may run through several. */
static void name_work(struct baseline *baseline, const struct run_step *step, struct reason *work)
{
	const struct run_process *process = baseline->process;
	const double *shares = baseline->scratch;
	size_t top = SIZE_MAX, top_rare = SIZE_MAX;
	double rare_share = 0;

	work->samples = share_out_work(baseline, step, work->ns);
	for (size_t i = 0; i < process->n_phases; i++) {
		if (shares[i] > (top == SIZE_MAX ? 0 : shares[top]))
			top = i;
		if (baseline->phase_ns[i] >= RARE_SHARE * baseline->pace.median_ns ||
		    baseline->phase_ns[i] >= shares[i] * work->ns / 4)
			continue;
		rare_share += shares[i];
		if (top_rare == SIZE_MAX || shares[i] > shares[top_rare])
			top_rare = i;
	}

	if (top == SIZE_MAX) {
		work->cause = work->measured ? CAUSE_MORE_WORK : CAUSE_UNKNOWN;
	} else if (is_wait(&process->phases[top])) {
		work->cause = CAUSE_LAGGING;
	} else if (rare_share >= PHASE_SHARE_MIN &&
	           sum_positive(baseline->phase_ns, process->n_phases) > 0) {
		work->cause = CAUSE_EXTRA_PHASE;
		work->phase = &process->phases[top_rare];
	} else if (shares[top] >= PHASE_SHARE_MIN) {
		work->phase = &process->phases[top];
	}
}

/* Where another rank lagged during the step, time spent blocked was spent waiting for it too. */
static void name_lagging(struct baseline *baseline, const struct run_step *step,
                         struct reason *spinning, struct reason *blocked)
{
	struct balance *ranks = &baseline->ranks;

	balance_narrow(ranks, baseline->process->job, step->start_ns, step->end_ns);
	if (!ranks->lagging || ranks->lagging->process == baseline->process)
		return;
	spinning->lagging = *ranks->lagging;
	spinning->lagging_starved = balance_is_starved(ranks);
	spinning->ns += take(&blocked->ns, INFINITY);
}

static int compare_reasons(const void *a, const void *b)
{
	return COMPARE(((const struct reason *)b)->ns, ((const struct reason *)a)->ns);
}

size_t baseline_compare(struct baseline *baseline, const struct run_step *step,
                        struct reason ret[CAUSE_KINDS])
{
	double least_ns = REASON_SHARE_MIN * (run_step_ns(step) - baseline->pace.median_ns);
	size_t n = 0;

	if (least_ns <= 0)
		return 0;

	divide(baseline, step, ret);
	if (ret[CAUSE_MORE_WORK].ns > least_ns)
		name_work(baseline, step, &ret[CAUSE_MORE_WORK]);
	if (MAX(ret[CAUSE_LAGGING].ns, ret[CAUSE_BLOCKED].ns) > least_ns)
		name_lagging(baseline, step, &ret[CAUSE_LAGGING], &ret[CAUSE_BLOCKED]);

	qsort(ret, CAUSE_KINDS, sizeof(*ret), compare_reasons);
	while (n < CAUSE_KINDS && ret[n].ns > least_ns)
		n++;
	return n;
}
