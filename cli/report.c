/* SPDX-License-Identifier: MIT */
#include "output.h"
#include "util/fd.h"
#include "view/document.h"
#include "view/load.h"
#include "view/page.h"
#include "view/summary.h"
#include <getopt.h>

static int help(void)
{
	puts("Usage: phasectl report [OPTIONS] (PID | LOG)...\n\n"
	     "Summarise a run: step time, findings, slow steps, ranks, phases and memory.\n"
	     "The logs of several ranks or hosts are merged. LOG may be - for standard input.\n\n"
	     "  --html FILE  also write one self-contained page; for -, only that, to stdout\n"
	     "  --loop ID    describe this loop, not the main one\n"
	     "  --json       output for programs\n"
	     "  -h, --help   print this");
	return EXIT_SUCCESS;
}

static int write_page(const char *path, const struct run *run, const struct studies *studies)
{
	CLEANUP(buffer_done) struct buffer page = { 0 };
	CLEANUP(fclosep) FILE *file = NULL;
	int status;

	if (page_build(run, studies, &page) < 0)
		return cli_fail("out of memory");

	status = output_create("report", path, CONTENT_OTHER, &file);
	if (status == 0 && (fwrite(page.data, page.size, 1, file) != 1 || fflush(file) != 0))
		return cli_fail("cannot write %s: %m", path);
	return status;
}

static int study(const struct run *run, uint64_t id, const char *argument, struct studies *studies)
{
	const struct run_process *process = NULL;
	const struct run_loop *loop = NULL;

	if (id && view_find_loop(run, id, argument, &process, &loop) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if ((id ? studies_init_loop(studies, run, process, loop) : studies_init(studies, run)) < 0)
		return cli_fail("out of memory");
	return EXIT_SUCCESS;
}

static int report(const struct run *run, const struct studies *studies, const char *html, bool json)
{
	if (html && write_page(html, run, studies) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (streq(html, "-"))
		return EXIT_SUCCESS;
	if (json)
		return cli_print_json(document_report(run, studies));

	summary_print(run, studies);
	if (html)
		printf("\nThe page is in %s\n", phrase_format("%s", html).text);
	return EXIT_SUCCESS;
}

int command_report(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "html", required_argument, NULL, 'H' },
		{ "loop", required_argument, NULL, 'l' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	CLEANUP(run_done) struct run run = { 0 };
	CLEANUP(studies_done) struct studies studies = { 0 };
	const char *html = NULL;
	uint64_t loop = 0;
	bool json = cli->json;
	int status;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 'H':
			html = optarg;
			break;
		case 'l':
			if (view_parse_loop("report", optarg, &loop) != 0)
				return EXIT_USAGE;
			break;
		case 'j':
			json = true;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("report", c, argv);
		}
	}
	status = output_check("report", html, CONTENT_OTHER);
	if (status != 0)
		return status;
	if (optind == argc)
		return cli_usage("report", "give a log or a PID");
	if (view_load_all(cli, argv + optind, argc - optind, &run) ||
	    study(&run, loop, argv[optind], &studies))
		return EXIT_FAILURE;
	return report(&run, &studies, html, json);
}
