/* SPDX-License-Identifier: MIT */
#include "util/clock.h"
#include "util/parse.h"
#include "view/document.h"
#include "view/feed.h"
#include "view/load.h"
#include "view/threads.h"
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <poll.h>

/* No condition needs old steps. */
#define STEPS_KEPT 16
#define POLL_MS 200
#define ASK_EVERY_NS (500 * NS_PER_MS)

struct condition {
	int kind; /* the letter of its option */
	uint64_t iterations;
	double span_ns; /* negative unless given */
	double timeout_ns;
	bool json;
};

struct waiter {
	const struct cli *cli;
	const struct condition *condition;
	pid_t pid; /* 0 for a log */
	struct event_feed feed;
	struct run run;
	uint64_t
		heard_ns; /* of the job's latest look, by our clock; 0 if that was before we came */
	uint64_t asked_ns;
	bool warned;
};

static void waiter_done(struct waiter *waiter)
{
	event_feed_done(&waiter->feed);
	run_done(&waiter->run);
}

static int help(void)
{
	puts("Usage: phasectl wait [OPTIONS] (--stalled | --iterations N | --loop) (PID | LOG)\n\n"
	     "Wait until an attached job, or that of a growing log, meets a condition, and exit with 0.\n"
	     "Exit with 3 if the job ends first, or the time runs out.\n\n"
	     "  --stalled           it hangs: no steps, I/O or timed sleep for 10 s, twenty\n"
	     "                      steps, and twice its longest earlier pause; prints its stacks\n"
	     "  --for DURATION      with --stalled, for this long instead\n"
	     "  --iterations N      it has made N steps since it was attached\n"
	     "  --loop              its main loop has been found\n"
	     "  --timeout DURATION  give up after this long, such as 90s or 2h\n"
	     "  --json              output for programs\n"
	     "  -h, --help          print this");
	return EXIT_SUCCESS;
}

/* Says how the process meets the condition, or gives an empty phrase. */
static struct phrase check(const struct run_process *process, const struct condition *condition)
{
	uint64_t steps = run_process_iterations(process);

	if (condition->kind == 'i' && steps >= condition->iterations)
		return phrase_format("has made %ju step%s", (uintmax_t)steps, plural(steps));
	FOREACH(loop, process->loops, condition->kind == 'l' ? process->n_loops : 0)
		if ((*loop)->main && !(*loop)->lost)
			return phrase_format("has a loop with steps of %s",
			                     format_duration((*loop)->period_ns).text);
	return (struct phrase){ "" };
}

static int finish(const struct condition *condition, const struct run_process *process,
                  const char *outcome, const char *text, const struct run *stacks)
{
	json_t *object;

	if (!condition->json) {
		if (process)
			printf("%s %s\n%s", words_process(process, 30).text, text,
			       stacks ? "\n" : "");
		else
			cli_warn("%s", text);
		if (stacks && threads_print(stacks) < 0)
			return cli_fail("out of memory");
		return process ? EXIT_SUCCESS : EXIT_UNMET;
	}

	object = json_pack("{sb ss so}", "met", process != NULL, "outcome", outcome, "text",
	                   document_text(text));
	if (process) {
		document_merge(&object, document_identity(process));
		document_merge(&object, json_pack("{sI}", "iterations",
		                                  (json_int_t)run_process_iterations(process)));
	}
	if (stacks)
		document_merge(&object, json_pack("{so}", "stacks", threads_document(stacks)));
	return cli_print_json(object) ?: process ? EXIT_SUCCESS : EXIT_UNMET;
}

static int finish_ended(const struct condition *condition, const struct event_end *end)
{
	if (streq(end->reason, "daemon_stopped"))
		return cli_fail("the daemon has stopped; wait again when it is back");
	return finish(
		condition, NULL, "ended",
		phrase_format("the job ended first (%s)", end->reason ?: "no reason given").text,
		NULL);
}

static int finish_hung(const struct waiter *waiter, const struct run_job *job)
{
	const struct event_standstill *still = &job->standstill;
	const struct run_process *stalled = run_job_current(job);
	const struct event *first = NULL;

	FOREACH(process, job->processes, job->n_processes) {
		const struct event *stall =
			(*process)->ended ? NULL : run_process_open_alert(*process, EVENT_STALL);

		if (stall && (!first || stall->stall.start_ns < first->stall.start_ns)) {
			first = stall;
			stalled = *process;
		}
	}
	return finish(
		waiter->condition, stalled, "met",
		phrase_format("%s; no progress for %s",
	                      first ? words_alert(first).text : "stands still",
	                      format_duration((double)(still->looked_ns - still->stirred_ns)).text)
			.text,
		&waiter->run);
}

/* The job's own looks grow rare, and it may have gone on since the latest. */
static void ask_for_look(struct waiter *waiter, double left_ns)
{
	CLEANUP(client_freep) struct client *caller = NULL;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!waiter->pid || now_ns < waiter->asked_ns + ASK_EVERY_NS ||
	    (waiter->heard_ns && (waiter->heard_ns < waiter->asked_ns ||
	                          (double)(now_ns - waiter->heard_ns) < left_ns)))
		return;

	waiter->asked_ns = now_ns;
	if (client_connect(waiter->cli->socket, &caller, NULL) == 0)
		client_call(caller, "TakeStacks", json_pack("{si}", "pid", waiter->pid), NULL,
		            NULL);
}

static bool hangs(struct waiter *waiter, const struct run_job *job)
{
	const struct event_standstill *still = &job->standstill;
	double span_ns = waiter->condition->span_ns, left_ns;

	if (still->state != ALERT_BEGAN || job->n_processes == 0)
		return false;

	left_ns = (span_ns < 0 ? (double)still->patience_ns : span_ns) -
	          (double)less_by(still->looked_ns, still->stirred_ns);
	if (left_ns <= 0 && still->hidden && span_ns < 0) {
		if (!waiter->warned)
			cli_warn(
				"the job may hang, but Yama hides whether its waits have a time limit; to decide, give --for TIME");
		waiter->warned = true;
		return false;
	}
	if (left_ns <= 0 && threads_are_whole(job) && (waiter->heard_ns || !waiter->pid))
		return true;
	ask_for_look(waiter, left_ns);
	return false;
}

/* Returns an exit status, or -1 to go on. */
static int take_news(struct waiter *waiter)
{
	const struct condition *condition = waiter->condition;
	struct run *run = &waiter->run;
	struct error error;
	struct event event;
	bool ended;
	int r;

	while ((r = event_feed_next(&waiter->feed, run, &event, &error)) > 0) {
		struct phrase met = run->latest_process ? check(run->latest_process, condition)
		                                        : (struct phrase){ "" };

		if (*met.text)
			return finish(condition, run->latest_process, "met", met.text, NULL);
		if (event.type == EVENT_STANDSTILL && !event.replay)
			waiter->heard_ns = clock_ns(CLOCK_MONOTONIC);
	}

	ended = run->n_jobs > 0;
	FOREACH(job, run->jobs, run->n_jobs) {
		if (condition->kind == 's' && !(*job)->end && r == 0 && hangs(waiter, *job))
			return finish_hung(waiter, *job);
		ended &= (*job)->end != NULL;
	}
	if (ended)
		return finish_ended(condition, run->jobs[0]->end);
	if (r < 0 || (waiter->pid && !waiter->feed.client))
		return cli_fail("%s", r < 0 ? error.message : "the daemon went away");
	return -1;
}

static int wait_for(const struct cli *cli, const char *argument, const struct condition *condition)
{
	CLEANUP(waiter_done)
	struct waiter waiter = { cli, condition,
		                 .run = { .max_steps = STEPS_KEPT, .prunes = true } };
	double deadline_ns = (double)clock_ns(CLOCK_MONOTONIC) + condition->timeout_ns;
	int status;

	if (event_feed_open(&waiter.feed, cli, argument, false) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	waiter.pid = waiter.feed.source.pid;
	while ((status = take_news(&waiter)) < 0) {
		double left_ms =
			ceil((deadline_ns - (double)clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS);
		struct pollfd news = { waiter.pid ? client_fd(waiter.feed.client) : -1, POLLIN, 0 };

		if (left_ms <= 0)
			return finish(condition, NULL, "timeout", "the time ran out", NULL);
		poll(&news, 1, (int)fmin(left_ms, POLL_MS));
	}
	return status;
}

int command_wait(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "stalled", no_argument, NULL, 's' },
		{ "for", required_argument, NULL, 'f' },
		{ "iterations", required_argument, NULL, 'i' },
		{ "loop", no_argument, NULL, 'l' },
		{ "timeout", required_argument, NULL, 't' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct condition condition = { .span_ns = -1, .timeout_ns = INFINITY, .json = cli->json };
	int n_conditions = 0;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (c == 'h')
			return help();
		if (c == '?' || c == ':')
			return cli_bad_option("wait", c, argv);
		if (c == 'i' && parse_count(optarg, &condition.iterations) < 0)
			return cli_usage("wait", "--iterations needs a whole number, not '%s'",
			                 optarg);
		if (c == 'f' && parse_duration(optarg, &condition.span_ns) < 0)
			return cli_usage("wait", "--for needs a time such as 90s, not '%s'",
			                 optarg);
		if (c == 't' && parse_time_left(optarg, time(NULL), &condition.timeout_ns) < 0)
			return cli_usage("wait", "--timeout needs a time such as 90s, not '%s'",
			                 optarg);
		if (strchr("sil", c)) {
			condition.kind = c;
			n_conditions++;
		}
		condition.json |= c == 'j';
	}
	if (n_conditions != 1)
		return cli_usage("wait", "give one of --stalled, --iterations and --loop");
	if (condition.span_ns >= 0 && condition.kind != 's')
		return cli_usage("wait", "--for goes with --stalled; --timeout limits the wait");
	if (argc - optind != 1)
		return cli_usage("wait", "give the PID of an attached job, or a log");
	return wait_for(cli, argv[optind], &condition);
}
