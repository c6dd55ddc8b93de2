/* SPDX-License-Identifier: MIT */
#include "insight/compare.h"
#include "insight/identity.h"
#include "util/parse.h"
#include "view/document.h"
#include "view/load.h"
#include <getopt.h>
#include <math.h>

#define THRESHOLD_DEFAULT 0.05
#define PHASES_SHOWN 10

/* Rows below this share of the step, in both runs, are left out of the text. */
#define ROW_SHARE_MIN 0.005

struct request {
	char **arguments;
	double threshold;
	uint64_t loop;
	bool json;
};

static const char *const verdict_names[] = {
	[COMPARISON_SAME] = "same",
	[COMPARISON_SLOWER] = "slower",
	[COMPARISON_FASTER] = "faster",
	[COMPARISON_UNDECIDED] = "undecided",
};

static int help(void)
{
	puts("Usage: phasectl diff [OPTIONS] A B\n\n"
	     "Compare the step time of two runs, without their warm-up, in all and by phase.\n"
	     "A and B are logs or PIDs. A log may hold several runs of one command.\n\n"
	     "  --threshold PERCENT  exit with 3 if B is slower by more than this, and neither\n"
	     "                       noise nor a change of the machine accounts for it (5)\n"
	     "  --loop ID            compare this loop of A, and the same code in B\n"
	     "  --json               output for programs\n"
	     "  -h, --help           print this");
	return EXIT_SUCCESS;
}

static bool is_significant(const struct change *change)
{
	return change->low > 0 || change->high < 0;
}

static bool is_regression(const struct comparison *comparison, double threshold)
{
	const struct change *step = &comparison->step_ns;

	return comparison->verdict == COMPARISON_SLOWER && step->b - step->a > threshold * step->a;
}

static json_t *change_to_json(const struct change *change)
{
	return json_pack("{so so so so so sb}", "a_ns", document_whole(change->a), "b_ns",
	                 document_whole(change->b), "change_ns",
	                 document_whole(change->b - change->a), "low_ns",
	                 document_whole(change->low), "high_ns", document_whole(change->high),
	                 "significant", is_significant(change));
}

static json_t *side_to_json(const struct comparison_side *side, double step_ns, double faults)
{
	json_t *object = document_identity(side->process);

	document_merge(&object,
	               json_pack("{sI sI sI sI so so}", "loop", (json_int_t)side->loop->id, "runs",
	                         (json_int_t)side->n_runs, "iterations",
	                         (json_int_t)side->iterations, "warmup", (json_int_t)side->n_warmup,
	                         "iteration_ns", document_whole(step_ns), "minor_faults",
	                         document_whole(faults)));
	return object;
}

static int print_json(const struct comparison *comparison, double threshold)
{
	const struct change *step = &comparison->step_ns,
			    *faults = &comparison->usage[USAGE_MINOR_FAULTS];
	const double *machine_ns = comparison->machine_ns;
	json_t *object = change_to_json(step), *phases = json_array(), *usage = json_object();

	FOREACH(phase, comparison->phases, comparison->n_phases) {
		json_t *row = json_pack("{so}", "label", document_text(phase->label));

		document_merge(&row, change_to_json(&phase->ns));
		document_append(&phases, row);
	}
	for (size_t i = 0; i <= USAGE_CPU_NS && !isnan(comparison->usage[i].a); i++)
		document_merge(&usage, json_pack("{so}", usage_keys[i],
		                                 change_to_json(&comparison->usage[i])));
	document_merge(&object, json_pack("{so so so sf sf sb so so so so}", "change",
	                                  document_real(step->b / step->a - 1), "low",
	                                  document_real(step->low / step->a), "high",
	                                  document_real(step->high / step->a), "confidence",
	                                  COMPARE_CONFIDENCE, "threshold", threshold, "regression",
	                                  is_regression(comparison, threshold), "a",
	                                  side_to_json(&comparison->a, step->a, faults->a), "b",
	                                  side_to_json(&comparison->b, step->b, faults->b),
	                                  "phases", phases, "usage", usage));
	document_merge(&object,
	               json_pack("{ss s{so so so}}", "verdict", verdict_names[comparison->verdict],
	                         "machine", "core_ns", document_whole(machine_ns[MACHINE_CORE]),
	                         "runqueue_ns", document_whole(machine_ns[MACHINE_RUNQUEUE]),
	                         "steal_ns", document_whole(machine_ns[MACHINE_STEAL])));
	return cli_print_json(object);
}

static void print_side(char letter, const struct comparison_side *side, double step_ns)
{
	printf("%c  %s\n   mean %s over %ju steps", letter,
	       words_process(side->process, TEXT_COLUMNS - 29).text, format_duration(step_ns).text,
	       (uintmax_t)side->iterations);
	if (side->n_runs > 1)
		printf(" of %zu runs", side->n_runs);
	if (side->n_warmup > 0)
		printf(", after a warm-up of %zu", side->n_warmup);
	putchar('\n');
	if (side->loop->about->n_where > 0)
		printf("   of %s\n", words_loop(side->loop).text);
}

static void print_heading(const char *title)
{
	printf("\n%-37s %9s %9s %9s %9s\n", title, "A", "B", "CHANGE", "+/-");
}

static void print_row(const char *name, const struct change *change, const struct change *step)
{
	if (change->a >= ROW_SHARE_MIN * step->a || change->b >= ROW_SHARE_MIN * step->b)
		printf("  %s %9s %9s %9s %9s%s\n", phrase_pad(name, 35).text,
		       format_duration(change->a).text, format_duration(change->b).text,
		       format_duration_change(change->b - change->a).text,
		       format_duration((change->high - change->low) / 2).text,
		       is_significant(change) ? " *" : "");
}

static void print_tables(const struct comparison *comparison)
{
	static const char *const names[] = {
		"user code", "kernel", "waiting for a core", "blocked", "spinning (sampled)",
	};
	const struct change *step = &comparison->step_ns,
			    *faults = &comparison->usage[USAGE_MINOR_FAULTS];

	if (!isnan(faults->a)) {
		print_heading("A step, measured");
		for (size_t i = 0; i < ELEMENTSOF(names); i++)
			print_row(names[i], &comparison->usage[i], step);
	}
	if (faults->a >= 1 || faults->b >= 1)
		printf("  %-35s %9.0f %9.0f %+9.0f %9.0f%s\n", "page faults", faults->a, faults->b,
		       faults->b - faults->a, (faults->high - faults->low) / 2,
		       is_significant(faults) ? " *" : "");
	if (comparison->n_phases > 0)
		print_heading("A step by phase, from samples");
	FOREACH(phase, comparison->phases, MIN(comparison->n_phases, PHASES_SHOWN))
		print_row(phase->label, &phase->ns, step);
}

static void print_doubt(const struct comparison *comparison)
{
	const double *ns = comparison->machine_ns;
	char slower = comparison->step_ns.b > comparison->step_ns.a ? 'B' : 'A';
	struct phrase cause = phrase_format(
		"No phase stands out from the others, as when a core is slower at one time than at another. "
		"Take several runs of each in turn, and put them into the two logs.");

	if (ns[MACHINE_RUNQUEUE] >= fmax(ns[MACHINE_CORE], ns[MACHINE_STEAL]))
		cause = phrase_format(
			"%c waited longer for a core. Repeat it on a quieter machine.", slower);
	else if (ns[MACHINE_STEAL] >= ns[MACHINE_CORE])
		cause = phrase_format(
			"The hypervisor took more time from %c. Repeat it when the host is quieter.",
			slower);
	print_hanging("", phrase_format("The machine may account for that. %s", cause.text).text);
}

static void print_text(const struct comparison *comparison, double threshold)
{
	const struct change *step = &comparison->step_ns;
	bool single = comparison->a.n_runs == 1 || comparison->b.n_runs == 1;
	const char *const headlines[] = {
		[COMPARISON_SAME] = "No clear change",
		[COMPARISON_SLOWER] = "B is slower",
		[COMPARISON_FASTER] = "B is faster",
		[COMPARISON_UNDECIDED] =
			single ? "Single runs cannot decide" : "These runs cannot decide",
	};

	print_side('A', &comparison->a, step->a);
	print_side('B', &comparison->b, step->b);
	printf("\n%s: %s a step, %s (95%% interval %s to %s)\n", headlines[comparison->verdict],
	       format_duration_change(step->b - step->a).text,
	       format_percent_change(step->b / step->a - 1).text,
	       format_percent_change(step->low / step->a).text,
	       format_percent_change(step->high / step->a).text);
	if (is_regression(comparison, threshold))
		printf("That is a regression: the threshold is %s.\n",
		       format_percent(threshold).text);
	else if (comparison->verdict == COMPARISON_UNDECIDED)
		print_doubt(comparison);
	else if (step->high > threshold * step->a)
		printf("A slowdown of over %s is neither shown nor ruled out: compare longer runs.\n",
		       format_percent(threshold).text);
	print_tables(comparison);
	puts("\n* marks a change beyond its 95% interval.");
	if (single)
		puts("Intervals cover the noise within a run. To cover that between runs as well,\n"
		     "put several into each log.");
}

static void warn_if_unlike(const struct run_process *a, const struct run_process *b)
{
	const char *cpu_a = a->job->start->cpu, *cpu_b = b->job->start->cpu;

	if (!streq(a->name, b->name))
		cli_warn("these are different programs, %s and %s", a->name, b->name);
	if (cpu_a && cpu_b && !streq(cpu_a, cpu_b))
		cli_warn("these ran on different processors, %s and %s", cpu_a, cpu_b);
}

static int load_side(const struct cli *cli, const char *argument, uint64_t loop, struct run *run,
                     struct comparison_side *ret)
{
	if (view_load(cli, argument, run) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	*ret = (struct comparison_side){ .run = run, .process = view_subject(run, argument) };
	if (loop)
		return view_find_loop(run, loop, argument, &ret->process, &ret->loop);
	ret->loop = ret->process ? run_process_main_loop(ret->process) : NULL;
	return ret->loop ? EXIT_SUCCESS : view_fail_no_loop(ret->process, argument);
}

/* Gives b the loop that a has. */
static int match_loops(const struct request *request, const struct comparison_side *a,
                       struct comparison_side *b)
{
	struct loop_identity of_a, of_b;

	if (loop_identify(a->process, a->loop, &of_a) < 0 ||
	    loop_identify(b->process, b->loop, &of_b) < 0)
		return cli_fail("out of memory");
	if (loop_is_same(&of_a, &of_b))
		return EXIT_SUCCESS;

	if (loop_find_same(b->process, &of_a, &b->loop) < 0)
		return cli_fail("out of memory");
	if (!b->loop)
		return cli_fail(
			"these are steps of different loops: %s has %s, and %s has %s; choose one that both have with 'phasectl explain --loops' and --loop, or run both with one --marker",
			request->arguments[0], of_a.name, request->arguments[1], of_b.name);
	if (!request->loop)
		cli_warn("the main loop of %s is another one, %s; comparing its %s instead",
		         request->arguments[1], of_b.name, words_loop(b->loop).text);
	return EXIT_SUCCESS;
}

static int diff(const struct cli *cli, const struct request *request)
{
	CLEANUP(run_done) struct run run_a = { 0 }, run_b = { 0 };
	CLEANUP(comparison_done) struct comparison comparison = { 0 };
	struct comparison_side a, b;
	struct error error;

	if (load_side(cli, request->arguments[0], request->loop, &run_a, &a) ||
	    load_side(cli, request->arguments[1], 0, &run_b, &b) || match_loops(request, &a, &b))
		return EXIT_FAILURE;
	if (comparison_init(&comparison, a, b, &error) < 0)
		return cli_fail("%s", error.message);

	warn_if_unlike(a.process, b.process);
	if (!request->json)
		print_text(&comparison, request->threshold);
	else if (print_json(&comparison, request->threshold) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	return is_regression(&comparison, request->threshold) ? EXIT_UNMET : EXIT_SUCCESS;
}

int command_diff(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "threshold", required_argument, NULL, 't' },
		{ "loop", required_argument, NULL, 'l' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { .threshold = THRESHOLD_DEFAULT, .json = cli->json };

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 't':
			if (parse_percent(optarg, &request.threshold) < 0 || request.threshold < 0)
				return cli_usage(
					"diff",
					"--threshold needs a percentage such as 5, not '%s'",
					optarg);
			break;
		case 'l':
			if (view_parse_loop("diff", optarg, &request.loop) != 0)
				return EXIT_USAGE;
			break;
		case 'j':
			request.json = true;
			break;
		case 'h':
			return help();
		default:
			return cli_bad_option("diff", c, argv);
		}
	}
	if (argc - optind != 2)
		return cli_usage("diff", "give two logs");
	request.arguments = argv + optind;
	return diff(cli, &request);
}
