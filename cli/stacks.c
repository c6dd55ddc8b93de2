/* SPDX-License-Identifier: MIT */
#include "kernel/opener.h"
#include "session/session.h"
#include "util/clock.h"
#include "view/document.h"
#include "view/load.h"
#include "view/threads.h"
#include <errno.h>
#include <getopt.h>
#include <poll.h>

/* Reading the symbols of large libraries from a cold disk can take seconds. */
#define PATIENCE_MS 25000

static int help(void)
{
	puts("Usage: phasectl stacks [--json] (PID | LOG...)\n\n"
	     "Show where every thread of a job is, and what it waits for, without stopping any.\n"
	     "Equal stacks are merged, and the odd one out comes first. The process need not be\n"
	     "attached. A log has the stacks of its latest stall; LOG may be - for standard input.\n\n"
	     "  --json      output for programs\n"
	     "  -h, --help  print this");
	return EXIT_SUCCESS;
}

static bool is_answered(const struct run *run)
{
	return run->n_jobs > 0 && (run->jobs[0]->end || threads_are_whole(run->jobs[0]));
}

static int call(struct client *client, const char *method, pid_t pid, struct error *error)
{
	return client_call(client, method, json_pack("{si}", "pid", pid), NULL, error);
}

static int read_answer(const struct cli *cli, struct client *caller, pid_t pid, struct run *run)
{
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	CLEANUP(client_freep) struct client *stream = NULL;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_MS * NS_PER_MS;
	struct error error;
	struct event event;
	int r;

	if (view_watch(cli, &(struct watch_request){ .pid = pid, .follow = true }, &stream) != 0)
		return EXIT_FAILURE;

	r = call(caller, "TakeStacks", pid, &error);
	while (r >= 0 && !is_answered(run)) {
		r = view_next_event(stream, PATIENCE_MS, &parser, &event, &error);
		if (r == 0 || r == -EAGAIN || clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return cli_fail(
				"the daemon has sent no stacks; 'journalctl -u phased' may say why");
		if (r > 0 && run_add(run, &event) < 0)
			return cli_fail("out of memory");
	}
	return r < 0 ? cli_fail("%s", error.message) : EXIT_SUCCESS;
}

static int ask_daemon(const struct cli *cli, struct client *caller, pid_t pid, struct run *run)
{
	struct error error;
	int r = call(caller, "List", pid, &error), status;
	bool borrowed = r == -ENOENT;

	if (borrowed)
		r = client_attach(caller, pid, &(struct job_options){ .no_markers = true }, false,
		                  NULL, &error);
	if (r < 0)
		return cli_fail("%s", error.message);

	status = read_answer(cli, caller, pid, run);
	if (borrowed)
		call(caller, "Detach", pid, NULL);
	return status;
}

static void take(void *run, struct event *event)
{
	run_add(run, event);
}

static int ask_kernel(pid_t pid, struct run *run)
{
	const struct job_options options = { .budget = JOB_BUDGET_DEFAULT, .no_markers = true };
	CLEANUP(opener_freep) struct opener *opener = opener_new(&options);
	CLEANUP(session_freep) struct session *session = NULL;
	struct error error;

	if (!opener)
		return cli_fail("out of memory");
	if (session_new(&(struct session_config){ &options, "stacks", pid, opener_provider(opener),
	                                          .sink = { take, run } },
	                &session, &error) < 0)
		return cli_fail("%s", error.message);

	session_ask_stacks(session);
	while (!is_answered(run) && !session_finished(session)) {
		poll(&(struct pollfd){ .fd = session_fd(session), .events = POLLIN }, 1, -1);
		session_dispatch(session);
	}
	return EXIT_SUCCESS;
}

static int load(const struct cli *cli, const char *argument, struct run *run, bool *ret_live)
{
	CLEANUP(client_freep) struct client *caller = NULL;
	CLEANUP(source_done) struct source source = { 0 };
	int status = source_find(cli, argument, &source);
	pid_t pid = source.pid;

	*ret_live = pid > 0;
	if (status != EXIT_SUCCESS || pid == 0)
		return status ?: view_load(cli, argument, run);
	return client_connect(cli->socket, &caller, NULL) < 0 ? ask_kernel(pid, run)
	                                                      : ask_daemon(cli, caller, pid, run);
}

static int show(const struct run *run, const char *argument, bool live, bool json)
{
	const struct event *latest = NULL;
	double elapsed_ns = 0;

	FOREACH(job, run->jobs, run->n_jobs)
		if (!latest && (*job)->n_stacks > 0 && (*job)->stacks->event.stack.n_threads > 0) {
			latest = &(*job)->stacks->event;
			elapsed_ns = (double)less_by(latest->time_ns, (*job)->first_ns);
		}
	if (!latest && live)
		return cli_fail(
			"no thread of process %s could be read: it has ended, or is not yours",
			argument);
	if (!latest)
		return cli_fail(
			"%s holds no stacks: they are logged when a job stalls. For a running job, give its PID",
			argument);

	if (json)
		return cli_print_json(json_pack("{so so}", "elapsed_ns", document_whole(elapsed_ns),
		                                "stacks", threads_document(run)));
	if (!live)
		printf("%s into the job:\n\n", format_duration(elapsed_ns).text);
	return threads_print(run) < 0 ? cli_fail("out of memory") : EXIT_SUCCESS;
}

int command_stacks(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	CLEANUP(run_done) struct run run = { .max_steps = 16 };
	bool json = cli->json, live = false;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (c == 'h')
			return help();
		if (c != 'j')
			return cli_bad_option("stacks", c, argv);
		json = true;
	}
	if (optind == argc)
		return cli_usage("stacks", "give a PID or a log");

	for (int i = optind; i < argc; i++) {
		if (view_parse_pid(argv[i]) && argc - optind > 1)
			return cli_usage("stacks", "give one PID, or only logs");
		if (load(cli, argv[i], &run, &live) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	}
	return show(&run, argv[optind], live, json);
}
