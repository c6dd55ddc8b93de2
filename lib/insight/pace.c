/* SPDX-License-Identifier: MIT */
#include "insight/pace.h"
#include "stats/stats.h"
#include <errno.h>
#include <math.h>

/* The distance from a normal distribution's lower quartile to its median, in deviations. */
#define QUARTILE_DEVIATIONS 0.6745

/* A trend is judged on the medians of blocks of steps, as neighbouring steps are not independent.
 */
#define TREND_BLOCKS ((size_t)4)
#define TREND_STEPS_MIN 24
#define TREND_MIN 0.02
#define GROUPED_MIN 1.25 /* iterations an event */

/* The warm-up ends with the first steps that run as the later ones do, and within this share. */
#define WARMUP_SHARE_MAX 0.25
#define WARMUP_BLOCKS 50

void blend_add(struct blend *blend, const struct run_step *step)
{
	double stopped_ns = (double)step->stopped_ns * step->count;

	blend->iterations += step->count;
	blend->ns += fmax((double)(step->end_ns - step->start_ns) - stopped_ns, 1);
	if (!run_step_is_accounted(step))
		return;
	blend->accounted += step->count;
	for (size_t i = 0; i < USAGE_KINDS; i++)
		blend->usage[i] += (double)step->usage[i] * step->count;
	blend->usage[USAGE_BLOCKED_NS] -= stopped_ns;
}

void blend_finish(struct blend *blend)
{
	blend->ns = blend->iterations > 0 ? blend->ns / blend->iterations : NAN;
	for (size_t i = 0; i < USAGE_KINDS; i++)
		blend->usage[i] = blend->accounted > 0 ? blend->usage[i] / blend->accounted : NAN;
}

struct split blend_split(const struct blend *blend)
{
	const double *usage = blend->usage;
	double on_core = usage[USAGE_USER_NS] + usage[USAGE_SYSTEM_NS];
	double total = on_core + usage[USAGE_RUNQUEUE_NS] + usage[USAGE_BLOCKED_NS];
	double spin = MIN(usage[USAGE_SPIN_NS], on_core);

	if (!(total > 0))
		return (struct split){ NAN, NAN, NAN };
	return (struct split){
		.work = (on_core - spin) / total,
		.wait = (usage[USAGE_BLOCKED_NS] + spin) / total,
		.runqueue = usage[USAGE_RUNQUEUE_NS] / total,
	};
}

/* Leaves the durations sorted in `scratch`. */
static double median_of(const struct run_step *steps, size_t n, double *scratch)
{
	for (size_t i = 0; i < n; i++)
		scratch[i] = run_step_ns(&steps[i]);
	return stats_median(scratch, n);
}

static double noise_of(const double *sorted, size_t n)
{
	return (stats_quantile(sorted, n, 0.5) - stats_quantile(sorted, n, 0.25)) /
	       QUARTILE_DEVIATIONS;
}

/* First whole blocks that are slow for the most part, then single steps that stand out. */
static size_t count_warmup(const struct run_step *steps, size_t n, double *scratch)
{
	size_t block = MAX(n / WARMUP_BLOCKS, 3), limit = (size_t)(WARMUP_SHARE_MAX * n),
	       warmup = 0;
	double usual_ns = median_of(steps + limit, n - limit, scratch);
	double slow_ns = usual_ns + MAX(3 * noise_of(scratch, n - limit), 0.05 * usual_ns);

	while (warmup + block <= limit && median_of(steps + warmup, block, scratch) > slow_ns)
		warmup += block;
	while (warmup > 0 && run_step_ns(&steps[warmup - 1]) <= slow_ns)
		warmup--;
	while (warmup < limit && run_step_ns(&steps[warmup]) > slow_ns)
		warmup++;
	return warmup;
}

static size_t find_index(const struct run_step *steps, size_t n, double index)
{
	size_t low = 0, high = n - 1;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((double)steps[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t pace_block(const struct pace *pace, size_t block, size_t n_blocks,
                  const struct run_step **ret)
{
	const struct run_step *steps = pace->steps, *last = steps + pace->n_steps - 1;
	double size = (double)less_by(last->index + last->count, steps->index) / (double)n_blocks;
	double index = (double)steps->index + (double)block * size;
	size_t from = find_index(steps, pace->n_steps, index);
	size_t to = block + 1 == n_blocks ? pace->n_steps
	                                  : find_index(steps, pace->n_steps, index + size);

	*ret = steps + from;
	return MAX(less_by(to, from), 1);
}

/* A group of steps has its share of the slow ones, which the median of single steps leaves out. */
static double block_ns(const struct pace *pace, size_t block, double *scratch)
{
	const struct run_step *steps;
	size_t n = pace_block(pace, block, 3 * TREND_BLOCKS, &steps);
	struct blend blend = { 0 };

	if (pace->steps->count > 1 || pace->mean.iterations < GROUPED_MIN * (double)pace->n_steps)
		return median_of(steps, n, scratch);
	FOREACH(step, steps, n)
		blend_add(&blend, step);
	return blend.ns / blend.iterations;
}

/* Counts only if every block of one end is slower than every block of the other. */
static double measure_trend(const struct pace *pace, double *scratch)
{
	double first[TREND_BLOCKS], last[TREND_BLOCKS], trend;

	if (pace->n_steps < TREND_STEPS_MIN)
		return NAN;

	for (size_t i = 0; i < TREND_BLOCKS; i++) {
		first[i] = block_ns(pace, i, scratch);
		last[i] = block_ns(pace, 3 * TREND_BLOCKS - 1 - i, scratch);
	}
	trend = stats_median(last, TREND_BLOCKS) / stats_median(first, TREND_BLOCKS) - 1;
	if (last[0] <= first[TREND_BLOCKS - 1] && first[0] <= last[TREND_BLOCKS - 1])
		return 0;
	return fabs(trend) < TREND_MIN ? 0 : trend;
}

int pace_measure(const struct run_loop *loop, size_t window, struct pace *ret)
{
	size_t n = window > 0 ? MIN(window, loop->n_steps) : loop->n_steps;
	CLEANUP(freep) double *scratch = calloc(n, sizeof(*scratch));
	struct pace pace = { 0 };

	if (!scratch)
		return -ENOMEM;

	pace.n_warmup = window > 0 ? 0 : count_warmup(loop->steps, n, scratch);
	pace.n_steps = n -= pace.n_warmup;
	pace.steps = loop->steps + loop->n_steps - n;
	pace.median_ns = median_of(pace.steps, n, scratch);
	pace.low_ns = stats_quantile(scratch, n, 0.05);
	pace.high_ns = stats_quantile(scratch, n, 0.95);
	pace.max_ns = stats_quantile(scratch, n, 1);
	pace.noise_ns = noise_of(scratch, n);
	FOREACH(step, pace.steps, n) {
		blend_add(&pace.mean, step);
		pace.exact += step->exact;
	}
	pace.exact /= (double)n;
	blend_finish(&pace.mean);
	pace.trend = measure_trend(&pace, scratch);
	*ret = pace;
	return 0;
}

/*
 * A short step may have had no sample at all. So the phases share out the time of all the steps,
 * in the proportions that the samples give.
 */
void pace_phase_means(const struct run_process *process, const struct run_loop *loop,
                      const struct run_step *steps, size_t n_steps, double *ret_ns)
{
	double iterations = 0, total_ns = 0, known_ns = 0;

	FOREACH(ns, ret_ns, process->n_phases)
		*ns = 0;
	FOREACH(step, steps, n_steps) {
		double ns = (double)(step->end_ns - step->start_ns);

		if (step->stopped_ns > 0) /* its phases include the stop */
			continue;
		iterations += step->count;
		total_ns += ns;
		known_ns += step->n_parts > 0 ? ns : 0;
		FOREACH(part, run_step_parts(loop, step), step->n_parts)
			ret_ns[part->phase] += (double)part->ns * step->count;
	}
	FOREACH(ns, ret_ns, known_ns > 0 ? process->n_phases : 0)
		*ns *= total_ns / known_ns / iterations;
}

double pace_sample_rate_hz(const struct run_process *process)
{
	const struct event_status *status = process->status;

	if (status && status->samples > 0 && status->cpu_ns > 0)
		return 1e9 * (double)status->samples / (double)status->cpu_ns;
	return process->job->rate_hz;
}
