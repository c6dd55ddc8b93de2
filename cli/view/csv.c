/* SPDX-License-Identifier: MIT */

/* RFC 4180, with line feeds. A cell is empty where the log does not tell. */

#include "view/document.h"
#include "view/export.h"
#include <stdio.h>

/* A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first. */
static void print_text(const char *raw)
{
	struct phrase safe = phrase_format("%s", raw ?: "");
	char first = safe.text[strspn(safe.text, " ")];

	fputs(first && strchr("=+-@", first) ? "\"'" : "\"", stdout);
	for (const char *at = safe.text; *at; at++) {
		if (*at == '"')
			putchar_unlocked('"');
		putchar_unlocked(*at);
	}
	putchar('"');
}

static void print_header(struct exporter *exporter)
{
	if (exporter->n_written++ > 0)
		return;
	fputs("job_id,host,pid,rank,program,loop,main,index,count,start_ns,end_ns,duration_ns,exact",
	      stdout);
	FOREACH(key, usage_keys, USAGE_DEVICE_NS)
		printf(",%s", *key);
	puts(",top_phase,device_ns");
}

static void print_usage(const struct event_usage *usage, size_t first, size_t end)
{
	uint64_t values[USAGE_KINDS];
	bool known = run_usage_values(usage, values) >= ACCOUNTING_COARSE;

	FOREACH(value, values + first, end - first) {
		putchar(',');
		if (known)
			printf("%ju", (uintmax_t)*value);
	}
}

static int take(struct exporter *exporter, const struct event *event)
{
	const struct run_process *process = exporter->run.latest_process;
	const struct event_iteration *iteration = &event->iteration;
	const struct event_phase_time *top = NULL;

	if (event->type != EVENT_ITERATION)
		return 0;

	print_header(exporter);
	print_text(process->job->id);
	putchar(',');
	print_text(process->job->start->host);
	printf(",%ju,", (uintmax_t)process->pid);
	if (process->rank >= 0)
		printf("%jd", (intmax_t)process->rank);
	putchar(',');
	print_text(process->name);
	printf(",%ju,%d,%ju,%ju,%ju,%ju,%ju,%d", (uintmax_t)iteration->loop,
	       run_process_loop(process, iteration->loop)->main, (uintmax_t)iteration->index,
	       (uintmax_t)MAX(iteration->count, 1), (uintmax_t)iteration->start_ns,
	       (uintmax_t)iteration->end_ns,
	       (uintmax_t)less_by(iteration->end_ns, iteration->start_ns), iteration->exact);
	print_usage(iteration->usage, 0, USAGE_DEVICE_NS);

	FOREACH(time, iteration->phases, iteration->n_phases)
		if (!top || time->duration_ns > top->duration_ns)
			top = time;
	putchar(',');
	print_text(top ? run_process_label(process, top->phase) : NULL);
	print_usage(iteration->usage, USAGE_DEVICE_NS, USAGE_KINDS);
	putchar('\n');
	return 0;
}

static int finish(struct exporter *exporter)
{
	print_header(exporter);
	return 0;
}

const struct export_format export_csv = { "csv", take, .finish = finish };
