/* SPDX-License-Identifier: MIT */

/*
 * A kernel's traits come by the same way as a job's: it runs under `phasectl run`, and they are
 * read from the log. So what phased sees wrongly in a job, it has also seen wrongly in its lessons.
 */

#include "offload/train.h"
#include "machine/file.h"
#include "machine/measure.h"
#include "offload/devices.h"
#include "offload/helper.h"
#include "output.h"
#include "session/host.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"
#include "view/load.h"
#include <errno.h>
#include <math.h>
#include <sys/times.h>
#include <unistd.h>

/* Fewer kernels than this cannot show when a device helps. */
#define LESSONS_MIN 8

/* With more of other programs' work, the host and the device no longer run side by side. */
#define OTHERS_CORES_MAX 0.25

struct trainer {
	const struct cli *cli;
	struct helper helper;
	struct phrase device; /* both as options of the helper */
	struct phrase threads;
};

/* Those of the heaviest phase that can have a verdict, or else of the heaviest. */
static int read_traits(const struct run *run, struct traits *traits)
{
	CLEANUP(studies_done) struct studies studies = { 0 };
	const struct study *study;
	struct workload workload;

	*traits = (struct traits){ .obstacle = "its steps were not found" };
	if (studies_init(&studies, run) < 0)
		return cli_fail("out of memory");
	study = studies.items;
	if (studies.n == 0 || !study->loop)
		return EXIT_SUCCESS;
	if (workload_measure(study->process, study->loop, &workload) < 0)
		return cli_fail("out of memory");

	FOREACH(phase, study->phases, study->n_phases) {
		struct traits own = traits_measure(study, &workload, phase);

		if (phase == study->phases || (traits->obstacle && !own.obstacle))
			*traits = own;
	}
	return EXIT_SUCCESS;
}

static int observe(const struct trainer *trainer, struct lesson *lesson)
{
	const char *const command[] = {
		"/proc/self/exe",
		"run",
		"--quiet",
		"--budget=10",
		"--param=suite=1",
		"--output=-",
		"--",
		trainer->helper.path,
		"steps",
		trainer->threads.text,
		lesson->kernel,
		NULL,
	};
	CLEANUP(run_done) struct run run = { 0 };
	struct error error;
	CLEANUP(closep) int fd = helper_capture(&trainer->helper, command, &error);

	if (fd < 0)
		return cli_fail("cannot follow %s: %s", lesson->kernel, error.message);
	return view_load(trainer->cli, phrase_format("/proc/self/fd/%d", fd).text, &run)
	               ?: read_traits(&run, &lesson->traits);
}

static int sweep(const struct trainer *trainer, struct lesson *lesson)
{
	const char *const command[] = { trainer->helper.path,  "sweep",        trainer->device.text,
		                        trainer->threads.text, lesson->kernel, NULL };
	struct error error = { "its times make no sense; check the driver with clinfo" };
	json_auto_t *times = helper_ask(&trainer->helper, command, &error);

	return lesson_take_sweep(lesson, times) ? EXIT_SUCCESS
	                                        : cli_fail("%s: %s", lesson->kernel, error.message);
}

/* The machine's CPU time in user space, without that of our children. NaN if it is unknown. */
static double others_cpu_s(void)
{
	CLEANUP(fclosep) FILE *file = fopen("/proc/stat", "re");
	char line[256], *next = line + strlen("cpu");
	struct tms own;
	double ticks;

	if (!file || !fgets(line, sizeof(line), file))
		return NAN;

	times(&own);
	ticks = strtod(next, &next);
	ticks += strtod(next, NULL); /* of niced programs */
	return (ticks - (double)own.tms_cutime) / (double)sysconf(_SC_CLK_TCK);
}

static int run_suite(const struct trainer *trainer, struct training *training)
{
	struct error error;
	json_auto_t *names =
		helper_ask(&trainer->helper,
	                   (const char *[]){ trainer->helper.path, "kernels", NULL }, &error);
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	double others_s = others_cpu_s(), others_cores;
	size_t n_known = 0;

	if (!names)
		return cli_fail("%s", error.message);

	training->n_lessons = MIN(json_array_size(names), TREE_EXAMPLES_MAX);
	for (size_t i = 0; i < training->n_lessons; i++) {
		struct lesson *lesson = &training->lessons[i];

		text_copy(lesson->kernel, sizeof(lesson->kernel),
		          json_string_value(json_array_get(names, i)));
		if (text_is_terminal(stderr))
			cli_warn("[%zu/%zu] %s", i + 1, training->n_lessons, lesson->kernel);
		if (sweep(trainer, lesson) != EXIT_SUCCESS ||
		    observe(trainer, lesson) != EXIT_SUCCESS)
			return EXIT_FAILURE;
		if (lesson->traits.obstacle)
			cli_warn("%s teaches nothing: %s", lesson->kernel, lesson->traits.obstacle);
		n_known += !lesson->traits.obstacle;
	}

	others_cores = (others_cpu_s() - others_s) * NS_PER_S /
	               (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
	if (others_cores > OTHERS_CORES_MAX)
		cli_warn(
			"other programs kept %.1f cores busy, so the tree may be wrong; train again on an idle machine",
			others_cores);
	if (n_known < LESSONS_MIN)
		return cli_fail(
			"the work of only %zu kernels could be counted; 'phasectl doctor' says what is missing",
			n_known);
	return EXIT_SUCCESS;
}

/* From the file that is to be written, if it is there. */
static int know_host(const char *path, struct machine *ret)
{
	char cpu[sizeof(ret->cpu)];
	struct error error;

	if (access(path, F_OK) < 0)
		return machine_measure(ret, &error) < 0 ? cli_fail("%s", error.message)
		                                        : EXIT_SUCCESS;
	if (machine_read(path, ret) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	host_cpu(cpu, sizeof(cpu));
	if (!streq(cpu, ret->cpu))
		return cli_fail("%s is of another CPU (%s); name a new file with --machine", path,
		                ret->cpu);
	return EXIT_SUCCESS;
}

int train(const struct cli *cli, const struct train_request *request, struct training *ret)
{
	CLEANUP(freep) char *kept = machine_default_path();
	const char *path = request->machine ?: kept;
	json_auto_t *devices = NULL, *object = NULL;
	struct trainer trainer = { .cli = cli };
	const json_t *chosen;
	struct error error;

	if (!path)
		return cli_fail(
			"neither HOME nor XDG_CACHE_HOME is set; name a file with --machine");
	if (output_check("offload", request->machine, CONTENT_OTHER) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (helper_find(&trainer.helper, request->timeout_ns, &error) < 0 ||
	    !(devices = devices_measure(request->timeout_ns, &error)))
		return cli_fail("%s", error.message);
	chosen = devices_choose(devices, request->device);
	if (!chosen)
		return cli_fail("there is no device %ld; 'phasectl calibrate' lists them",
		                request->device);
	if (know_host(path, &ret->machine) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	device_from_json(chosen, &ret->device);
	trainer.device = phrase_format("--device=%d",
	                               (int)json_integer_value(json_object_get(chosen, "index")));
	trainer.threads =
		phrase_format("--threads=%.0f", request->threads ? (double)request->threads
	                                                         : fmax(ret->machine.cores - 1, 1));
	if (run_suite(&trainer, ret) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	object = machine_to_json(&ret->machine);
	json_object_set(object, "devices", devices);
	json_object_set_new(object, "training", training_to_json(ret));
	return machine_write(request->machine, object);
}
