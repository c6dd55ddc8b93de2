/* SPDX-License-Identifier: MIT */
#include "machine/file.h"
#include "output.h"
#include "skeleton/plan.h"
#include "skeleton/skeleton-parts.h"
#include "util/fd.h"
#include "view/load.h"
#include "view/text.h"
#include <ctype.h>
#include <getopt.h>

struct request {
	const char *output;
	const char *machine;
};

static int help(void)
{
	puts("Usage: phasectl skeleton [OPTIONS] (PID | LOG)...\n\n"
	     "Write a small C program that computes, touches memory and communicates as the job's\n"
	     "steps do. Run anywhere, it prints how long a step of the job would take there.\n\n"
	     "  -o, --output FILE    write it there, and not to standard output\n"
	     "  --measured-on FILE   what 'calibrate' wrote where the job ran, if that is not here\n"
	     "  -h, --help           print this");
	return EXIT_SUCCESS;
}

static void write_numbers(FILE *file, const struct skeleton *skeleton)
{
	fprintf(file, "#define RANKS %zu\n#define STEP_NS %.6e\n\n", skeleton->n_ranks,
	        skeleton->step_ns);
	fprintf(file,
	        "/* A turn is some work and one exchange. More turns give a steadier answer. */\n"
	        "#define TURNS %ju\n#define TURNS_PER_STEP %.6e\n\n"
	        "/* The part of a turn's work that is done, and that by which ranks are slower in turn. */\n"
	        "#define SHRINK %.6e\n#define SWAY %.6e\n\n",
	        (uintmax_t)skeleton->turns, skeleton->turns_per_step, skeleton->shrink,
	        skeleton->sway);

	fputs("static const struct rank ranks[RANKS] = {\n", file);
	FOREACH(rank, skeleton->ranks, skeleton->n_ranks)
		fprintf(file, "\t{ %.0f, %.6g, %.6g, %.6g, %.6g, %.6g, %.6g },\n", rank->threads,
		        rank->scalar_rounds, rank->vector_rounds, rank->swept_bytes,
		        rank->array_bytes, rank->faults, rank->sleep_ns);
	fputs("};\n\nstatic const struct link links[] = {\n", file);
	FOREACH(link, skeleton->links, skeleton->n_links)
		fprintf(file, "\t{ %jd, %jd, %.7g, %.6g },\n", (intmax_t)link->from,
		        (intmax_t)link->to, link->calls, link->bytes);
	fputs("\t{ -1, -1, 0, 0 },\n};\n\nstatic const struct collective collectives[] = {\n",
	      file);
	FOREACH(collective, skeleton->collectives, skeleton->n_collectives) {
		fputs("\t{ ", file);
		for (const char *c = message_pattern_names[collective->pattern]; *c; c++)
			fputc(toupper(*c), file);
		fprintf(file, ", %.7g, %.6g },\n", collective->calls, collective->bytes);
	}
	fputs("\t{ NONE, 0, 0 },\n};\n", file);
}

/* Copies the template up to a line, and returns what follows that. */
static const char *write_until(FILE *file, const char *text, const char *line)
{
	const char *end = strstr(text, line);

	fwrite(text, 1, end - text, file);
	return end + strlen(line);
}

static int write_program(const char *path, const struct skeleton *skeleton)
{
	CLEANUP(fclosep) FILE *file = NULL;
	const char *rest;

	if (output_create("skeleton", path, CONTENT_OTHER, &file) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	rest = write_until(file, SKELETON_TEMPLATE, "#include \"machine/kernels.h\"\n");
	fputs(SKELETON_KERNELS, file);
	rest = write_until(file, rest, "#include \"skeleton/numbers.h\"\n");
	write_numbers(file, skeleton);
	fputs(rest, file);
	return fflush(file) != 0 || ferror(file) ? cli_fail("cannot write %s: %m", path)
	                                         : EXIT_SUCCESS;
}

static void say_how(const char *path, const struct skeleton *skeleton)
{
	bool has_threads = false;

	FOREACH(rank, skeleton->ranks, skeleton->n_ranks)
		has_threads |= rank->threads > 1;
	printf("It runs for about %s:\n  %s -O2%s -o skeleton %s && %s./skeleton\n",
	       format_duration(skeleton->step_ns * skeleton->shrink * (double)skeleton->turns /
	                       skeleton->turns_per_step)
	               .text,
	       skeleton->n_ranks > 1 ? "mpicc" : "cc", has_threads ? " -fopenmp" : "",
	       phrase_format("%s", path).text,
	       skeleton->n_ranks > 1 ? phrase_format("mpirun -n %zu ", skeleton->n_ranks).text
	                             : "");
}

static int make(const struct request *request, const struct study *study, const char *argument)
{
	CLEANUP(skeleton_done) struct skeleton skeleton = { 0 };
	const char *cpu = study->process->job->start->cpu;
	struct machine machine;
	struct error error;

	if (request->machine && machine_read(request->machine, &machine) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (skeleton_check(study, &error) < 0)
		return cli_fail("%s", error.message);
	if (!request->machine && machine_for_cpu(cpu, &machine) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (machine.n_sweeps == 0)
		return machine_fail_foreign(argument, cpu);
	if (skeleton_plan(&skeleton, study, &machine, &error) < 0)
		return cli_fail("%s", error.message);
	if (skeleton.renumbered)
		cli_warn(
			"the job has communicators of its own; the skeleton takes their ranks for those of MPI_COMM_WORLD");

	if (write_program(request->output, &skeleton) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (!streq(request->output, "-"))
		say_how(request->output, &skeleton);
	return EXIT_SUCCESS;
}

static int load(const struct cli *cli, const struct request *request, char **arguments, size_t n)
{
	CLEANUP(run_done) struct run run = { 0 };
	CLEANUP(studies_done) struct studies studies = { 0 };

	if (view_load_all(cli, arguments, n, &run) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (studies_init(&studies, &run) < 0)
		return cli_fail("out of memory");
	if (studies.n == 0 || !studies.items->loop)
		return view_fail_no_loop(run_lead(&run), arguments[0]);
	return make(request, studies.items, arguments[0]);
}

int command_skeleton(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "measured-on", required_argument, NULL, 'b' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { .output = "-" };

	for (int c; (c = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
		switch (c) {
		case 'o':
			request.output = optarg;
			break;
		case 'b':
			request.machine = optarg;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("skeleton", c, argv);
		}
	}
	if (optind == argc)
		return cli_usage("skeleton", "give a log or a PID");
	return output_check("skeleton", request.output, CONTENT_OTHER)
	               ?: load(cli, &request, argv + optind, argc - optind);
}
