/* SPDX-License-Identifier: MIT */

/* Prometheus's text format, for node_exporter's textfile collector, which allows no timestamps. */

#include "insight/forecast/eta.h"
#include "insight/pace.h"
#include "util/hash.h"
#include "view/export.h"
#include "view/text.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>

/* The gauges describe this many of the latest steps. */
#define RECENT_STEPS 100

enum metric {
	METRIC_RUNNING,
	METRIC_STEPS,
	METRIC_DONE,
	METRIC_TOTAL,
	METRIC_PROGRESS,
	METRIC_REMAINING,
	METRIC_AT_MOST,
	METRIC_STEP,
	METRIC_STEP_P95,
	METRIC_WORK,
	METRIC_WAIT,
	METRIC_RUNQUEUE,
	METRIC_FAULTS,
	METRIC_STALLED,
	METRIC_SLOWED,
	METRIC_HIT_RATE,
	METRIC_OVERHEAD,
	METRICS,
};

static const struct {
	const char *name;
	const char *help;
} metrics[METRICS] = {
	{ "running", "1 until the process ends or is detached." },
	{ "iterations_total", "Steps of the main loop since the process was attached." },
	{ "iterations_done", "Steps that the program has finished since it began." },
	{ "iterations_planned", "Steps that it will take in all." },
	{ "progress_ratio", "Share of those that it has finished." },
	{ "remaining_seconds", "Forecast of the time that the other steps will take." },
	{ "remaining_is_bound",
	  "1 if it may finish sooner, as when the planned steps are a limit." },
	{ "iteration_duration_seconds", "Median time of the latest steps." },
	{ "iteration_slow_duration_seconds", "95th percentile of the time of the latest steps." },
	{ "work_ratio", "Share of the latest steps that the leading thread worked." },
	{ "wait_ratio", "Share of the latest steps that it was blocked or spinning." },
	{ "runqueue_ratio", "Share of the latest steps that it waited for a core." },
	{ "iteration_page_faults", "Mean page faults in one of the latest steps." },
	{ "stalled", "1 while a step does not end." },
	{ "slowed", "1 while steps are slower than they were." },
	{ "prediction_hit_ratio", "Share of sampled addresses that fell in predicted regions." },
	{ "overhead_ratio", "Cost of watching the job, as a share of its CPU time." },
};

struct series {
	const struct run_process *process;
	double values[METRICS]; /* NaN for none */
};

static void set_progress(const struct eta *eta, double *values)
{
	const struct progress *progress = &eta->progress;

	if (progress_is_known(progress))
		values[METRIC_DONE] = progress->done.value;
	if (!progress->total)
		return;
	values[METRIC_TOTAL] = progress->total;
	values[METRIC_PROGRESS] = fmin(progress->done.value / progress->total, 1);
	values[METRIC_REMAINING] = eta->remaining_ns / 1e9;
	values[METRIC_AT_MOST] = eta->at_most;
}

/* `chosen` is NULL for the loop that the process is in. */
static int measure(const struct run_process *process, const struct run_loop *chosen,
                   struct series *ret)
{
	const struct run_loop *loop = chosen ?: run_process_current_loop(process);
	const struct event_status *status = process->status;
	double *values = ret->values;
	struct split split;
	struct pace pace;
	struct eta eta;

	ret->process = process;
	FOREACH(value, values, METRICS)
		*value = NAN;
	values[METRIC_RUNNING] = !process->ended && !process->job->end;
	values[METRIC_STEPS] = chosen ? chosen->iterations : run_process_iterations(process);
	values[METRIC_STALLED] =
		values[METRIC_RUNNING] && run_process_open_alert(process, EVENT_STALL);
	values[METRIC_SLOWED] =
		values[METRIC_RUNNING] && run_process_open_alert(process, EVENT_SLOWDOWN);
	values[METRIC_HIT_RATE] = status && status->score ? status->score->hit_rate : NAN;
	values[METRIC_OVERHEAD] = process->job->end ? process->job->end->overhead
	                          : status          ? status->overhead
	                                            : NAN;
	if (!loop)
		return 0;

	if (pace_measure(loop, RECENT_STEPS, &pace) < 0 || eta_glance(process, loop, &eta) < 0)
		return -ENOMEM;
	set_progress(&eta, values);
	split = blend_split(&pace.mean);
	values[METRIC_STEP] = pace.median_ns / 1e9;
	values[METRIC_STEP_P95] = pace.high_ns / 1e9;
	values[METRIC_WORK] = split.work;
	values[METRIC_WAIT] = split.wait;
	values[METRIC_RUNQUEUE] = split.runqueue;
	values[METRIC_FAULTS] =
		pace.mean.usage[USAGE_MINOR_FAULTS] + pace.mean.usage[USAGE_MAJOR_FAULTS];
	return 0;
}

static void print_label(const char *name, const char *value)
{
	struct phrase safe = phrase_format("%s", value ?: "");

	printf("%s=\"", name);
	for (const char *at = safe.text; *at; at++) {
		if (*at == '"' || *at == '\\')
			putchar('\\');
		putchar(*at);
	}
	fputs("\",", stdout);
}

static void print_metric(enum metric metric, const struct map *all)
{
	bool described = false;

	MAP_FOREACH(struct series, series, all) {
		const struct run_process *process = series->process;

		if (!isfinite(series->values[metric]))
			continue;
		if (!described)
			printf("# HELP phased_%s %s\n# TYPE phased_%s %s\n", metrics[metric].name,
			       metrics[metric].help, metrics[metric].name,
			       metric == METRIC_STEPS ? "counter" : "gauge");
		described = true;

		printf("phased_%s{", metrics[metric].name);
		print_label("job_id", process->job->id);
		print_label("host", process->job->start->host);
		print_label("program", process->name);
		if (process->job->start->slurm)
			printf("slurm_job=\"%ju\",", (uintmax_t)process->job->start->slurm->job);
		if (process->rank >= 0)
			printf("rank=\"%jd\",", (intmax_t)process->rank);
		printf("pid=\"%ju\"} %.10g\n", (uintmax_t)process->pid, series->values[metric]);
	}
}

/* Each process with a loop, and each job's lead. Of those with the same labels, the last counts. */
static int finish(struct exporter *exporter)
{
	CLEANUP(map_done) struct map all = MAP_OF(struct series);

	FOREACH(job, exporter->run.jobs, exporter->run.n_jobs) {
		const struct run_process *lead = run_job_lead(*job);

		FOREACH(process, (*job)->processes, (*job)->n_processes) {
			const struct run_loop *chosen =
				exporter->loop ? run_process_loop(*process, exporter->loop) : NULL;
			struct series *series;

			if (exporter->loop
			            ? !chosen || chosen->n_steps == 0
			            : *process != lead && !run_process_current_loop(*process))
				continue;
			series = map_ensure(&all,
			                    hash_pair(hash_bytes((*job)->id, strlen((*job)->id)),
			                              (*process)->pid));
			if (!series || measure(*process, chosen, series) < 0)
				return -ENOMEM;
		}
	}

	printf("# HELP phased_jobs Jobs that these metrics cover.\n# TYPE phased_jobs gauge\nphased_jobs %zu\n",
	       exporter->run.n_jobs);
	for (enum metric metric = 0; metric < METRICS; metric++)
		print_metric(metric, &all);
	return 0;
}

const struct export_format export_prometheus = { "prometheus", .finish = finish };
