/* SPDX-License-Identifier: MIT */
#include "machine/file.h"
#include "offload/devices.h"
#include "offload/helper.h"
#include "offload/offers.h"
#include "offload/train.h"
#include "offload/tree.h"
#include "util/parse.h"
#include "view/load.h"
#include <getopt.h>
#include <unistd.h>

#define THREADS_MAX 4096

/* A job that waits for a device for more of a step has one. */
#define DEVICE_SHARE_MAX 0.01

static int help(void)
{
	puts("Usage: phasectl offload [OPTIONS] (PID | LOG)\n"
	     "       phasectl offload [OPTIONS] (--train | --tree)\n\n"
	     "Say for each phase of a job whether it should run on the CPU, on a GPU or on both.\n\n"
	     "  --machine FILE   the figures of 'calibrate' (~/.cache/phased/machine.json)\n"
	     "  --device N       which of its devices (the GPU with the fastest memory)\n"
	     "  --train          run a suite of kernels here, and fit the decision tree to them\n"
	     "  --threads N      of the host, for --train (all cores but one)\n"
	     "  --timeout TIME   give up on an OpenCL driver after that (60s)\n"
	     "  --tree           print the tree, and how right it is\n"
	     "  --json           output for programs\n"
	     "  -h, --help       print this");
	return EXIT_SUCCESS;
}

/* Leaves the device without a name where there is none. */
static int read_training(const struct train_request *request, struct training *training)
{
	CLEANUP(freep) char *kept = machine_default_path();
	const char *path = request->machine ?: kept, *wrong;
	json_auto_t *object = NULL;
	const json_t *devices, *device;

	if (!request->machine && (!kept || access(kept, F_OK) < 0))
		return EXIT_SUCCESS;
	if (machine_read_all(path, &training->machine, &object) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	devices = json_object_get(object, "devices");
	if (devices && !json_is_array(devices))
		return cli_fail("%s: \"devices\" must be a list, in square brackets", path);

	device = devices_choose(devices, request->device);
	if (!device && request->device >= 0)
		return cli_fail("%s has no device %ld; 'phasectl calibrate' lists them", path,
		                request->device);
	if (!device)
		return EXIT_SUCCESS;

	wrong = device_from_json(device, &training->device);
	if (wrong)
		return cli_fail(
			"%s: a device's \"%s\" is missing or wrong; run 'phasectl calibrate' again",
			path, wrong);
	wrong = training_from_json(training, json_object_get(object, "training"));
	if (wrong)
		return cli_fail(
			"%s: \"%s\" of the training is missing or wrong; run 'phasectl offload --train' again",
			path, wrong);
	return EXIT_SUCCESS;
}

static int advise(const struct cli *cli, const struct training *training, const char *argument)
{
	CLEANUP(run_done) struct run run = { 0 };
	CLEANUP(study_done) struct study study = { 0 };
	const struct run_process *process;
	const struct run_loop *loop;
	const struct blend *step = &study.slow.baseline.pace.mean;
	struct advisor advisor;

	if (view_load(cli, argument, &run) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	process = view_subject(&run, argument);
	loop = process ? run_process_main_loop(process) : NULL;
	if (!loop)
		return view_fail_no_loop(process, argument);
	if (study_init(&study, &run, process, loop) < 0)
		return cli_fail("out of memory");

	if (step->usage[USAGE_DEVICE_NS] > DEVICE_SHARE_MAX * step->ns)
		return offers_show(&study, NULL,
		                   "the job already uses a device; 'phasectl report' says how well",
		                   cli->json);
	if (!training->device.name[0])
		return offers_show(
			&study, NULL,
			"no device is calibrated; run 'phasectl calibrate' on a machine that has one",
			cli->json);
	if (!streq(process->job->start->cpu, training->machine.cpu))
		return offers_show(
			&study, NULL,
			"the job ran on another CPU than the machine file's; run it there, or give --machine the file of its own",
			cli->json);

	advisor_init(&advisor, &training->machine, &training->device, training->lessons,
	             training->n_lessons, NULL);
	return offers_show(&study, &advisor, NULL, cli->json);
}

static int offload(const struct cli *cli, const struct train_request *request, bool trains,
                   const char *argument)
{
	CLEANUP(freep) struct training *training = calloc(1, sizeof(*training));
	int r;

	if (!training)
		return cli_fail("out of memory");

	r = trains ? train(cli, request, training) : read_training(request, training);
	if (r != EXIT_SUCCESS)
		return r;
	if (argument)
		return advise(cli, training, argument);
	if (training->n_lessons == 0)
		return cli_fail("the device has no tree yet; 'phasectl offload --train' fits one");
	return tree_show(training, cli->json);
}

int command_offload(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "machine", required_argument, NULL, 'm' },
		{ "device", required_argument, NULL, 'd' },
		{ "train", no_argument, NULL, 'T' },
		{ "threads", required_argument, NULL, 'n' },
		{ "timeout", required_argument, NULL, 't' },
		{ "tree", no_argument, NULL, 'r' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct train_request request = { .device = -1, .timeout_ns = HELPER_TIMEOUT_NS };
	bool trains = false, tree = false;
	struct cli own = *cli;
	uint64_t index;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 'm':
			request.machine = optarg;
			break;
		case 'd':
			if (parse_count(optarg, &index) < 0)
				return cli_usage("offload", "--device takes a number, not '%s'",
				                 optarg);
			request.device = (long)index;
			break;
		case 'T':
			trains = true;
			break;
		case 'n':
			if (parse_count(optarg, &request.threads) < 0 || request.threads == 0 ||
			    request.threads > THREADS_MAX)
				return cli_usage("offload", "--threads takes 1 to %d, not '%s'",
				                 THREADS_MAX, optarg);
			break;
		case 't':
			if (helper_parse_timeout("offload", optarg, &request.timeout_ns) != 0)
				return EXIT_USAGE;
			break;
		case 'r':
			tree = true;
			break;
		case 'j':
			own.json = true;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("offload", c, argv);
		}
	}
	if (argc - optind != !(trains || tree))
		return cli_usage("offload", "give one log or PID, or else --train or --tree");
	if (request.threads > 0 && !trains)
		return cli_usage("offload", "--threads is for --train");
	if (trains && streq(request.machine, "-"))
		return cli_usage("offload", "--train needs a file to add to, not standard output");
	return offload(&own, &request, trains, argv[optind]);
}
