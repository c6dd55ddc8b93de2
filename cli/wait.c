/* SPDX-License-Identifier: MIT */
#include "service/hang.h"
#include "util/clock.h"
#include "util/parse.h"
#include "view/document.h"
#include "view/load.h"
#include <errno.h>
#include <getopt.h>
#include <math.h>

/* No condition needs old steps. */
#define STEPS_KEPT 16
#define POLL_MS_MAX 60000

struct condition {
	int kind; /* the letter of its option */
	uint64_t iterations;
	double span_ns; /* negative unless given */
	double timeout_ns;
	bool json;
};

static int help(void)
{
	puts("Usage: phasectl wait [OPTIONS] (--stalled | --iterations N | --loop) PID\n\n"
	     "Wait until a process of an attached job meets a condition, and exit with 0.\n"
	     "Exit with 3 if the job ends first, or the time runs out.\n\n"
	     "  --stalled           it hangs: no steps, I/O or timed sleep for 10 s, twenty\n"
	     "                      steps, and twice its longest earlier pause\n"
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
                  const char *outcome, const char *text)
{
	json_t *object;

	if (!condition->json) {
		if (process)
			printf("%s %s\n", words_process(process, 30).text, text);
		else
			cli_warn("%s", text);
		return process ? EXIT_SUCCESS : EXIT_UNMET;
	}

	object = json_pack("{sb ss so}", "met", process != NULL, "outcome", outcome, "text",
	                   document_text(text));
	if (process) {
		document_merge(&object, document_identity(process));
		document_merge(&object, json_pack("{sI}", "iterations",
		                                  (json_int_t)run_process_iterations(process)));
	}
	return cli_print_json(object) ?: process ? EXIT_SUCCESS : EXIT_UNMET;
}

static int finish_ended(const struct condition *condition, const struct event_end *end)
{
	if (streq(end->reason, "daemon_stopped"))
		return cli_fail("the daemon has stopped; wait again when it is back");
	return finish(
		condition, NULL, "ended",
		phrase_format("the job ended first (%s)", end->reason ?: "no reason given").text);
}

static int finish_hung(const struct condition *condition, const struct run_process *process,
                       const struct hang *hang)
{
	return finish(
		condition, process, "met",
		phrase_format("%s; no progress for %s",
	                      words_alert(run_process_open_alert(process, EVENT_STALL)).text,
	                      format_duration(clock_ns(CLOCK_MONOTONIC) - hang->progress_ns).text)
			.text);
}

static int wait_for(const struct cli *cli, pid_t pid, const struct condition *condition)
{
	CLEANUP(run_done) struct run run = { .max_steps = STEPS_KEPT };
	CLEANUP(hang_done) struct hang hang = { .pid = pid, .span_ns = condition->span_ns };
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	CLEANUP(client_freep) struct client *client = NULL;
	double deadline_ns = (double)clock_ns(CLOCK_MONOTONIC) + condition->timeout_ns;

	if (view_watch(cli, &(struct watch_request){ .pid = pid, .follow = true }, &client) != 0)
		return EXIT_FAILURE;

	for (;;) {
		double now_ns = (double)clock_ns(CLOCK_MONOTONIC);
		double wake_ns =
			fmin(deadline_ns, hang.next_look_ns ? (double)hang.next_look_ns : INFINITY);
		const struct run_process *process;
		struct phrase met = { "" };
		struct event event = { 0 };
		struct error error;
		int r = view_next_event(client,
		                        CLAMP(ceil((wake_ns - now_ns) / NS_PER_MS), 0, POLL_MS_MAX),
		                        &parser, &event, &error);

		if (r == -EAGAIN && now_ns >= deadline_ns)
			return finish(condition, NULL, "timeout", "the time ran out");
		if (r <= 0 && r != -EAGAIN)
			return cli_fail("%s", r < 0 ? error.message : "the daemon went away");
		if (run_add(&run, &event) < 0)
			return cli_fail("out of memory");

		if (run.latest_process)
			met = check(run.latest_process, condition);
		if (*met.text)
			return finish(condition, run.latest_process, "met", met.text);
		if (event.type == EVENT_END)
			return finish_ended(condition, &event.end);
		if (event.type == EVENT_STATUS)
			run_job_prune(run.jobs[0]);
		if (condition->kind != 's' || run.n_jobs == 0)
			continue;

		hang_note(&hang, &event);
		r = hang_check(&hang, run.jobs[0], &process, &error);
		if (r != 0)
			return r < 0 ? cli_fail("%s", error.message)
			             : finish_hung(condition, process, &hang);
	}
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
	if (argc - optind != 1 || view_parse_pid(argv[optind]) == 0)
		return cli_usage("wait", "give the PID of an attached job");
	return wait_for(cli, view_parse_pid(argv[optind]), &condition);
}
