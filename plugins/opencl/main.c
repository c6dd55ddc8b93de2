/* SPDX-License-Identifier: MIT */

/*
 * The only program of phased that loads an OpenCL driver. phasectl runs it with a time limit, and
 * reads one JSON value from its output, or one line from its errors.
 */

#include "measure.h"
#include "timing.h"
#include "util/clock.h"
#include "util/parse.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <unistd.h>

#define EXIT_USAGE 2

/* In which phased finds the steps, and counts their work. */
#define STEPS_NS (2 * NS_PER_S)

struct request {
	const char *command;
	const char *kernel;
	const char *matrix;
	double device;
	double threads;
	double rounds;
	double share;
	double lanes;
};

static const char usage[] =
	"Usage: phased-opencl [OPTIONS] COMMAND\n\n"
	"Measure OpenCL devices, and run the co-run suite. Answers are in JSON.\n\n"
	"  devices         count the devices\n"
	"  measure         measure one, as 'phasectl calibrate' does\n"
	"  kernels         list the suite\n"
	"  steps KERNEL    run it on the host alone, for two seconds\n"
	"  sweep KERNEL    time it with 0%, 5% and so on of the items on the device\n"
	"  race KERNEL     time libphased's splitter in turns with a fixed share\n\n"
	"  --device N      which device (0)\n"
	"  --threads N     of the host (1)\n"
	"  --matrix FILE   for a sparse kernel, in Matrix Market format\n"
	"  --rounds N      of a sweep or a race (15)\n"
	"  --share X       the device's fixed share in a race (0.5)\n"
	"  --lanes N       let the splitter divide by length too, for rows in lockstep\n";

static void run_steps(const struct problem *problem)
{
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + STEPS_NS;

	while (clock_ns(CLOCK_MONOTONIC) < end_ns)
		for (int i = 0; i < problem->kernel->n_launches; i++)
			problem_run(problem, problem->n_items);
}

static int run_kernel(const struct request *request, json_t **ret, struct error *error)
{
	CLEANUP(problem_done) struct problem problem = { 0 };
	CLEANUP(corun_done) struct corun corun = { 0 };
	int r = problem_init(&problem, request->kernel, request->matrix, (int)request->threads,
	                     error);

	if (r < 0)
		return r;
	if (streq(request->command, "steps")) {
		run_steps(&problem);
		return problem_check(&problem, error);
	}

	r = corun_init(&corun, &problem, (size_t)request->device, error);
	if (r < 0)
		return r;
	if (streq(request->command, "sweep"))
		return timing_sweep(&corun, (unsigned)request->rounds, ret, error);
	return timing_race(&corun, request->share, (unsigned)request->lanes,
	                   (unsigned)request->rounds, ret, error);
}

static int run(const struct request *request, json_t **ret, struct error *error)
{
	cl_device_id ids[DEVICES_MAX];

	if (request->kernel)
		return run_kernel(request, ret, error);
	if (streq(request->command, "measure"))
		return measure_device((size_t)request->device, ret, error);
	if (streq(request->command, "devices")) {
		*ret = json_integer((json_int_t)device_list(ids));
		return 0;
	}

	*ret = json_array();
	FOREACH(kernel, kernels, n_kernels)
		json_array_append_new(*ret, json_string(kernel->name));
	return 0;
}

static bool take(double low, double high, double *ret)
{
	return parse_real(optarg, ret) == 0 && *ret >= low && *ret <= high;
}

static bool take_whole(double low, double high, double *ret)
{
	return take(low, high, ret) && *ret == floor(*ret);
}

static bool parse_option(int option, struct request *request)
{
	switch (option) {
	case 'd':
		return take_whole(0, DEVICES_MAX, &request->device);
	case 't':
		return take_whole(1, 4096, &request->threads);
	case 'r':
		return take_whole(1, TIMING_ROUNDS_MAX, &request->rounds);
	case 's':
		return take(0, 1, &request->share);
	case 'l':
		return take_whole(1, 4096, &request->lanes);
	case 'm':
		request->matrix = optarg;
		return true;
	default:
		return false;
	}
}

static bool parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "threads", required_argument, NULL, 't' },
		{ "matrix", required_argument, NULL, 'm' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "share", required_argument, NULL, 's' },
		{ "lanes", required_argument, NULL, 'l' },
		{ 0 },
	};
	const char *command;

	for (int c; (c = getopt_long(argc, argv, ":", options, NULL)) != -1;)
		if (!parse_option(c, request))
			return false;

	request->command = command = argv[optind];
	request->kernel = command ? argv[optind + 1] : NULL;
	if (streq(command, "steps") || streq(command, "sweep") || streq(command, "race"))
		return argc == optind + 2;
	return argc == optind + 1 && (streq(command, "devices") || streq(command, "measure") ||
	                              streq(command, "kernels"));
}

int main(int argc, char **argv)
{
	struct request request = { .threads = 1, .rounds = 15, .share = 0.5 };
	json_t *answer = NULL;
	struct error error;
	int fd, r;

	if (!parse(argc, argv, &request)) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}

	/* What a driver prints must not get into the answer. */
	fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	dup2(STDERR_FILENO, STDOUT_FILENO);

	r = run(&request, &answer, &error);
	if (answer && (json_dumpfd(answer, fd, JSON_ENCODE_ANY) < 0 || write(fd, "\n", 1) < 0))
		r = error_set(&error, -errno, "cannot write the answer: %m");
	if (r < 0)
		fprintf(stderr, "%s\n", text_printable(error.message));

	/* Some drivers hang or crash in their exit handlers. */
	_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
