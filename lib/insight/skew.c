/* SPDX-License-Identifier: MIT */

/*
 * The calendar clocks of hosts differ, sometimes by minutes. But ranks that meet in every step end
 * the step with a given count together, so the difference between those ends is the clocks'. It is
 * believed if it is the same throughout, and is more than ranks are ever apart.
 */

#include "insight/balance.h"
#include "insight/process.h"
#include "stats/stats.h"
#include <math.h>

#define PROBES 16
#define PROBES_MIN 4

/* By the program's count. */
static double done_at(const struct run_loop *loop, const struct run_step *step)
{
	const struct run_step *last = &loop->steps[loop->n_steps - 1];

	return (double)loop->done - (double)(last->index + last->count) +
	       (double)(step->index + step->count);
}

/* When a count was reached, after `origin_ns`; NaN where the log does not tell. */
static double time_of(const struct run_loop *loop, double done, uint64_t origin_ns)
{
	size_t low = 0, high = loop->n_steps - 1;
	const struct run_step *step;
	double beyond;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (done_at(loop, &loop->steps[middle]) < done)
			low = middle + 1;
		else
			high = middle;
	}
	step = &loop->steps[low];
	beyond = done_at(loop, step) - done;
	if (beyond < 0 || beyond > step->count)
		return NAN;
	return (double)(int64_t)(step->end_ns - origin_ns) - beyond * run_step_ns(step);
}

static int64_t measure(const struct run_process *lead, const struct run_process *other)
{
	const struct run_loop *own = run_process_main_loop(other),
			      *loop = run_process_main_loop(lead);
	uint64_t offset_ns = balance_clock_offset(other->job, lead->job);
	double differences[PROBES], skew_ns, step_ns;
	size_t n = 0;

	if (!own || !loop || !own->done || !loop->done || other->rank < 0 ||
	    other->rank == lead->rank || own->about->code != loop->about->code)
		return 0;

	for (size_t i = 0; i < PROBES; i++) {
		const struct run_step *step = &own->steps[i * own->n_steps / PROBES];

		differences[n] = -time_of(loop, done_at(own, step), step->end_ns + offset_ns);
		n += !isnan(differences[n]);
	}
	if (n < PROBES_MIN)
		return 0;

	step_ns = (double)loop->total_ns / (double)loop->iterations;
	skew_ns = stats_median(differences, n);
	if (fabs(skew_ns) < step_ns || fabs(skew_ns) > (double)(INT64_MAX / 2) ||
	    stats_quantile(differences, n, 0.75) - stats_quantile(differences, n, 0.25) > step_ns)
		return 0;
	return (int64_t)skew_ns;
}

void run_measure_skews(struct run *run)
{
	const struct run_process *lead = run->n_jobs > 1 ? run_lead(run) : NULL;

	FOREACH(job, run->jobs, run->n_jobs)
		(*job)->skew_ns = 0;
	FOREACH(job, run->jobs, lead ? run->n_jobs : 0)
		if ((*job)->n_processes > 0 && !streq((*job)->start->host, lead->job->start->host))
			(*job)->skew_ns = measure(lead, run_job_lead(*job));
}
