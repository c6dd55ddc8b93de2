/* SPDX-License-Identifier: MIT */
#include "insight/log.h"
#include "util/clock.h"
#include "util/fd.h"
#include "view/document.h"
#include "view/load.h"
#include "view/screen.h"
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEPS_KEPT 4096
#define REFRESH_MS 500

/* The daemon's jobs stay on the screen for this long after their end. */
#define LINGER_NS (30 * NS_PER_S)

/* Events come from the daemon, or from a log that may still grow. */
struct top {
	struct run run;
	struct client *client;
	struct event_parser parser;
	const char *path;
	struct log_reader reader;
	struct top_screen screen;
};

static int help(void)
{
	puts("Usage: phasectl top [OPTIONS] [PID | LOG]\n\n"
	     "Show the daemon's jobs, one of them, or a log as it grows: the time of the\n"
	     "latest steps, its trend, and the shares of work, of waiting (blocked or\n"
	     "spinning) and of the run queue (waiting for a core).\n\n"
	     "  -1, --once    print once, as it does when the output is no terminal\n"
	     "  -x, --expand  show each job's ranks and phases\n"
	     "  --json        print once, for programs\n"
	     "  -h, --help    print this\n\n"
	     "Keys: up and down select a job, enter opens it, q quits.");
	return EXIT_SUCCESS;
}

static int print_once(const struct cli *cli, const char *argument, bool expand, bool json)
{
	CLEANUP(run_done) struct run run = { .max_steps = STEPS_KEPT };
	CLEANUP(board_done) struct board board = { .bars = text_is_terminal(stdout) };

	if (view_load(cli, argument, &run) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (json) {
		json_t *jobs = json_array();

		FOREACH(job, run.jobs, run.n_jobs)
			document_append(&jobs, board_job_to_json(&run, *job));
		return cli_print_json(json_pack("{so}", "jobs", jobs));
	}

	FOREACH(job, run.jobs, run.n_jobs)
		board_add_job(&board, &run, *job, expand, TEXT_COLUMNS);
	if (board.failed)
		return cli_fail("out of memory");
	puts(board_heading(TEXT_COLUMNS).text);
	FOREACH(line, board.lines, board.n_lines)
		puts(phrase_fit(line->phrase.text, TEXT_COLUMNS).text);
	return EXIT_SUCCESS;
}

static void top_done(struct top *top)
{
	screen_done(&top->screen);
	client_freep(&top->client);
	event_parser_done(&top->parser);
	log_reader_done(&top->reader);
	closep(&top->reader.fd);
	run_done(&top->run);
}

/* Returns 1, 0 when there is nothing more for now, or an error. */
static int next_event(struct top *top, struct event *ret, struct error *error)
{
	int r;

	if (top->reader.fd >= 0) {
		while ((r = log_reader_next(&top->reader, ret, error)) == -EBADMSG)
			top->run.broken_lines++;
		if (r == 0 && top->run.n_jobs == 0 && top->run.broken_lines > 0)
			return error_set(error, -EBADMSG,
			                 "this is no event log; 'phasectl run -o LOG' writes one");
		return r;
	}

	r = top->client ? view_next_event(top->client, 0, &top->parser, ret, error) : -EAGAIN;
	if (r == 0)
		client_free(TAKE_PTR(top->client));
	return r == -EAGAIN ? 0 : r;
}

static int open_log(struct top *top)
{
	int fd = open(top->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return -errno;
	log_reader_done(&top->reader);
	closep(&top->reader.fd);
	run_done(&top->run);
	top->reader = (struct log_reader){ .fd = fd, .follow = true };
	return 0;
}

/* A run that starts puts the earlier log aside, and writes a new one under its name. */
static bool is_replaced(const struct top *top)
{
	struct stat named, held;

	return top->path && stat(top->path, &named) == 0 && fstat(top->reader.fd, &held) == 0 &&
	       (named.st_dev != held.st_dev || named.st_ino != held.st_ino);
}

static int update(struct top *top, struct error *error)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct event event;
	int r;

	if (is_replaced(top) && (r = open_log(top)) < 0)
		return error_set(error, r, "cannot open %s: %m", top->path);

	while ((r = next_event(top, &event, error)) > 0)
		if (run_add(&top->run, &event) < 0)
			return error_set(error, -ENOMEM, "%m");
	if (r < 0)
		return r;

	for (size_t i = top->run.n_jobs; i-- > 0;) {
		struct run_job *job = top->run.jobs[i];

		if (job->end && top->client && now_ns > job->last_ns + LINGER_NS)
			run_remove_job(&top->run, job);
		else if (!job->end)
			run_job_prune(job);
	}
	if (run_settle(&top->run) < 0 || screen_draw(&top->screen, &top->run) < 0)
		return error_set(error, -ENOMEM, "%m");
	return 0;
}

static int follow(const struct cli *cli, const char *argument, bool expand)
{
	CLEANUP(top_done)
	struct top top = { .run.max_steps = STEPS_KEPT, .reader.fd = -1 };
	struct watch_request request = { argument ? view_parse_pid(argument) : 0, .backlog = true,
		                         .follow = true };
	struct pollfd keys = { .fd = STDIN_FILENO, .events = POLLIN };
	struct error error;

	if (argument && request.pid == 0) {
		top.path = argument;
		if (open_log(&top) < 0)
			return cli_fail("cannot open %s: %m", argument);
	} else if (view_watch(cli, &request, &top.client) != EXIT_SUCCESS) {
		return EXIT_FAILURE;
	}
	if (screen_init(&top.screen, expand) < 0)
		return cli_fail("this terminal is unknown: check $TERM, or use --once");

	do {
		if (update(&top, &error) < 0) {
			screen_done(&top.screen);
			return cli_fail("%s", error.message);
		}
		poll(&keys, 1, REFRESH_MS);
	} while (!(keys.revents & (POLLHUP | POLLERR)) && screen_read_keys(&top.screen, &top.run));
	return EXIT_SUCCESS;
}

int command_top(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "once", no_argument, NULL, '1' },
		{ "expand", no_argument, NULL, 'x' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	bool once = !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO), expand = false,
	     json = cli->json;

	for (int c; (c = getopt_long(argc, argv, ":1xh", options, NULL)) != -1;) {
		if (c == 'h')
			return help();
		if (c == '?' || c == ':')
			return cli_bad_option("top", c, argv);
		once |= c == '1';
		expand |= c == 'x';
		json |= c == 'j';
	}
	if (argc - optind > 1)
		return cli_usage("top", "give at most one PID or log");
	return once || json ? print_once(cli, argv[optind], expand, json)
	                    : follow(cli, argv[optind], expand);
}
