/* SPDX-License-Identifier: MIT */
#include "util/clock.h"
#include "view/document.h"
#include "view/feed.h"
#include "view/load.h"
#include "view/screen.h"
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <unistd.h>

#define STEPS_KEPT 4096
#define REFRESH_MS 500

/* The daemon's jobs stay on the screen for this long after their end. */
#define LINGER_NS (30 * NS_PER_S)

struct top {
	struct run run;
	struct event_feed feed;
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
	event_feed_done(&top->feed);
	run_done(&top->run);
}

static int update(struct top *top, struct error *error)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct event event;
	int r;

	while ((r = event_feed_next(&top->feed, &top->run, &event, error)) > 0)
		continue;
	if (r < 0)
		return r;

	for (size_t i = top->run.n_jobs; i-- > 0;) {
		struct run_job *job = top->run.jobs[i];

		if (job->end && top->feed.client && now_ns > job->last_ns + LINGER_NS)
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
	struct top top = { .run.max_steps = STEPS_KEPT };
	struct pollfd keys = { .fd = STDIN_FILENO, .events = POLLIN };
	struct error error;

	if (event_feed_open(&top.feed, cli, argument, true) != EXIT_SUCCESS)
		return EXIT_FAILURE;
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
