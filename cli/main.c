/* SPDX-License-Identifier: MIT */
#include "cli.h"
#include "client/client.h"
#include <getopt.h>
#include <locale.h>
#include <stdio.h>

static const struct command {
	const char *name;
	int (*run)(const struct cli *cli, int argc, char **argv);
	const char *summary;
	const char *heading;
} commands[] = {
	{ "attach", command_attach, "follow a running process and its descendants",
	  "Follow a job" },
	{ "detach", command_detach, "stop following it", NULL },
	{ "run", command_run, "start a command and follow it; needs no daemon", NULL },
	{ "analyze", command_analyze, "turn a recording into an event log", NULL },
	{ "doctor", command_doctor, "say what works on this machine", NULL },
	{ "list", command_list, "one line a job", "See it live" },
	{ "status", command_status, "loop, phases, predictions and cost of a job", NULL },
	{ "watch", command_watch, "live status lines, or with --json every event", NULL },
	{ "top", command_top, "all jobs on one screen", NULL },
	{ "wait", command_wait, "wait for a loop, a number of steps or a hang", NULL },
	{ "history", command_history, "past jobs, with their steps, verdict and end",
	  "Understand it" },
	{ "explain", command_explain, "why a step was slow", NULL },
	{ "report", command_report, "summary and findings, as text or a page", NULL },
	{ "stacks", command_stacks, "where every thread is, and what it waits for", NULL },
	{ "memory", command_memory, "what each phase touches, and what is cold", NULL },
	{ "diff", command_diff, "the change in step time between two runs", NULL },
	{ "export", command_export, "logs as a trace, CSV, folded stacks or metrics", NULL },
	{ "eta", command_eta, "time to finish", "Look ahead" },
	{ "model", command_model, "step time as a formula of the runs' parameters", NULL },
	{ "calibrate", command_calibrate, "measure a machine, to price a model on it", NULL },
	{ "skeleton", command_skeleton, "write a small program that runs as the job's steps do",
	  NULL },
	{ "offload", command_offload, "which phases would gain from a GPU", NULL },
	{ "tune", command_tune, "find the fastest setting from short trials", NULL },
};

static int help(void)
{
	puts("Usage: phasectl [--socket PATH] [--json] COMMAND [ARGUMENTS]\n\n"
	     "Find the phases, iterations and memory use of a running program.");
	FOREACH(command, commands, ELEMENTSOF(commands)) {
		if (command->heading)
			printf("\n%s:\n", command->heading);
		printf("  %-11s%s\n", command->name, command->summary);
	}
	puts("\nOptions:\n"
	     "  --socket PATH  the daemon's socket ($PHASED_SOCKET, " CLIENT_SOCKET_DEFAULT ")\n"
	     "  --json         output for programs\n"
	     "  --version      print the version\n"
	     "  -h, --help     print this, or after a command its own help");
	return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *socket = getenv("PHASED_SOCKET");
	struct cli cli = { .socket = socket && *socket ? socket : CLIENT_SOCKET_DEFAULT };

	for (int c; (c = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
		switch (c) {
		case 's':
			cli.socket = optarg;
			break;
		case 'j':
			cli.json = true;
			break;
		case 'V':
			puts("phasectl " PHASED_VERSION);
			return EXIT_SUCCESS;
		case 'h':
			return help();
		default:
			return cli_bad_option("", c, argv);
		}
	}
	if (optind == argc)
		return cli_usage("", "a command is needed");

	argc -= optind;
	argv += optind;
	optind = 0;
	FOREACH(command, commands, ELEMENTSOF(commands))
		if (streq(command->name, argv[0]))
			return command->run(&cli, argc, argv);
	return cli_usage("", "unknown command '%s'", argv[0]);
}

int main(int argc, char **argv)
{
	int status;

	/* Only the character set follows the user's locale: numbers keep their point. */
	setlocale(LC_CTYPE, "");

	status = dispatch(argc, argv);
	if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS)
		return cli_fail("cannot write the output: %m");
	return status;
}
