/* SPDX-License-Identifier: MIT */
#include "util/parse.h"
#include "view/document.h"
#include "view/load.h"
#include "view/nest.h"
#include <getopt.h>
#include <math.h>

#define STEPS_DEFAULT 8
#define ROUTINE_STEPS 2
#define PHASES_SHOWN 8

#define UNSET UINT64_MAX

struct request {
	const char *source;
	uint64_t index;
	uint64_t top;
	uint64_t rank;
	uint64_t pid;
	uint64_t loop;
	bool all;
	bool loops;
	bool json;
};

static int help(void)
{
	puts("Usage: phasectl explain [OPTIONS] (PID | LOG) [INDEX]\n\n"
	     "Compare step INDEX, or the slowest steps, with a typical one, and say what\n"
	     "made the difference. LOG may be - for standard input.\n\n"
	     "  -n, --top N   how many steps to list (8)\n"
	     "  --all         list every slow step, routine or not\n"
	     "  --rank N      look at this MPI rank\n"
	     "  --pid PID     look at this process of the job\n"
	     "  --loop ID     look at this loop, not the main one\n"
	     "  --loops       show the nest of loops, and why each is the main one or not\n"
	     "  --json        output for programs\n"
	     "  -h, --help    print this");
	return EXIT_SUCCESS;
}

static const struct run_process *choose_process(const struct run *run,
                                                const struct request *request)
{
	const struct run_process *best = NULL;

	if (request->rank == UNSET && request->pid == UNSET && request->loop == UNSET)
		return view_subject(run, request->source);

	FOREACH(job, run->jobs, run->n_jobs)
		FOREACH(process, (*job)->processes, (*job)->n_processes)
			if ((request->rank == UNSET ||
			     (*process)->rank == (int64_t)request->rank) &&
			    (request->pid == UNSET || (*process)->pid == request->pid) &&
			    (request->loop == UNSET || run_process_loop(*process, request->loop)) &&
			    (!best || run_process_outweighs(*process, best)))
				best = *process;
	return best;
}

static const struct run_step *find_step(const struct run_loop *loop, uint64_t index)
{
	FOREACH(step, loop->steps, loop->n_steps)
		if (index >= step->index && index - step->index < step->count)
			return step;
	return NULL;
}

static json_t *verdict_to_json(const struct verdict *verdict)
{
	const struct run_step *step = verdict->step;
	json_t *causes = json_array();
	struct blend blend = { 0 };

	blend_add(&blend, step);
	blend_finish(&blend);
	FOREACH(reason, verdict->reasons, verdict->n_reasons)
		document_append(&causes, document_reason(reason));
	return json_pack(
		"{sI sI sI so so sb sb sb sb so so so}", "index", (json_int_t)step->index, "count",
		(json_int_t)step->count, "start_ns", (json_int_t)step->start_ns, "duration_ns",
		document_whole(run_step_ns(step)), "extra_ns", document_whole(verdict->extra_ns),
		"exact", (int)step->exact, "slow", verdict->slow, "routine",
		verdict->routine != NULL, "warmup", verdict->warmup, "cause",
		document_text(verdict->n_reasons ? cause_names[verdict->reasons[0].cause] : NULL),
		"causes", causes, "usage", document_usage(&blend));
}

static int print_json(const struct slow_steps *slow, const struct verdict *verdicts, size_t n,
                      const struct quality *quality)
{
	json_t *object = document_identity(slow->baseline.process), *steps = json_array();

	FOREACH(verdict, verdicts, n)
		document_append(&steps, verdict_to_json(verdict));
	document_merge(&object, document_pace(slow->baseline.loop, &slow->baseline.pace));
	document_merge(&object, document_slow_steps(slow));
	document_merge(&object,
	               json_pack("{so so}", "steps", steps, "quality", document_quality(quality)));
	return cli_print_json(object);
}

static struct phrase name_step(const struct run_step *step)
{
	if (step->count == 1)
		return phrase_format("%ju", (uintmax_t)step->index);
	return phrase_format("%ju-%ju", (uintmax_t)step->index,
	                     (uintmax_t)step->index + step->count - 1);
}

static void print_list(const struct slow_steps *slow, const struct verdict *verdicts, size_t n)
{
	const struct pace *pace = &slow->baseline.pace;
	int width = 6;

	printf("%ju steps, typically %s (90%% within %s to %s)\n",
	       (uintmax_t)slow->baseline.loop->iterations, format_duration(pace->median_ns).text,
	       format_duration(pace->low_ns).text, format_duration(pace->high_ns).text);
	print_patterns(slow);
	if (n == 0)
		return;

	FOREACH(verdict, verdicts, n)
		width = MAX(width, (int)strlen(name_step(verdict->step).text));
	printf("\nThe slowest\n  %*s %10s %10s  %s\n", width, "STEP", "TOOK", "EXTRA", "CAUSE");
	FOREACH(verdict, verdicts, n) {
		for (size_t i = 0; i < verdict->n_reasons; i++) {
			const struct reason *reason = &verdict->reasons[i];
			const char *kind = verdict->routine  ? " (routine)"
			                   : verdict->warmup ? " (warm-up)"
			                                     : "";

			print_hanging(
				phrase_format("  %*s %10s %10s  ", width,
			                      i ? "" : name_step(verdict->step).text,
			                      i ? ""
			                        : format_duration(run_step_ns(verdict->step)).text,
			                      format_duration_change(reason->ns).text)
					.text,
				phrase_format("%s%s", words_reason(reason).text, i ? "" : kind)
					.text);
		}
	}
}

static struct formatted format_number(double value)
{
	struct formatted number;

	snprintf(number.text, sizeof(number.text), "%.0f", value);
	return number;
}

static void print_row(const char *name, struct formatted (*format)(double), double here,
                      double typical)
{
	if (here >= 0.5 || typical >= 0.5)
		printf("  %s %11s %11s\n", phrase_pad(name, 48).text, format(here).text,
		       format(typical).text);
}

static void print_usage(const struct baseline *baseline, const struct run_step *step)
{
	static const struct {
		const char *name;
		struct formatted (*format)(double);
	} rows[USAGE_KINDS] = {
		{ "user code", format_duration },
		{ "kernel", format_duration },
		{ "waiting for a core", format_duration },
		{ "blocked", format_duration },
		{ "spinning (sampled)", format_duration },
		{ "CPU time of all threads", format_duration },
		{ "minor page faults", format_number },
		{ "major page faults", format_number },
		{ "read", format_bytes },
		{ "written", format_bytes },
		{ "throttled", format_duration },
		{ "waiting for a device", format_duration },
	};

	printf("\n%-50s %11s %11s\n", "Measured", "THIS STEP", "TYPICAL");
	for (size_t i = 0; i < USAGE_KINDS; i++)
		if (i != USAGE_DEVICE_NS || baseline->loop->device)
			print_row(rows[i].name, rows[i].format, step->usage[i],
			          baseline->typical.usage[i]);
}

static int print_phases(struct baseline *baseline, const struct run_step *step)
{
	const struct run_process *process = baseline->process;
	CLEANUP(freep) double *here = calloc(process->n_phases, sizeof(*here));
	const double *typical = baseline->phase_ns;

	if (!here)
		return cli_fail("out of memory");

	baseline_add_phase_work(baseline, step, here);
	printf("\n%-50s %11s %11s\n", "Work by phase, estimated", "THIS STEP", "TYPICAL");
	for (size_t shown = 0; shown < PHASES_SHOWN; shown++) {
		size_t top = 0;

		for (size_t i = 1; i < process->n_phases; i++)
			if (here[i] + typical[i] > here[top] + typical[top])
				top = i;
		if (here[top] + typical[top] < 0.01 * run_step_ns(step))
			break;
		print_row(process->phases[top].label, format_duration, here[top], typical[top]);
		here[top] = -INFINITY;
	}
	return EXIT_SUCCESS;
}

static int print_one(struct slow_steps *slow, const struct verdict *verdict)
{
	const struct run_step *step = verdict->step;
	bool is_notable = verdict->extra_ns > slow->baseline.threshold_ns / 4;
	struct phrase verdict_text = { "That is not slow for this run." };

	if (verdict->routine)
		verdict_text = phrase_format("That is %s.", words_routine(verdict->routine).text);
	else if (verdict->slow)
		verdict_text = phrase_format("That is slow%s.",
		                             verdict->warmup ? ", and part of the warm-up" : "");
	print_hanging("", phrase_format("Step%s %s took %s%s, %s %s than a typical step (%s). %s",
	                                plural(step->count), name_step(step).text,
	                                format_duration(run_step_ns(step)).text,
	                                step->count > 1 ? " each" : "",
	                                format_duration(fabs(verdict->extra_ns)).text,
	                                verdict->extra_ns < 0 ? "less" : "more",
	                                format_duration(slow->baseline.pace.median_ns).text,
	                                verdict_text.text)
	                          .text);

	if (is_notable)
		putchar('\n');
	FOREACH(reason, verdict->reasons, is_notable ? verdict->n_reasons : 0)
		print_hanging(
			phrase_format("  %10s  ", format_duration_change(reason->ns).text).text,
			phrase_format("%s (%s)", words_reason(reason).text,
		                      words_basis(reason).text)
				.text);
	if (run_step_is_accounted(step))
		print_usage(&slow->baseline, step);
	return step->n_parts > 0 ? print_phases(&slow->baseline, step) : EXIT_SUCCESS;
}

/* Routine steps would crowd out the surprises, so only the first of them get a place. */
static size_t choose_steps(struct slow_steps *slow, const struct request *request,
                           struct verdict *verdicts, size_t top)
{
	struct verdict routine[ROUTINE_STEPS];
	size_t n = slow_steps_worst(slow, request->all ? SLOW_ALL : SLOW_UNUSUAL, verdicts, top);
	size_t n_routine =
		request->all ? 0 : slow_steps_worst(slow, SLOW_ROUTINE, routine, ROUTINE_STEPS);

	memcpy(verdicts + n, routine, n_routine * sizeof(*routine));
	qsort(verdicts, n + n_routine, sizeof(*verdicts), verdict_compare);
	return MIN(n + n_routine, top);
}

static int explain_loop(const struct run *run, const struct run_process *process,
                        const struct run_loop *loop, const struct request *request)
{
	const struct run_step *last = &loop->steps[loop->n_steps - 1];
	const struct run_step *step =
		request->index == UNSET ? NULL : find_step(loop, request->index);
	CLEANUP(slow_steps_done) struct slow_steps slow = { 0 };
	CLEANUP(freep) struct verdict *verdicts = NULL;
	struct quality quality;
	size_t n = 1;

	if (request->index != UNSET && !step)
		return cli_fail("%s has no step %ju; it holds steps %ju to %ju", request->source,
		                (uintmax_t)request->index, (uintmax_t)loop->steps[0].index,
		                (uintmax_t)last->index + last->count - 1);
	if (slow_steps_init(&slow, run, process, loop) == 0) {
		n = step ? 1 : MIN(request->top, slow.n_slow + slow.baseline.pace.n_warmup);
		verdicts = calloc(n + ROUTINE_STEPS, sizeof(*verdicts));
	}
	if (!verdicts)
		return cli_fail("out of memory");

	if (step)
		slow_steps_judge(&slow, step, verdicts);
	else
		n = choose_steps(&slow, request, verdicts, n);
	words_quality(run, process, loop, &slow.baseline.pace, &quality);
	if (request->json)
		return print_json(&slow, verdicts, n, &quality);

	puts(words_process(process, TEXT_COLUMNS - 26).text);
	if (!step)
		print_list(&slow, verdicts, n);
	else if (print_one(&slow, verdicts) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	print_quality(&quality);
	return EXIT_SUCCESS;
}

static int explain(const struct cli *cli, const struct request *request)
{
	CLEANUP(run_done) struct run run = { 0 };
	const struct run_loop *loop = NULL;
	const struct run_process *process;

	if (view_load(cli, request->source, &run) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	process = choose_process(&run, request);
	if (!process && (request->rank != UNSET || request->pid != UNSET))
		return cli_fail(
			"%s has no such rank, process or loop; 'phasectl report' lists them",
			request->source);
	if (request->loops && process && process->n_loops > 0)
		return request->json ? cli_print_json(nest_to_json(process)) : nest_print(process);

	if (request->loop != UNSET) {
		if (view_choose_loop(process, request->loop, request->source, &loop) != 0)
			return EXIT_FAILURE;
	} else if (process) {
		loop = view_parse_pid(request->source) ? run_process_current_loop(process)
		                                       : run_process_main_loop(process);
	}
	if (!loop)
		return view_fail_no_loop(process, request->source);
	return explain_loop(&run, process, loop, request);
}

int command_explain(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		{ "top", required_argument, NULL, 'n' },
		{ "all", no_argument, NULL, 'a' },
		{ "rank", required_argument, NULL, 'r' },
		{ "pid", required_argument, NULL, 'p' },
		{ "loop", required_argument, NULL, 'l' },
		{ "json", no_argument, NULL, 'j' },
		{ "loops", no_argument, NULL, 'L' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { NULL, UNSET, UNSET, UNSET, UNSET, UNSET, .json = cli->json };

	for (int c; (c = getopt_long(argc, argv, ":n:h", options, NULL)) != -1;) {
		uint64_t *number = c == 'n'   ? &request.top
		                   : c == 'r' ? &request.rank
		                   : c == 'p' ? &request.pid
		                   : c == 'l' ? &request.loop
		                              : NULL;

		if (number && parse_count(optarg, number) < 0)
			return cli_usage("explain", "'%s' is not a whole number", optarg);
		if (c == 'h')
			return help();
		if (c == '?' || c == ':')
			return cli_bad_option("explain", c, argv);
		request.all |= c == 'a';
		request.loops |= c == 'L';
		request.json |= c == 'j';
	}
	if (argc - optind < 1 || argc - optind > 2)
		return cli_usage("explain", "give a PID or a log, and at most one step");
	if (argc - optind == 2 && request.loops)
		return cli_usage("explain", "--loops takes no step");
	if (argc - optind == 2 && parse_count(argv[optind + 1], &request.index) < 0)
		return cli_usage("explain", "'%s' is not the number of a step", argv[optind + 1]);

	request.source = argv[optind];
	if (request.top == UNSET && !request.all)
		request.top = STEPS_DEFAULT;
	return explain(cli, &request);
}
