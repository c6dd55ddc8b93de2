/* SPDX-License-Identifier: MIT */
#include "service/arguments.h"
#include "view/past.h"
#include "view/words.h"
#include <math.h>
#include <pwd.h>
#include <unistd.h>

#define ROW "%-8s %-16s %11s %9s  %-18s %s\n"

static const char help[] =
	"Usage: phasectl history [--json]\n\n"
	"List the jobs that the daemon has stored for you, and the Slurm jobs whose logs are in\n"
	"this folder. Any command that takes a LOG also takes an id from this list, or 'last'.\n\n"
	"Options:\n"
	"  --json  output for programs";

static struct phrase words_end(json_t *job)
{
	struct event_ending ending = { (int64_t)fmin(fmax(past_number(job, "exit_code"), -1), 255),
		                       .signal = (uint64_t)fmin(fmax(past_number(job, "signal"), 0),
		                                                255) };
	const char *reason = past_text(job, "end");

	if (json_is_true(json_object_get(job, "running")))
		return phrase_format("running");
	if (*words_ending(&ending).text)
		return words_ending(&ending);
	return phrase_format("%s", !reason                 ? "not seen"
	                           : streq(reason, "exit") ? "finished"
	                                                   : reason);
}

static struct phrase words_owner(json_t *job)
{
	double uid = past_number(job, "uid");
	const struct passwd *user;

	if (isnan(uid) || uid == geteuid())
		return (struct phrase){ "" };
	user = getpwuid((uid_t)uid);
	return user ? phrase_format("%s: ", user->pw_name) : phrase_format("uid %.0f: ", uid);
}

static void print_job(json_t *job)
{
	double slurm = past_number(job, "slurm_job"),
	       steps = fmax(past_number(job, "done"), past_number(job, "iterations"));
	const char *command = past_text(job, "program") ?: past_text(job, "command");

	printf(ROW,
	       (slurm > 0 ? phrase_format("%.0f", slurm)
	                  : phrase_format("%.8s", past_text(job, "job_id")))
	               .text,
	       format_date(past_number(job, "realtime_ns")).text,
	       format_duration(past_number(job, "elapsed_ns")).text,
	       steps > 0 ? format_count(steps).text : "-", words_end(job).text,
	       phrase_fit(phrase_format("%s%s", words_owner(job).text,
	                                words_command(command ?: "").text)
	                          .text,
	                  TEXT_COLUMNS / 2)
	               .text);
	if (past_text(job, "finding"))
		printf("%9s%s\n", "", phrase_fit(past_text(job, "verdict"), TEXT_COLUMNS).text);
}

int command_history(const struct cli *cli, int argc, char **argv)
{
	struct service_arguments arguments;
	json_auto_t *list = NULL;
	struct error absence;
	json_t *job;
	size_t i;
	int status = service_parse(cli, argc, argv, PID_NONE, help, &arguments);

	if (status != 0 || arguments.helped)
		return status;
	list = past_list(cli, &absence);
	if (!list)
		return cli_fail("out of memory");
	if (json_array_size(list) == 0 && *absence.message)
		return cli_fail("%s", absence.message);
	if (arguments.json)
		return cli_print_json(json_pack("{sO}", "jobs", list));

	if (json_array_size(list) == 0)
		puts("No past jobs. Each that you attach is kept.");
	else
		printf(ROW, "JOB", "STARTED", "TIME", "STEPS", "END", "COMMAND");
	json_array_foreach(list, i, job)
		print_job(job);
	return EXIT_SUCCESS;
}
