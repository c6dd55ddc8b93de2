/* SPDX-License-Identifier: MIT */
#include "service/arguments.h"
#include "service/snapshot.h"
#include "view/words.h"
#include <errno.h>
#include <math.h>

#define PHASES_SHOWN 5

static const char help[] =
	"Usage: phasectl status [--json] [PID]\n\n"
	"Show the job that holds a process, or every job that you may see: its sources and cost,\n"
	"and each process's loop, phases and predictions.\n\n"
	"Options:\n"
	"  --json  output for programs";

static void print_item(const char *topic, struct phrase phrase)
{
	print_hanging(phrase_format("  %-12s", topic).text, phrase.text);
}

static struct phrase words_method(const struct run_loop *loop)
{
	struct phrase place = words_place(loop);

	return phrase_format("%s%s%s", loop_method_names[loop->method], *place.text ? " on " : "",
	                     place.text);
}

static void print_loops(const struct study *study)
{
	const struct run_process *process = study->process;
	const struct event_status *status = process->status;
	const char *reason = status ? status->reason : NULL;
	struct phrase state =
		phrase_format("%s%s%s", activity_words(status), reason ? ": " : "", reason ?: "");

	if (study->loop)
		state = phrase_format("%s (%s)", words_steps(study).text,
		                      words_method(study->loop).text);
	print_item("loop", state);
	if (progress_is_known(&study->eta.progress))
		printf("  %-12s%s\n", "progress",
		       words_progress(&study->eta, text_is_terminal(stdout)).text);

	FOREACH(loop, process->loops, process->n_loops)
		if (*loop != study->loop && !(*loop)->lost && (*loop)->period_ns > 0)
			print_item("", phrase_format("and a cycle of %s (%s)",
			                             format_duration((*loop)->period_ns).text,
			                             words_method(*loop).text));
}

static void print_phases(const struct study *study)
{
	FOREACH(weight, study->phases, MIN(study->n_phases, PHASES_SHOWN))
		printf("  %-12s%5s %s\n", weight == study->phases ? "phases" : "",
		       format_percent(weight->share).text,
		       phrase_fit(weight->phase->label, TEXT_COLUMNS - 20).text);
}

static void print_score(const struct event_score *score)
{
	if (score && !isnan(score->hit_rate))
		print_item("prediction",
		           phrase_format("%s of samples in %s (as last step: %s in %s)",
		                         format_percent(score->hit_rate).text,
		                         format_bytes(score->predicted_bytes).text,
		                         format_percent(score->baseline_hit_rate).text,
		                         format_bytes(score->baseline_bytes).text));
}

static void print_process(const struct study *study)
{
	static const enum event_type alerts[] = { EVENT_STALL, EVENT_SLOWDOWN, EVENT_PRESSURE };
	const struct run_process *process = study->process;
	const struct event_status *status = process->status;

	printf("%s\n", words_process(process, TEXT_COLUMNS - 26).text);
	print_loops(study);
	FOREACH(type, alerts, ELEMENTSOF(alerts)) {
		const struct event *alert = run_process_open_alert(process, *type);

		if (alert)
			print_item("alert", words_alert(alert));
	}
	if (!status || status->samples == 0)
		return;

	print_phases(study);
	print_score(status->score);
	print_item("seen",
	           phrase_format("%ju samples in %s of CPU time; %s resident",
	                         (uintmax_t)status->samples, format_duration(status->cpu_ns).text,
	                         format_bytes(status->resident_bytes).text));
}

static int print_job(const struct snapshot *snapshot, const struct run_job *job)
{
	const struct run_process *lead = run_job_current(job);
	const struct event_sources *sources = job->sources;

	printf("Job %s of %s, attached %s ago\n", phrase_fit(job->id, 32).text,
	       snapshot_user(snapshot, job).text,
	       format_duration(job->last_ns - job->first_ns).text);
	if (sources)
		print_item("sources", phrase_format("code from %s, memory from %s, through %s",
		                                    sources->code ?: "?", sources->memory ?: "?",
		                                    sources->transport ?: "?"));
	if (sources && sources->reason)
		print_item("", phrase_format("(%s)", sources->reason));
	if (lead && lead->status)
		print_item("cost",
		           phrase_format("%s so far, %s lately at %.0f Hz; the budget is %s",
		                         format_percent(lead->status->overhead).text,
		                         format_percent(lead->status->recent_overhead).text,
		                         lead->status->rate_hz,
		                         format_percent(job->start->budget).text));
	FOREACH(process, job->processes, job->n_processes) {
		CLEANUP(study_done) struct study study = { 0 };

		if ((*process)->ended)
			continue;
		if (snapshot_study(snapshot, *process, &study) < 0)
			return -ENOMEM;
		print_process(&study);
	}
	return 0;
}

int command_status(const struct cli *cli, int argc, char **argv)
{
	CLEANUP(snapshot_done) struct snapshot snapshot = { 0 };
	struct service_arguments arguments;
	int status;

	status = service_parse(cli, argc, argv, PID_OPTIONAL, help, &arguments);
	if (status != 0 || arguments.helped)
		return status;
	if (snapshot_take(&snapshot, cli, arguments.pid) != 0)
		return EXIT_FAILURE;
	if (arguments.json)
		return snapshot_print_json(&snapshot, true);

	if (snapshot.run.n_jobs == 0)
		puts("The daemon is running and has no jobs. Start one with 'phasectl attach PID'.");
	FOREACH(job, snapshot.run.jobs, snapshot.run.n_jobs) {
		if (job != snapshot.run.jobs)
			putchar('\n');
		if (print_job(&snapshot, *job) < 0)
			return cli_fail("out of memory");
	}
	return EXIT_SUCCESS;
}
