/* SPDX-License-Identifier: MIT */
#include "view/summary.h"
#include "util/clock.h"
#include "view/counts.h"
#include "view/diagnosis.h"
#include <math.h>
#include <stdio.h>

/* Rows of a table. The page and --json have them all. */
#define PHASES_SHOWN 8
#define HOTSPOTS_SHOWN 5
#define REGIONS_SHOWN 5
#define MEMBERS_SHOWN 8
#define ALERTS_SHOWN 6
#define LOOPS_SHOWN 3

#define SPARK_COLUMNS 60
#define SLOW_SAMPLES_MIN 5

/* Of a step, the least that a row of its tree has. */
#define PART_SHOWN_MIN 0.03

static void print_more(size_t n, size_t shown)
{
	if (n > shown)
		printf("  and %zu more\n", n - shown);
}

static void print_job(const struct run_job *job)
{
	struct phrase line =
		phrase_format("%s", format_duration(job->last_ns - job->first_ns).text);

	if (job->start->host)
		line = phrase_format("%s on %s", line.text, job->start->host);
	if (job->start->realtime_ns >= NS_PER_S)
		line = phrase_format("%s, from %s", line.text,
		                     format_date((double)job->start->realtime_ns).text);
	if (job->start->slurm)
		line = phrase_format("%s, Slurm step %ju.%s", line.text,
		                     (uintmax_t)job->start->slurm->job,
		                     job->start->slurm->step ?: "?");
	FOREACH(param, job->start->params, job->start->n_params)
		line = phrase_format("%s, %s=%s", line.text, param->name, param->value);
	print_hanging("  run         ", line.text);
}

static void print_pace(const struct study *study)
{
	const struct pace *pace = &study->slow.baseline.pace;
	struct split split = blend_split(&pace->mean);

	if (*words_place(study->loop).text)
		print_hanging(phrase_format("  loop %-6ju ", (uintmax_t)study->loop->id).text,
		              words_place(study->loop).text);
	if (progress_is_known(&study->eta.progress))
		printf("  progress    %s\n",
		       words_progress(&study->eta, text_is_terminal(stdout)).text);
	printf("  steps       %ju", (uintmax_t)study->iterations);
	if (study->iterations > study->loop->iterations)
		printf("; the %ju at hand", (uintmax_t)study->loop->iterations);
	printf(" in %s", format_duration(study->loop->total_ns).text);
	if (pace->n_warmup > 0)
		printf(", with a warm-up of %ju",
		       (uintmax_t)(study->loop->iterations - pace->mean.iterations));
	printf("\n  step time   median %s, mean %s; 90%% within %s to %s\n",
	       format_duration(pace->median_ns).text, format_duration(pace->mean.ns).text,
	       format_duration(pace->low_ns).text, format_duration(pace->high_ns).text);
	printf("              %s\n              %s\n",
	       phrase_sparkline(pace->steps, pace->n_steps, SPARK_COLUMNS).text,
	       words_trend(pace->trend).text);
	if (!isnan(split.work))
		printf("  spent       %s working, %s blocked or spinning, %s waiting for a core\n",
		       format_percent(split.work).text, format_percent(split.wait).text,
		       format_percent(split.runqueue).text);
}

static void print_device(const struct study *study)
{
	const struct event_device *device = study_device(study);
	const struct blend *mean = &study->slow.baseline.pace.mean;
	struct phrase use = phrase_format("%s", device && device->reason ? device->reason : "");

	if (!device)
		return;

	if (device->source)
		use = phrase_format("it is %s busy%s", format_percent(device->busy).text,
		                    device->source == DEVICE_SOURCE_CPU ? ", on the CPU" : "");
	if (device->memory_bytes)
		use = phrase_format("%s; %s of its memory", use.text,
		                    format_bytes((double)device->memory_bytes).text);
	print_hanging("  device      ",
	              phrase_format("waited for in %s of a step; %s",
	                            format_percent(mean->usage[USAGE_DEVICE_NS] / mean->ns).text,
	                            use.text)
	                      .text);
}

static void print_other_loops(const struct study *study)
{
	size_t others = 0;

	FOREACH(item, study->process->loops, study->process->n_loops) {
		const struct run_loop *loop = *item;
		struct phrase place = words_place(loop);

		if (loop == study->loop || loop->n_steps == 0 || others++ >= LOOPS_SHOWN)
			continue;
		print_hanging(
			phrase_format("  loop %-6ju ", (uintmax_t)loop->id).text,
			phrase_format(
				"%ju iteration%s of %s%s%s%s", (uintmax_t)loop->iterations,
				plural(loop->iterations),
				format_duration((double)loop->total_ns / loop->iterations).text,
				*place.text ? " in " : "", place.text,
				loop->main_ns ? ", the main loop at another time" : "")
				.text);
	}
	print_more(others, LOOPS_SHOWN);
}

static void print_resident(const struct run_process *process)
{
	const struct run_footprint *at = process->footprints, *last;
	uint64_t most = 1;

	if (process->n_footprints < 2)
		return;

	last = at + process->n_footprints - 1;
	FOREACH(footprint, at, process->n_footprints)
		most = MAX(most, footprint->size.resident_bytes);
	printf("  resident    %s at the end, %s at most\n              ",
	       format_bytes((double)last->size.resident_bytes).text,
	       format_bytes((double)most).text);
	for (uint64_t i = 1; i <= SPARK_COLUMNS; i++) {
		while (at < last &&
		       at[1].time_ns <= process->first_ns + (process->last_ns - process->first_ns) /
		                                                    SPARK_COLUMNS * i)
			at++;
		fputs(text_level((double)at->size.resident_bytes / (double)most), stdout);
	}
	putchar('\n');
}

/* The time of a row in a usual step and in a slow one, or their headings. */
static struct phrase words_times(const struct event_calls *calls, const struct outline_row *row)
{
	double slow_ns = 0;

	FOREACH(call, calls->calls, calls->slow_steps < calls->steps ? calls->n_calls : 0)
		slow_ns += (double)call->slow_ns;
	if (slow_ns < SLOW_SAMPLES_MIN * (double)MAX(calls->sample_ns, 1) || calls->slow_steps == 0)
		return (struct phrase){ "" };
	if (!row)
		return phrase_format(" %8s %8s", "USUAL", "SLOW");
	return phrase_format(" %8s %8s",
	                     format_duration((row->ns - row->slow_ns) /
	                                     (double)(calls->steps - calls->slow_steps))
	                             .text,
	                     format_duration(row->slow_ns / (double)calls->slow_steps).text);
}

static void print_outline(const struct study *study)
{
	const struct event_calls *calls = study->loop ? study->loop->calls : NULL;
	struct outline outline;

	outline_make(calls, PART_SHOWN_MIN, &outline);
	if (!calls || outline.n_rows < 2)
		return;

	printf("\nA step by its calls, in %ju samples\n  %6s%s  %s\n", (uintmax_t)calls->samples,
	       "SHARE", words_times(calls, NULL).text, "CALL");
	FOREACH(row, outline.rows, outline.n_rows) {
		struct phrase place = phrase_fit(words_line(&row->place).text, 24);
		struct phrase name = phrase_format("%*s%s", 2 * (int)MIN(row->depth, 8), "",
		                                   words_row(row).text);
		struct phrase times = words_times(calls, row);
		int columns = TEXT_COLUMNS - 10 - (int)strlen(times.text) -
		              (*place.text ? (int)strlen(place.text) + 2 : 0);

		printf("  %6s%s  %s%s%s\n", format_percent(row->share).text, times.text,
		       (*place.text ? phrase_pad : phrase_fit)(name.text, columns).text,
		       *place.text ? "  " : "", place.text);
	}
}

static void print_phases(const struct study *study)
{
	if (study->n_phases == 0)
		return;

	printf("\nPhases\n  %6s %10s  %-13s  %s\n", "SHARE", "A STEP", "KIND", "CODE");
	FOREACH(weight, study->phases, MIN(study->n_phases, PHASES_SHOWN)) {
		const struct event_phase_profile *profile = weight->phase->profile;

		printf("  %6s %10s  %-13s  %s\n", format_percent(weight->share).text,
		       format_duration(weight->step_ns).text,
		       profile && profile->kind ? phase_kind_names[profile->kind] : "-",
		       phrase_fit(weight->phase->label, 44).text);
	}
	print_more(study->n_phases, PHASES_SHOWN);
}

static void print_python(const struct event_python *python)
{
	if (!python || python->n_functions == 0)
		return;

	printf("\nPython: %s of the CPU time with the native code that it calls, in %ju samples\n"
	       "  %6s  %-36s  %s\n",
	       format_percent(python->share).text, (uintmax_t)python->samples, "SHARE", "FUNCTION",
	       "WHERE");
	FOREACH(hotspot, python->functions, MIN(python->n_functions, HOTSPOTS_SHOWN)) {
		struct phrase file = phrase_fit(hotspot->file ? basename(hotspot->file) : "-", 26);

		printf("  %6s  %s  %s\n", format_percent(hotspot->share).text,
		       phrase_pad(hotspot->function, 36).text,
		       hotspot->line
		               ? phrase_format("%s:%ju", file.text, (uintmax_t)hotspot->line).text
		               : file.text);
	}
}

static int compare_regions(const void *left, const void *right)
{
	const struct event_region *a = left, *b = right;

	return COMPARE(b->share, a->share) ?: COMPARE(a->start, b->start);
}

static void print_regions(const struct run_process *process)
{
	const struct event_score *score = process->status ? process->status->score : NULL;
	struct event_region top[REGIONS_SHOWN + 1];
	double bytes = 0;
	size_t n = 0;

	if (process->n_regions == 0)
		return;

	FOREACH(region, process->regions, process->n_regions) {
		bytes += (double)(region->about.end - region->about.start);
		top[n] = region->about;
		qsort(top, n + 1, sizeof(*top), compare_regions);
		n = MIN(n + 1, REGIONS_SHOWN);
	}
	printf("\nMemory: %s a step in %zu region%s", format_bytes(bytes).text, process->n_regions,
	       plural(process->n_regions));
	if (score && !isnan(score->hit_rate))
		printf("; predictions held %s of the addresses",
		       format_percent(score->hit_rate).text);
	printf("\n  %6s %10s  %-10s  %-7s  %s\n", "SHARE", "SIZE", "ACCESS", "PATTERN", "WHAT");
	FOREACH(region, top, n)
		printf("  %6s %10s  %-10s  %-7s  %s\n", format_percent(region->share).text,
		       format_bytes((double)(region->end - region->start)).text,
		       region_access_names[region->access], region_pattern_names[region->pattern],
		       phrase_fit(words_command(region->name).text, 38).text);
	print_more(process->n_regions, REGIONS_SHOWN);
}

static void print_members(const char *title, const struct balance *balance)
{
	size_t shown = 0;

	if (balance->n_members < 2)
		return;

	printf("\n%-16s %7s %10s %6s %6s %7s  %s\n", title, "STEPS", "MEAN", "WORK", "WAIT",
	       "NO CORE", "HOST");
	FOREACH(member, balance->members, balance->n_members) {
		const struct run_loop *loop = run_process_main_loop(member->process);

		if (shown >= MEMBERS_SHOWN && member != balance->lagging)
			continue;
		printf("  %-14s %7ju %10s %6s %6s %7s  %s%s\n", member_name(member).text,
		       (uintmax_t)(loop ? loop->iterations : 0),
		       format_duration(loop ? (double)loop->total_ns / loop->iterations : NAN).text,
		       format_percent(member->split.work).text,
		       format_percent(member->split.wait).text,
		       format_percent(member->split.runqueue).text,
		       phrase_fit(member->process->job->start->host, 13).text,
		       member == balance->lagging ? " <- lags" : "");
		shown++;
	}
	print_more(balance->n_members, shown);
	print_hanging("  ", words_balance(balance).text);
}

static void print_alerts(const struct run_process *process)
{
	size_t n = 0;

	FOREACH(alert, process->alerts, process->n_alerts) {
		if (!alert_matters(process, &alert->event) || n++ >= ALERTS_SHOWN)
			continue;
		if (n == 1)
			puts("\nAlerts");
		print_hanging(
			phrase_format(
				"  %10s  ",
				format_duration(alert->event.time_ns - process->job->first_ns).text)
				.text,
			words_alert(&alert->event).text);
	}
	print_more(n, ALERTS_SHOWN);
}

static void print_study(const struct run *run, const struct study *study)
{
	const struct run_process *process = study->process;
	const char *reason = process->status ? process->status->reason : NULL;
	struct quality quality;

	puts(words_process(process, TEXT_COLUMNS - 26).text);
	print_job(process->job);
	if (*words_ending(&process->ending).text)
		print_hanging("  ended       ", words_ending(&process->ending).text);
	if (study->loop) {
		print_pace(study);
		print_device(study);
		print_other_loops(study);
	} else {
		print_hanging("  steps       ", phrase_format("no loop was found%s%s",
		                                              reason ? ": " : "", reason ?: "")
		                                        .text);
	}
	print_resident(process);
	print_findings(study);
	if (study->loop)
		print_patterns(&study->slow);
	print_members("Ranks", &study->ranks);
	print_members("Threads", &study->threads);
	print_outline(study);
	print_phases(study);
	counts_print(study);
	print_python(process->status ? process->status->python : NULL);
	print_regions(process);
	print_alerts(process);
	words_quality(run, process, study->loop, &study->slow.baseline.pace, &quality);
	print_quality(&quality);
}

void summary_print(const struct run *run, const struct studies *studies)
{
	struct verdict_lines verdict;
	size_t processes = 0;

	words_verdict(studies, &verdict);
	FOREACH(line, verdict.lines, verdict.n)
		puts(phrase_fit(line->text, TEXT_COLUMNS).text);
	if (verdict.n > 0)
		putchar('\n');

	FOREACH(job, run->jobs, run->n_jobs)
		processes += (*job)->n_started;
	if (run->n_jobs > 1)
		printf("%zu %s with %zu processes\n\n", run->n_jobs,
		       run->jobs[0]->start->slurm ? "tasks" : "jobs", processes);
	else if (run->n_jobs == 1 && processes != 1)
		printf("%s: %zu processes\n\n",
		       phrase_fit(words_command(run->jobs[0]->command).text, 60).text, processes);

	FOREACH(study, studies->items, studies->n) {
		if (study != studies->items)
			putchar('\n');
		print_study(run, study);
	}
	if (studies->n == 0)
		puts("No loop was found: the log ends before any process was seen.");
	if (studies->n_omitted > 0)
		printf("\n%zu more programs have a loop; 'phasectl export --format csv' has their steps.\n",
		       studies->n_omitted);
}
