/* SPDX-License-Identifier: MIT */
#include "view/export.h"
#include "event/write.h"
#include "log/reader.h"
#include "util/fd.h"
#include "view/load.h"
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

/* Formats need only the latest steps from the run. */
#define STEPS_KEPT 4096

static int help(void)
{
	puts("Usage: phasectl export --format FORMAT [PID | LOG]...\n\n"
	     "Write runs to stdout for other tools. LOG may be - for standard input.\n"
	     "Without an argument, prometheus covers all of the daemon's jobs.\n\n"
	     "  -f, --format FORMAT  trace       steps and phases, for ui.perfetto.dev\n"
	     "                       csv         a row an iteration\n"
	     "                       folded      the calls of the steps, for flame graphs\n"
	     "                       events      an event log, as of a stored job\n"
	     "                       prometheus  metrics, for node_exporter's text files\n"
	     "  --loop ID            only this loop's steps, and only its process\n"
	     "  -h, --help           print this");
	return EXIT_SUCCESS;
}

static const struct export_format *find_format(const char *name)
{
	static const struct export_format *const formats[] = { &export_trace, &export_csv,
		                                               &export_events, &export_folded,
		                                               &export_prometheus };

	FOREACH(format, formats, ELEMENTSOF(formats))
		if (strcasecmp((*format)->name, name) == 0)
			return *format;
	return NULL;
}

static void exporter_done(struct exporter *exporter)
{
	run_done(&exporter->run);
	map_done(&exporter->tracks);
}

static int take(void *context, const struct event *event)
{
	struct exporter *exporter = context;
	int r = run_add(&exporter->run, event);
	bool wanted = exporter->run.latest_process ||
	              (exporter->run.latest_job && exporter->format->takes_all);

	return r == 0 && wanted && exporter->format->take ? exporter->format->take(exporter, event)
	                                                  : r;
}

static int read_all(const struct cli *cli, char **arguments, int n, const struct view_sink *sink)
{
	for (int i = 0; i < MAX(n, 1); i++)
		if (view_read(cli, n > 0 ? arguments[i] : NULL, sink) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

/* A loop's early steps may bear an id that it later replaced, so the input is read twice. */
struct spool {
	struct run run;
	FILE *file;
};

static void spool_done(struct spool *spool)
{
	run_done(&spool->run);
	fclosep(&spool->file);
}

static int spool_take(void *context, const struct event *event)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };
	struct spool *spool = context;

	if (event->type == EVENT_UNKNOWN)
		return 0;
	if (event_write(event, &line) < 0)
		return -ENOMEM;
	fwrite(line.data, 1, line.size, spool->file);
	return run_add(&spool->run, event);
}

static bool concerns(const struct event *event, const struct run_process *process,
                     const struct run_loop *loop)
{
	if (!streq(event->job_id ?: "", process->job->id))
		return false;
	if (event->type == EVENT_ITERATION)
		return event->pid == process->pid &&
		       run_process_loop(process, event->iteration.loop) == loop;
	return event->pid == process->pid || event->type == EVENT_START || event->type == EVENT_END;
}

static int read_loop(const struct cli *cli, char **arguments, int n, struct exporter *exporter)
{
	CLEANUP(spool_done) struct spool spool = { .run.max_steps = STEPS_KEPT, .file = tmpfile() };
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = -1 };
	const struct view_sink sink = { spool_take, &spool, &exporter->run.broken_lines };
	const struct run_process *process;
	const struct run_loop *loop;
	struct error error;
	struct event event;
	int r;

	if (!spool.file)
		return cli_fail("cannot create a temporary file: %m");
	if (read_all(cli, arguments, n, &sink) ||
	    view_find_loop(&spool.run, exporter->loop, arguments[0], &process, &loop))
		return EXIT_FAILURE;
	reader.fd = fileno(spool.file);
	if (fflush(spool.file) != 0 || ferror(spool.file) || lseek(reader.fd, 0, SEEK_SET) < 0)
		return cli_fail("cannot write a temporary file: %m");

	while ((r = log_reader_next(&reader, &event, &error)) > 0)
		if (concerns(&event, process, loop) && take(exporter, &event) < 0)
			return cli_fail("out of memory");
	return r < 0 ? cli_fail("cannot read a temporary file: %s", error.message) : EXIT_SUCCESS;
}

static int export(const struct cli *cli, const struct export_format *format, uint64_t loop,
                  char **arguments, int n)
{
	CLEANUP(exporter_done)
	struct exporter exporter = {
		.run.max_steps = STEPS_KEPT,
		.format = format,
		.loop = loop,
		.tracks = MAP_OF(struct run_job *),
	};
	const struct view_sink sink = { take, &exporter, &exporter.run.broken_lines };

	if (loop ? read_loop(cli, arguments, n, &exporter) : read_all(cli, arguments, n, &sink))
		return EXIT_FAILURE;
	if (run_settle(&exporter.run) < 0 || (format->finish && format->finish(&exporter) < 0))
		return cli_fail("out of memory");
	return EXIT_SUCCESS;
}

int command_export(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "loop", required_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const struct export_format *format = NULL;
	uint64_t loop = 0;

	for (int c; (c = getopt_long(argc, argv, ":f:h", options, NULL)) != -1;) {
		switch (c) {
		case 'f':
			format = find_format(optarg);
			if (!format)
				return cli_usage(
					"export",
					"unknown format '%s': choose trace, csv, folded, events or prometheus",
					optarg);
			break;
		case 'l':
			if (view_parse_loop("export", optarg, &loop) != 0)
				return EXIT_USAGE;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("export", c, argv);
		}
	}
	if (!format)
		return cli_usage("export",
		                 "give --format trace, csv, folded, events or prometheus");
	if (optind == argc && (loop || format != &export_prometheus))
		return cli_usage("export", "give a log or a PID");
	return export(cli, format, loop, argv + optind, argc - optind);
}
