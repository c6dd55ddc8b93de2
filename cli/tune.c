/* SPDX-License-Identifier: MIT */
#include "cli.h"
#include "forecast/json.h"
#include "forecast/keeper.h"
#include "forecast/space.h"
#include "insight/forecast/survey.h"
#include "job/options.h"
#include "job/relay.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/format.h"
#include "util/parse.h"
#include "util/text.h"
#include <sys/wait.h>

#define TIMEOUT_DEFAULT_NS (120 * NS_PER_S)

/* If so many trials fail before one works, the command is at fault and not a setting. */
#define FAILURES_MAX 4

/* A trial lasts seconds and must find the loop in them, so it may cost more than a real run. */
#define TRIAL_BUDGET 0.05

struct tuning {
	struct space space;
	struct tuner tuner;
	struct job_options options;
	struct trial_request request;
	struct loop_identity loop; /* of the first trial that worked */
	const char *per;           /* the parameter that says how much a step achieves, or NULL */
	char **command;
	json_t *trials;
	bool json;
};

static int help(void)
{
	printf("Usage: phasectl tune [OPTIONS] --param NAME=A,B,C... -- COMMAND [ARGUMENT...]\n\n"
	       "Find the setting with the shortest step from short trials. The command gets each\n"
	       "value in the environment variable NAME, and in place of {NAME} in its arguments.\n"
	       "A trial is ended as soon as its step time is known. Progress goes to standard error.\n\n"
	       "Options:\n"
	       "  --param NAME=A,B,C  a parameter and the values to try; may be repeated\n"
	       "  --per NAME          compare the time for each unit of it, as of a batch size\n"
	       "  --trials N          at most so many; with one for each setting, all are tried\n"
	       "  --timeout TIME      the longest that a trial may take (2 min)\n"
	       "  -v, --verbose       show the command's output\n"
	       "  --json              output for programs\n"
	       "  -h, --help          print this\n\n"
	       "The job options of 'phasectl run' also apply; the budget is %g%% here.\n",
	       100 * TRIAL_BUDGET);
	return EXIT_SUCCESS;
}

static void tuning_done(struct tuning *tuning)
{
	space_done(&tuning->space);
	json_decref(tuning->trials);
	closep(&tuning->request.signal_fd);
}

static void print_setting(FILE *file, const struct job_options *options)
{
	FOREACH(item, options->params, options->n_params) {
		struct job_param param = *item;

		fprintf(file, " %s=%s", param.name, text_printable(param.value));
	}
}

/* In a step of the selected setting. The tuner compares the time for one. */
static double units(const struct tuning *tuning)
{
	FOREACH(param, tuning->options.params, tuning->options.n_params)
		if (streq(param->name, tuning->per))
			return value_from_text(param->value).number;
	return 1;
}

static struct estimate scaled(struct estimate ns, double factor)
{
	return (struct estimate){ factor * ns.value, factor * ns.low, factor * ns.high };
}

static json_t *setting_json(const char *key, const struct tuning *tuning, struct estimate step_ns)
{
	const struct job_options *options = &tuning->options;
	bool has_unit = tuning->per && !isnan(step_ns.value);
	json_t *params = json_object();

	FOREACH(param, options->params, options->n_params)
		json_object_set_new(params, param->name, json_string(param->value));
	return json_pack("{s:o, s:o, s:o, s:o, s:o*}", key, params, "iteration_ns",
	                 json_whole(step_ns.value), "low_ns", json_whole(step_ns.low), "high_ns",
	                 json_whole(step_ns.high), "unit_ns",
	                 has_unit ? json_real(step_ns.value / units(tuning)) : NULL);
}

static void record(struct tuning *tuning, size_t setting, struct trial_outcome *outcome,
                   uint64_t elapsed_ns)
{
	struct estimate step_ns = outcome->reading.step_ns;
	json_t *trial = setting_json("params", tuning, step_ns);

	tuner_add(&tuning->tuner, setting, scaled(step_ns, 1 / units(tuning)));
	json_object_set_new(trial, "iterations", json_whole(outcome->reading.iterations));
	json_object_set_new(trial, "elapsed_ns", json_whole(elapsed_ns));
	if (isnan(step_ns.value)) {
		json_object_set_new(trial, "error",
		                    json_string(text_printable(outcome->failure.message)));
		fprintf(stderr, "failed: %s\n", outcome->failure.message);
	} else {
		fprintf(stderr, "%s%s +-%s after %s%s\n",
		        format_duration(step_ns.value / units(tuning)).text,
		        tuning->per ? " each" : "",
		        format_percent(step_ns.high / step_ns.value - 1).text,
		        format_duration(elapsed_ns).text,
		        tuner_best(&tuning->tuner).setting == setting ? ", the best so far" : "");
	}
	json_array_append_new(tuning->trials, trial);
}

/* Returns 0, the signal that interrupted it, or -1 after a message. */
static int try_setting(struct tuning *tuning, size_t setting)
{
	const struct tuner *tuner = &tuning->tuner;
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	CLEANUP(freep) char **command = NULL;
	struct trial_outcome outcome;

	space_select(&tuning->space, tuner, setting, &tuning->options);
	tuning->request.command = command = space_substitute(tuning->command, &tuning->options);
	tuning->request.rival_ns = tuner_best(tuner).step_ns.value * units(tuning);
	if (!command)
		return -cli_fail("out of memory");

	fprintf(stderr, "[%zu/%zu]", tuner->n_trials + 1,
	        tuner->trials_max ?: tuner_default_trials(tuner));
	print_setting(stderr, &tuning->options);
	fputs(": ", stderr);
	keeper_run(&tuning->request, &outcome);
	if (outcome.signal || outcome.fatal) {
		fputs(outcome.signal ? "interrupted\n" : "not started\n", stderr);
		return outcome.signal ?: -cli_fail("%s", outcome.failure.message);
	}
	if (!isnan(outcome.reading.step_ns.value) && outcome.is_other_loop) {
		fputs("another loop\n", stderr);
		return -cli_fail(
			"the steps of different loops cannot be compared: this trial has %s, and those before had %s; --marker SYMBOL settles what a step is",
			outcome.loop.name, tuning->loop.name);
	}
	if (!isnan(outcome.reading.step_ns.value) && !tuning->request.loop) {
		tuning->loop = outcome.loop;
		tuning->request.loop = &tuning->loop;
	}
	record(tuning, setting, &outcome, clock_ns(CLOCK_MONOTONIC) - began_ns);
	return 0;
}

static int print_result(struct tuning *tuning, uint64_t elapsed_ns)
{
	const struct tuner *tuner = &tuning->tuner;
	struct tuner_trial best = tuner_best(tuner);
	struct estimate step_ns;
	double slowest_ns = 0;

	if (isnan(best.step_ns.value))
		return cli_fail(
			"no trial gave a step time; see with 'phasectl run' that the command works and has a loop");

	space_select(&tuning->space, tuner, best.setting, &tuning->options);
	step_ns = scaled(best.step_ns, units(tuning));
	if (tuning->json) {
		json_t *result = setting_json("best", tuning, step_ns);

		json_object_set_new(result, "settings", json_whole(tuner_settings(tuner)));
		json_object_set_new(result, "elapsed_ns", json_whole(elapsed_ns));
		json_object_set(result, "trials", tuning->trials);
		return cli_print_json(result);
	}

	FOREACH(trial, tuner->trials, tuner->n_trials)
		slowest_ns = fmax(slowest_ns, trial->step_ns.value);
	printf("best   ");
	print_setting(stdout, &tuning->options);
	putchar('\n');
	printf("step    %s (90%%: %s to %s)", format_duration(step_ns.value).text,
	       format_duration(step_ns.low).text, format_duration(step_ns.high).text);
	if (tuning->per)
		printf("\neach    %s for one of %s", format_duration(best.step_ns.value).text,
		       tuning->per);
	printf("; the slowest trial took %.2f times as long\n", slowest_ns / best.step_ns.value);
	printf("search  %zu trials in %s, for %zu settings\n", tuner->n_trials,
	       format_duration(elapsed_ns).text, tuner_settings(tuner));
	return EXIT_SUCCESS;
}

static int tune(struct tuning *tuning)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	struct tuner *tuner = &tuning->tuner;
	int r, stop = 0;
	struct sigaction action;
	size_t setting;
	sigset_t signals;

	/* SIGTERM is how a keeper is told to stop; the others may be ignored, as under nohup. */
	sigemptyset(&signals);
	FOREACH(ending, endings, ELEMENTSOF(endings))
		if (*ending == SIGTERM ||
		    (sigaction(*ending, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
			sigaddset(&signals, *ending);
	tuning->request.signal_fd = r = child_take_signals(&signals, &tuning->request.signals);

	while (r >= 0 && stop == 0 && (r = tuner_next(tuner, &setting)) > 0) {
		stop = try_setting(tuning, setting);
		if (!tuner->trials_max && tuner->n_trials >= FAILURES_MAX &&
		    isnan(tuner_best(tuner).step_ns.value))
			break;
	}
	if (r < 0 || stop < 0)
		return r < 0 ? cli_fail("cannot tune: %s", strerror(-r)) : EXIT_FAILURE;
	if (stop == 0)
		return print_result(tuning, clock_ns(CLOCK_MONOTONIC) - began_ns);

	if (!isnan(tuner_best(tuner).step_ns.value))
		print_result(tuning, clock_ns(CLOCK_MONOTONIC) - began_ns);
	fflush(stdout);
	return relay_exit(W_EXITCODE(0, stop));
}

static int parse_option(struct tuning *tuning, int result, char **argv)
{
	uint64_t trials;
	double ns;

	switch (result) {
	case JOB_OPTION_PARAM:
		return space_add(&tuning->space, optarg);
	case 'n':
		if (parse_count(optarg, &trials) < 0 || trials == 0 || trials > TUNER_TRIALS_MAX)
			return cli_usage("tune", "--trials takes 1 to %d, not '%s'",
			                 TUNER_TRIALS_MAX, optarg);
		tuning->tuner.trials_max = trials;
		return 0;
	case 't':
		if (parse_duration(optarg, &ns) < 0 || ns == 0)
			return cli_usage("tune", "--timeout takes a time, as in 90s, not '%s'",
			                 optarg);
		tuning->request.timeout_ns = (uint64_t)ns;
		return 0;
	case 'p':
		tuning->per = optarg;
		return 0;
	case 'v':
		tuning->request.verbose = true;
		return 0;
	case 'j':
		tuning->json = true;
		return 0;
	default:
		return job_option_parse("tune", result, argv, &tuning->options);
	}
}

int command_tune(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		JOB_LONG_OPTIONS,
		{ "per", required_argument, NULL, 'p' },
		{ "trials", required_argument, NULL, 'n' },
		{ "timeout", required_argument, NULL, 't' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	CLEANUP(tuning_done)
	struct tuning tuning = {
		.options.budget = TRIAL_BUDGET,
		.request = { .socket = cli->socket,
		             .options = &tuning.options,
		             .signal_fd = -1,
		             .timeout_ns = TIMEOUT_DEFAULT_NS },
		.trials = json_array(),
		.json = cli->json,
	};

	for (int c, status; (c = getopt_long(argc, argv, "+:vh", options, NULL)) != -1;) {
		if (c == 'h')
			return help();
		status = parse_option(&tuning, c, argv);
		if (status != 0)
			return status;
	}

	space_describe(&tuning.space, &tuning.tuner);
	if (tuner_settings(&tuning.tuner) < 2)
		return cli_usage("tune",
		                 "there is nothing to choose from: give --param NAME=A,B,C");
	if (tuning.per && !space_is_amount(&tuning.space, tuning.per))
		return cli_usage(
			"tune",
			"--per takes the name of a --param whose values are numbers above 0, not '%s'",
			tuning.per);
	if (optind == argc)
		return cli_usage("tune", "a command to run is needed");
	tuning.command = argv + optind;
	return tune(&tuning);
}
