/* SPDX-License-Identifier: MIT */
#include "insight/forecast/eta.h"
#include "forecast/drift.h"
#include "forecast/json.h"
#include "forecast/like.h"
#include "insight/forecast/outlook.h"
#include "util/clock.h"
#include "util/format.h"
#include "util/parse.h"
#include "view/load.h"
#include "view/words.h"
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

/* A --done that is a few steps behind is no mistake. */
#define DONE_TOLERANCE 1.1

struct query {
	const char *source;
	uint64_t loop;
	struct eta_request request;
	bool slurm; /* the deadline is Slurm's */
};

static const struct {
	const char *name;
	const char *words;
} verdicts[] = {
	[ETA_NO_VERDICT] = { NULL, "" },
	[ETA_IN_TIME] = { "in_time", ": the job will make it" },
	[ETA_TOO_LATE] = { "too_late", ": the job will not make it" },
	[ETA_CLOSE] = { "close", ": too close to call" },
	[ETA_OPEN] = { "unknown", ": whether that is enough is unknown" },
};

static int help(void)
{
	puts("Usage: phasectl eta [OPTIONS] (PID | LOG)\n"
	     "       phasectl eta [--json] --like COMMAND...\n\n"
	     "Say which step a job is on and forecast the time to finish, with a 90% interval.\n"
	     "The log need not have an end yet. Times count from the end of the latest step.\n\n"
	     "Options:\n"
	     "  --total N        the steps of the whole job (default: the --total of run or attach,\n"
	     "                   else the program's own)\n"
	     "  --done N         the steps done so far (default: the program's own count)\n"
	     "  --deadline TIME  say how many more steps fit into this time: 90m, 2h30m, 1-12:00:00\n"
	     "                   (default: until SLURM_JOB_END_TIME)\n"
	     "  --loop ID        count the steps of this loop, not of the main one\n"
	     "  --like COMMAND   propose a --time for Slurm from the past jobs that ran this command\n"
	     "  --json           output for programs\n"
	     "  -h, --help       print this");
	return EXIT_SUCCESS;
}

static int print_json(const struct run_process *process, const struct eta *eta)
{
	const struct progress *progress = &eta->progress;
	json_t *object = json_object();
	const char *state = process->ended ? "ended" : "running";

	json_object_set_new(object, "pid", json_whole(process->pid));
	json_object_set_new(object, "loop", json_whole(eta->loop->id));
	json_object_set_new(object, "state", json_string(eta_hold(process) ?: state));
	json_object_set_new(object, "remaining_ns", json_whole(eta->remaining_ns));
	json_object_set_new(object, "low_ns", json_whole(eta->low_ns));
	json_object_set_new(object, "high_ns", json_whole(eta->high_ns));
	json_object_set_new(object, "at_most", json_boolean(eta->at_most));
	json_object_set_new(object, "at_least", json_boolean(eta->pause_unseen));
	json_object_set_new(object, "total",
	                    json_whole(progress->total ? (double)progress->total : NAN));
	json_object_set_new(object, "total_is_limit", json_boolean(progress->total_is_limit));
	json_object_set_new(object, "done", json_whole(progress->done.value));
	json_object_set_new(object, "seen", json_whole(progress->seen));
	json_object_set_new(object, "attached_late", json_boolean(progress->attached_late));
	json_object_set_new(object, "iteration_ns", json_whole(eta->mean_ns));
	json_object_set_new(object, "warmup", json_whole(eta->warmup));
	json_object_set_new(object, "slow_every",
	                    json_whole(eta->period ? (double)eta->period : NAN));
	json_object_set_new(object, "pause_every", json_whole(eta->round_steps ?: NAN));
	json_object_set_new(object, "pause_ns", json_whole(eta->round_steps ? eta->pause_ns : NAN));
	json_object_set_new(object, "slurm_time",
	                    progress->total ? json_string(slurm_time(eta->whole_ns).text)
	                                    : json_null());
	if (eta->deadline_ns > 0) {
		json_object_set_new(object, "deadline_ns", json_whole(eta->deadline_ns));
		json_object_set_new(object, "steps_fit", json_whole(eta->fit.value));
		json_object_set_new(object, "steps_fit_low", json_whole(eta->fit.low));
		json_object_set_new(object, "steps_fit_high", json_whole(eta->fit.high));
		json_object_set_new(object, "verdict",
		                    json_pack("s?", verdicts[eta->verdict].name));
	}
	return cli_print_json(object);
}

static void print_basis(const struct eta *eta)
{
	printf("basis      %" PRIu64 " steps of %s on average", eta->basis,
	       format_duration(eta->mean_ns).text);
	if (eta->period)
		printf(", in a cycle of %zu", eta->period);
	if (eta->warmup)
		printf(", after %" PRIu64 " of warm-up", eta->warmup);
	putchar('\n');

	if (eta->pause_unseen)
		puts("pauses     not included: the loop around this one has not come round yet");
	else if (eta->round_steps && eta->pause_ns >= eta->mean_ns)
		printf("pauses     %s after every %.0f steps, in the loop around this one\n",
		       format_duration(eta->pause_ns).text, eta->round_steps);
	if (eta->stopped_ns > 0)
		printf("left out   %s in which the job was stopped or frozen\n",
		       format_duration(eta->stopped_ns).text);
	if (eta->rare_ns > 0)
		printf("left out   %s of idle time; the upper bound allows for more like it\n",
		       format_duration(eta->rare_ns).text);
}

static int print_text(const struct run_process *process, const struct query *query,
                      const struct eta *eta)
{
	const struct progress *progress = &eta->progress;

	printf("%s", words_progress(eta, false).text);
	if (progress->total)
		printf(" (90%%: %s to %s)", format_duration(eta->low_ns).text,
		       format_duration(eta->high_ns).text);
	putchar('\n');
	if (progress->total && text_is_terminal(stdout))
		puts(phrase_bar(progress->done.value / progress->total, TEXT_COLUMNS / 2).text);

	if (eta_hold(process))
		printf("state      the job is %s; times count from when it goes on\n",
		       eta_hold(process));
	if (isinf(eta->deadline_ns))
		puts("deadline   none: the time is unlimited");
	else if (eta->deadline_ns > 0)
		printf("deadline   %.0f more steps fit into %s%s (90%%: %.0f to %.0f)%s\n",
		       eta->fit.value, query->slurm ? "Slurm's " : "",
		       format_duration(eta->deadline_ns).text, eta->fit.low, eta->fit.high,
		       verdicts[eta->verdict].words);
	if (!progress->counted && progress->done.value > progress->seen)
		printf("count      includes about %.0f unreported steps\n",
		       progress->done.value - progress->seen);
	if (eta->loop->about->n_where > 0)
		printf("loop       %" PRIu64 ", %s\n", eta->loop->id,
		       words_frame(eta->loop->about->where).text);
	print_basis(eta);
	if (query->request.drift > OUTLOOK_SURPRISE)
		printf("machine    its recent jobs strayed by %s from their early pace; the interval allows for that\n",
		       format_percent(query->request.drift).text);
	if (progress->total)
		printf("slurm      --time=%s for a whole job like this\n",
		       slurm_time(eta->whole_ns).text);
	return EXIT_SUCCESS;
}

static int check_counts(const struct query *query, const struct eta *eta)
{
	const struct progress *progress = &eta->progress;
	double done = progress->done.value, total = (double)progress->total;

	if (progress_is_past_total(progress) || (query->request.done && total && done > total))
		return cli_fail(
			"%.0f steps are done, more than the total of %.0f; check that a step of %s is what the total counts",
			done, total, format_duration(eta->mean_ns).text);
	if (query->request.done && progress->seen > DONE_TOLERANCE * done + 1)
		cli_warn("--done counts all steps so far, and %" PRIu64
		         " were seen, more than %.0f",
		         progress->seen, done);
	if (progress->attached_late && total)
		cli_warn("steps before the attach are not counted; --done N gives the true count");
	if (!query->loop && total != eta->loop->about->total && total &&
	    run_loop_is_in_doubt(eta->loop))
		cli_warn(
			"the total may count the loop around this one, which is not judged yet; see 'phasectl explain --loops'");
	return EXIT_SUCCESS;
}

/* A PID that runs steps itself means that process. Anything else means its job, as it is now. */
static const struct run_process *choose_process(const struct run *run, const char *source)
{
	const struct run_process *process = view_subject(run, source);

	if (!process || (!process->ended && process->pid == (uint64_t)view_parse_pid(source)))
		return process;
	return progress_process(progress_job(run));
}

/* The job's own limit, or else that of the allocation in which we are asked. */
static double slurm_limit_ns(const struct run_process *process)
{
	const char *text = getenv("SLURM_JOB_END_TIME");
	uint64_t end_s;

	if (process->limit_realtime_ns && !process->ended)
		return eta_time_limit_ns(process);
	if (!text || parse_count(text, &end_s) < 0)
		return 0;
	return fmax(1e9 * (double)end_s - (double)clock_ns(CLOCK_REALTIME), 0);
}

static int fail_without_steps(const struct run_process *process, const char *source)
{
	const struct run_process *lead = process ? run_job_lead(process->job) : NULL;

	if (lead == process || !run_process_main_loop(lead))
		return view_fail_no_loop(process, source);
	return cli_fail("the loop of %s has ended, and %s has no steps yet", lead->name,
	                process->name);
}

static int forecast(const struct cli *cli, struct query *query)
{
	CLEANUP(run_done) struct run run = { 0 };
	struct eta_request *request = &query->request;
	const struct run_process *process;
	struct error error;
	struct eta eta;
	int r;

	if (view_load(cli, query->source, &run) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	process = choose_process(&run, query->source);
	if (query->loop &&
	    view_find_loop(&run, query->loop, query->source, &process, &request->loop))
		return EXIT_FAILURE;
	if (!process || !(request->loop || run_process_current_loop(process)))
		return fail_without_steps(process, query->source);
	query->slurm = !request->deadline_ns;
	if (query->slurm)
		request->deadline_ns = slurm_limit_ns(process);

	if (!process->ended)
		request->drift = drift_of_host(cli, process->job);
	r = eta_of_process(process, request, &eta, &error);
	if (r == -ENOKEY)
		return cli_usage("eta", "%s: give --total N or --deadline TIME", error.message);
	if (r < 0)
		return cli_fail("%s: %s", query->source, error.message);
	if (check_counts(query, &eta) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	return cli->json ? print_json(process, &eta) : print_text(process, query, &eta);
}

static int parse_deadline(const char *text, double *ret_ns)
{
	if (strstr(text, "INVALID"))
		return cli_usage(
			"eta",
			"squeue says INVALID once the time limit has passed, and for more than a year: give --deadline 0:00 or UNLIMITED");
	if (parse_time_left(text, time(NULL), ret_ns) < 0)
		return cli_usage(
			"eta",
			"--deadline takes the time that is left, as in 90m or 01:30:00, not '%s'",
			text);
	*ret_ns = fmax(*ret_ns, 1); /* 0 stands for none */
	return 0;
}

/* The command is one quoted word, or all that follow. */
static int propose(struct cli *cli, int argc, char **argv)
{
	CLEANUP(freep) char *command = NULL;
	int first = optind - 1;

	argv[first] = optarg;
	if (argc - first == 2 && streq(argv[argc - 1], "--json")) {
		cli->json = true;
		argc--;
	}
	first += streq(argv[first], "--");
	command = run_join_words((const char *const *)argv + first, argc - first);
	return command ? like_propose(cli, command) : cli_fail("out of memory");
}

int command_eta(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "total", required_argument, NULL, 't' },
		{ "done", required_argument, NULL, 'n' },
		{ "deadline", required_argument, NULL, 'd' },
		{ "loop", required_argument, NULL, 'l' },
		{ "like", required_argument, NULL, 'k' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct query query = { 0 };
	struct cli own = *cli;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 't':
			if (parse_count(optarg, &query.request.total) < 0 ||
			    query.request.total == 0)
				return cli_usage("eta", "--total takes a number of steps, not '%s'",
				                 optarg);
			break;
		case 'n':
			if (parse_count(optarg, &query.request.done) < 0)
				return cli_usage("eta", "--done takes a number of steps, not '%s'",
				                 optarg);
			break;
		case 'd':
			if (parse_deadline(optarg, &query.request.deadline_ns) != 0)
				return EXIT_USAGE;
			break;
		case 'l':
			if (view_parse_loop("eta", optarg, &query.loop) != 0)
				return EXIT_USAGE;
			break;
		case 'k':
			return propose(&own, argc, argv);
		case 'j':
			own.json = true;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("eta", c, argv);
		}
	}
	if (argc - optind != 1)
		return cli_usage("eta", "one PID or LOG is needed");
	query.source = argv[optind];
	return forecast(&own, &query);
}
