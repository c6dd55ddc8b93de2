/* SPDX-License-Identifier: MIT */
#include "view/document.h"
#include "view/load.h"
#include <getopt.h>
#include <math.h>

/* Smaller ranges with fewer of the addresses are only added up in the table. */
#define SHOWN_SHARE_MIN 0.01

static int help(void)
{
	puts("Usage: phasectl memory [--json] (PID | LOG)\n\n"
	     "Show which memory each phase of a step uses, and which is used only now and then or\n"
	     "not at all. LOG may be - for standard input.\n\n"
	     "  --json      output for programs, with every range\n"
	     "  -h, --help  print this");
	return EXIT_SUCCESS;
}

static const char *label_of(const struct run_process *process, uint64_t id)
{
	FOREACH(phase, process->phases, process->n_phases)
		if (phase->id == id && phase->label)
			return phase->label;
	return "unknown";
}

/* How often each byte is moved in a step. */
static double reuse_of(const struct event_use *use)
{
	return use->bytes && use->traffic_bytes ? (double)use->traffic_bytes / (double)use->bytes
	                                        : NAN;
}

static uint64_t page_bytes_of(const struct event_range *range)
{
	return isnan(range->huge_share) ? 0 : range->huge_share > 0.5 ? 2 * MIB : 4 * KIB;
}

static json_t *document_range(const struct run_process *process, const struct event_range *range)
{
	json_t *uses = json_array(), *nodes = json_array();

	FOREACH(node, range->nodes, range->n_nodes)
		document_append(&nodes, document_whole((double)*node));
	FOREACH(use, range->uses, range->n_uses)
		document_append(&uses, json_pack("{so so ss so so so so}", "phase",
		                                 document_count(use->phase), "label",
		                                 document_text(label_of(process, use->phase)),
		                                 "access", region_access_names[use->access],
		                                 "bytes", document_count(use->bytes), "share",
		                                 document_real(use->share), "traffic_bytes",
		                                 document_count(use->traffic_bytes), "reuse",
		                                 document_real(reuse_of(use))));
	/* clang-format off */
	return json_pack("{ss ss ss so so ss so so so so so so so so}",
		"start", phrase_format("0x%jx", (uintmax_t)range->start).text,
		"end", phrase_format("0x%jx", (uintmax_t)range->end).text,
		"temperature", temperature_names[range->temperature],
		"region", document_count(range->region),
		"name", document_text(range->name),
		"backing", region_backing_names[range->backing],
		"resident_bytes", document_whole((double)range->resident_bytes),
		"huge_share", document_real(range->huge_share),
		"page_bytes", document_count(page_bytes_of(range)),
		"nodes", nodes,
		"period", document_count(range->period),
		"next_index", document_count(range->next_index),
		"sure", document_real(range->sure),
		"uses", uses);
	/* clang-format on */
}

static int print_json(const struct run_process *process)
{
	json_t *object = document_identity(process), *regions = json_array();

	FOREACH(range, process->memory->regions, process->memory->n_regions)
		document_append(&regions, document_range(process, range));
	document_merge(
		&object,
		json_pack("{so so so so}", "index", document_whole((double)process->memory->index),
	                  "addresses", document_count(process->memory->addresses), "resident_bytes",
	                  document_count(process->status ? process->status->resident_bytes : 0),
	                  "regions", regions));
	return cli_print_json(object);
}

static struct phrase words_use(const struct event_range *range)
{
	if (range->temperature == TEMPERATURE_PERIODIC)
		return phrase_format("every %ju steps, next at %ju", (uintmax_t)range->period,
		                     (uintmax_t)range->next_index);
	if (range->temperature == TEMPERATURE_COLD)
		return phrase_format("cold, %s sure", format_percent(fmin(range->sure, 0.99)).text);
	return phrase_format("%s", temperature_names[range->temperature]);
}

/* "2M 0,1". */
static struct phrase words_pages(const struct event_range *range)
{
	uint64_t bytes = page_bytes_of(range);
	struct phrase words = phrase_format("%s", bytes == 0 ? "-" : bytes < MIB ? "4K" : "2M");

	FOREACH(node, range->nodes, range->n_nodes)
		words = phrase_format("%s%s%ju", words.text, node == range->nodes ? " " : ",",
		                      (uintmax_t)*node);
	return words;
}

static struct phrase words_bytes(uint64_t bytes)
{
	return phrase_format("%s", bytes ? format_bytes((double)bytes).text : "-");
}

static void print_range(const struct run_process *process, const struct event_range *range)
{
	printf("%10s  %s %s %s\n", format_bytes((double)range->resident_bytes).text,
	       phrase_pad(words_use(range).text, 28).text,
	       phrase_pad(words_pages(range).text, 9).text, phrase_fit(range->name, 29).text);
	FOREACH(use, range->uses, range->n_uses) {
		double reuse = reuse_of(use);

		if (use == range->uses || use->share >= SHOWN_SHARE_MIN / 2)
			printf("%10s  %-10s %9s %9s %6s  %s\n", format_percent(use->share).text,
			       region_access_names[use->access], words_bytes(use->bytes).text,
			       words_bytes(use->traffic_bytes).text,
			       isnan(reuse) ? "-" : phrase_format("%.*f", reuse < 10, reuse).text,
			       phrase_fit(label_of(process, use->phase), 29).text);
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct event_range *a = left, *b = right;

	return COMPARE(a->temperature, b->temperature) ?: COMPARE(b->resident_bytes, a->resident_bytes) ?: COMPARE(a->start, b->start);
}

static int print_table(const struct run_process *process)
{
	const struct event_memory *memory = process->memory;
	CLEANUP(freep) struct event_range *ranges = calloc(memory->n_regions + 1, sizeof(*ranges));
	double totals[TEMPERATURE_COLD + 1] = { 0 }, all = 0, rest = 0;

	if (!ranges)
		return cli_fail("out of memory");
	for (size_t i = 0; i < memory->n_regions; i++) {
		ranges[i] = memory->regions[i];
		totals[ranges[i].temperature] += (double)ranges[i].resident_bytes;
		all += (double)ranges[i].resident_bytes;
	}
	qsort(ranges, memory->n_regions, sizeof(*ranges), compare_ranges);

	printf("%s\n%s hot, %s periodic and %s cold at step %ju, by %ju sampled addresses\n\n",
	       words_process(process, TEXT_COLUMNS - 26).text,
	       format_bytes(totals[TEMPERATURE_HOT]).text,
	       format_bytes(totals[TEMPERATURE_PERIODIC]).text,
	       format_bytes(totals[TEMPERATURE_COLD]).text, (uintmax_t)memory->index,
	       (uintmax_t)memory->addresses);
	printf("%10s  %-28s %-9s %s\n%10s  %-10s %9s %9s %6s  %s\n", "RESIDENT", "USED",
	       "PAGE NODE", "WHAT", "SHARE", "ACCESS", "SPAN", "TRAFFIC", "REUSE", "PHASE");
	FOREACH(range, ranges, memory->n_regions)
		if ((double)range->resident_bytes >= SHOWN_SHARE_MIN * all ||
		    (range->n_uses > 0 && range->uses->share >= SHOWN_SHARE_MIN))
			print_range(process, range);
		else
			rest += (double)range->resident_bytes;

	rest += process->status ? fmax((double)process->status->resident_bytes - all, 0) : 0;
	if (rest > 0)
		printf("%10s  in smaller pieces, or too few samples to tell\n",
		       format_bytes(rest).text);
	return EXIT_SUCCESS;
}

int command_memory(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	CLEANUP(run_done) struct run run = { 0 };
	const struct run_process *process;
	bool json = cli->json;

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (c == 'h')
			return help();
		if (c != 'j')
			return cli_bad_option("memory", c, argv);
		json = true;
	}
	if (argc - optind != 1)
		return cli_usage("memory", "give one log or PID");
	if (view_load(cli, argv[optind], &run) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	process = view_subject(&run, argv[optind]);
	if (!process || !run_process_main_loop(process))
		return view_fail_no_loop(process, argv[optind]);
	if (!process->memory)
		return cli_fail(
			"%s has no survey of its memory: that takes data addresses and a few seconds of steps, and old logs have none",
			phrase_format("%s", argv[optind]).text);
	return json ? print_json(process) : print_table(process);
}
