/* SPDX-License-Identifier: MIT */
#include "service/arguments.h"
#include "service/snapshot.h"
#include <errno.h>
#include <math.h>

#define ROW "%7s %s %-9s %9s %8s %6s %s\n"
#define USER_COLUMNS 8
#define COMMAND_COLUMNS 27

static const char help[] =
	"Usage: phasectl list [--json]\n\n"
	"Show each job that you may see: the steps of its leading process, and what watching\n"
	"costs as a share of its CPU time.\n\n"
	"Options:\n"
	"  --json  output for programs";

static int print_job(const struct snapshot *snapshot, const struct run_job *job)
{
	const struct run_process *lead = run_job_current(job);
	const struct event_status *status = lead ? lead->status : NULL;
	bool stalled = lead && run_process_open_alert(lead, EVENT_STALL);
	CLEANUP(study_done) struct study study = { 0 };

	if (snapshot_study(snapshot, lead, &study) < 0)
		return -ENOMEM;
	printf(ROW, phrase_format("%ju", (uintmax_t)job->pid).text,
	       phrase_pad(snapshot_user(snapshot, job).text, USER_COLUMNS).text,
	       stalled ? "stalled" : activity_words(status),
	       study.loop ? phrase_format("%ju", (uintmax_t)study.iterations).text : "-",
	       format_duration(study.loop ? study.slow.baseline.pace.median_ns : NAN).text,
	       format_percent(status ? status->overhead : NAN).text,
	       phrase_fit(job->command, COMMAND_COLUMNS).text);
	return 0;
}

int command_list(const struct cli *cli, int argc, char **argv)
{
	CLEANUP(snapshot_done) struct snapshot snapshot = { 0 };
	struct service_arguments arguments;
	int status;

	status = service_parse(cli, argc, argv, PID_NONE, help, &arguments);
	if (status != 0 || arguments.helped)
		return status;
	if (snapshot_take(&snapshot, cli, 0) != 0)
		return EXIT_FAILURE;
	if (arguments.json)
		return snapshot_print_json(&snapshot, false);

	if (snapshot.run.n_jobs == 0)
		puts("No jobs. Start one with 'phasectl attach PID'.");
	else
		printf(ROW, "PID", phrase_pad("USER", USER_COLUMNS).text, "STATE", "STEPS", "STEP",
		       "COST", "COMMAND");
	FOREACH(job, snapshot.run.jobs, snapshot.run.n_jobs)
		if (print_job(&snapshot, *job) < 0)
			return cli_fail("out of memory");
	return EXIT_SUCCESS;
}
