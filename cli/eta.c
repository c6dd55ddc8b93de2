/* SPDX-License-Identifier: MIT */
#include "insight/forecast/eta.h"
#include "forecast/json.h"
#include "util/format.h"
#include "util/parse.h"
#include "view/load.h"
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

/* A job that Slurm kills is lost, and one run in twenty passes the upper bound. */
#define SLURM_MARGIN 1.1

/* phased and the program may count a few steps apart. */
#define COUNT_TOLERANCE 1.1

static int help(void)
{
	puts("Usage: phasectl eta [OPTIONS] (PID | LOG)\n\n"
	     "Forecast the time to finish, with a 90% interval. The log need not have an end yet.\n"
	     "Times count from the end of the latest step.\n\n"
	     "Options:\n"
	     "  --total N        the steps of the whole job (default: the --total of run or attach)\n"
	     "  --done N         the steps done so far by the program's own count, for a late attach\n"
	     "  --deadline TIME  say how many more steps fit into this time: 90m, 2h30m, 1-12:00:00\n"
	     "  --json           output for programs\n"
	     "  -h, --help       print this");
	return EXIT_SUCCESS;
}

static struct formatted slurm_time(double ns)
{
	uint64_t minutes = (uint64_t)CLAMP(ceil(SLURM_MARGIN * ns / 60e9), 1, 1e12);
	unsigned hour = minutes / 60 % 24, minute = minutes % 60;
	struct formatted result;

	if (minutes < 24 * 60)
		snprintf(result.text, sizeof(result.text), "%02u:%02u:00", hour, minute);
	else
		snprintf(result.text, sizeof(result.text), "%" PRIu64 "-%02u:%02u:00",
		         minutes / 60 / 24, hour, minute);
	return result;
}

static int print_json(const struct run_process *process, const struct eta_request *request,
                      const struct eta *eta)
{
	json_t *object = json_object();

	json_object_set_new(object, "pid", json_whole(process->pid));
	json_object_set_new(object, "remaining_ns", json_whole(eta->remaining_ns));
	json_object_set_new(object, "low_ns", json_whole(eta->low_ns));
	json_object_set_new(object, "high_ns", json_whole(eta->high_ns));
	json_object_set_new(object, "total", json_whole(eta->total ? (double)eta->total : NAN));
	json_object_set_new(object, "done", json_whole(eta->done));
	json_object_set_new(object, "seen", json_whole(eta->seen));
	json_object_set_new(object, "attached_late", json_boolean(eta->attached_late));
	json_object_set_new(object, "iteration_ns", json_whole(eta->mean_ns));
	json_object_set_new(object, "warmup", json_whole(eta->warmup));
	json_object_set_new(object, "slow_every",
	                    json_whole(eta->period ? (double)eta->period : NAN));
	json_object_set_new(object, "slurm_time",
	                    eta->total ? json_string(slurm_time(eta->whole_ns).text) : json_null());
	if (request->deadline_ns > 0) {
		json_object_set_new(object, "deadline_ns", json_whole(request->deadline_ns));
		json_object_set_new(object, "steps_fit", json_whole(eta->fit.value));
		json_object_set_new(object, "steps_fit_low", json_whole(eta->fit.low));
		json_object_set_new(object, "steps_fit_high", json_whole(eta->fit.high));
	}
	return cli_print_json(object);
}

static const char *verdict(const struct eta *eta, double deadline_ns)
{
	if (!eta->total)
		return "";
	if (eta->high_ns <= deadline_ns)
		return ": the job will make it";
	return eta->low_ns > deadline_ns ? ": the job will not make it" : ": too close to call";
}

static int print_text(const struct eta_request *request, const struct eta *eta)
{
	if (eta->total)
		printf("remaining  %s (90%%: %s to %s)\n", format_duration(eta->remaining_ns).text,
		       format_duration(eta->low_ns).text, format_duration(eta->high_ns).text);
	if (isinf(request->deadline_ns))
		puts("deadline   none: the time is unlimited");
	else if (request->deadline_ns > 0)
		printf("deadline   %.0f more steps fit into %s (90%%: %.0f to %.0f)%s\n",
		       eta->fit.value, format_duration(request->deadline_ns).text, eta->fit.low,
		       eta->fit.high, verdict(eta, request->deadline_ns));

	printf("done       %" PRIu64, eta->done);
	if (eta->total)
		printf(" of %" PRIu64, eta->total);
	printf(" steps");
	if (!request->done && eta->done > eta->seen)
		printf(", about %" PRIu64 " of them unreported", eta->done - eta->seen);

	printf("\nbasis      %" PRIu64 " steps of %s on average", eta->basis,
	       format_duration(eta->mean_ns).text);
	if (eta->period)
		printf(", in a cycle of %zu", eta->period);
	if (eta->warmup)
		printf(", after %" PRIu64 " of warm-up", eta->warmup);
	putchar('\n');

	if (eta->total)
		printf("slurm      --time=%s for a whole job like this\n",
		       slurm_time(eta->whole_ns).text);
	return EXIT_SUCCESS;
}

static int forecast(const struct cli *cli, const char *argument, const struct eta_request *request)
{
	CLEANUP(run_done) struct run run = { 0 };
	const struct run_process *process;
	struct error error;
	struct eta eta;
	int r;

	if (view_load(cli, argument, &run) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	process = view_subject(&run, argument);
	r = process ? eta_of_process(process, request, &eta, &error) : -ENOENT;
	if (r == -ENOENT)
		return view_fail_no_loop(process, argument);
	if (r == -ENOKEY)
		return cli_usage("eta", "%s: give --total N or --deadline TIME", error.message);
	if (r < 0)
		return cli_fail("%s: %s", argument, error.message);

	if (eta.total &&
	    eta.done > eta.total * (request->done ? 1 : COUNT_TOLERANCE) + !request->done)
		return cli_fail("%" PRIu64 " steps are done, more than the total of %" PRIu64
		                "; check that a step of %s is what the total counts",
		                eta.done, eta.total, format_duration(eta.mean_ns).text);
	if (eta.seen > COUNT_TOLERANCE * eta.done + 1)
		cli_warn("--done counts all steps so far, and %" PRIu64
		         " were seen, more than %" PRIu64,
		         eta.seen, eta.done);
	if (eta.attached_late && eta.total)
		cli_warn("steps before the attach are not counted; --done N gives the true count");
	return cli->json ? print_json(process, request, &eta) : print_text(request, &eta);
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

int command_eta(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "total", required_argument, NULL, 't' },
		{ "done", required_argument, NULL, 'n' },
		{ "deadline", required_argument, NULL, 'd' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct eta_request request = { 0 };
	struct cli own = *cli;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 't':
			if (parse_count(optarg, &request.total) < 0 || request.total == 0)
				return cli_usage("eta", "--total takes a number of steps, not '%s'",
				                 optarg);
			break;
		case 'n':
			if (parse_count(optarg, &request.done) < 0)
				return cli_usage("eta", "--done takes a number of steps, not '%s'",
				                 optarg);
			break;
		case 'd':
			if (parse_deadline(optarg, &request.deadline_ns) != 0)
				return EXIT_USAGE;
			break;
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
	return forecast(&own, argv[optind], &request);
}
