/* SPDX-License-Identifier: MIT */

/*
 * Chrome's trace event format, which Perfetto reads. A process has a track for its phases and one
 * for each loop. Times are those of the first job's clock.
 */

#include "view/document.h"
#include "view/export.h"
#include <errno.h>

/* Beyond every pid, so that processes of different jobs with one pid stay apart. */
#define PID_STRIDE (UINT64_C(1) << 22)

enum {
	TRACK_PHASES = 1,
	TRACK_ALERTS,
	TRACK_FIRST_LOOP,
};

/* Returns 0 when out of memory. */
static uint64_t trace_pid(struct exporter *exporter, const struct run_process *process)
{
	for (uint64_t pid = process->pid ?: PID_STRIDE;; pid += PID_STRIDE) {
		const struct run_job **owner = map_ensure(&exporter->tracks, pid);

		if (!owner)
			return 0;
		*owner = *owner ?: process->job;
		if (*owner == process->job)
			return pid;
	}
}

/* Viewers drop what comes before zero, so a job from before the first one's boot keeps its own
 * clock. */
static uint64_t trace_time_ns(const struct exporter *exporter, const struct run_job *job,
                              uint64_t ns)
{
	uint64_t offset = balance_clock_offset(job, exporter->run.jobs[0]);

	return (int64_t)(job->first_ns + offset) < 0 ? ns : ns + offset;
}

static void print_microseconds(const char *key, uint64_t ns)
{
	printf(",\"%s\":%ju.%03u", key, (uintmax_t)ns / 1000, (unsigned)(ns % 1000));
}

/* Takes over `members`, and leaves their object open. */
static int open_event(struct exporter *exporter, const struct run_process *process, uint64_t track,
                      json_t *members)
{
	uint64_t pid = trace_pid(exporter, process);

	if (pid && members) {
		fputs(exporter->n_written++ == 0 ? "{\"traceEvents\":[\n{" : ",\n{", stdout);
		json_dumpf(members, stdout, JSON_COMPACT | JSON_EMBED | JSON_ENSURE_ASCII);
		printf(",\"pid\":%ju,\"tid\":%ju", (uintmax_t)pid, (uintmax_t)track);
	}
	json_decref(members);
	return pid && members ? 0 : -ENOMEM;
}

static int print_slice(struct exporter *exporter, uint64_t track, uint64_t start_ns,
                       uint64_t end_ns, json_t *members)
{
	const struct run_process *process = exporter->run.latest_process;

	if (open_event(exporter, process, track, members) < 0)
		return -ENOMEM;
	print_microseconds("ts", trace_time_ns(exporter, process->job, start_ns));
	print_microseconds("dur", less_by(end_ns, start_ns));
	putchar('}');
	return 0;
}

static int print_iteration(struct exporter *exporter, const struct event_iteration *iteration)
{
	const struct run_process *process = exporter->run.latest_process;
	const struct run_loop *loop = run_process_loop(process, iteration->loop);
	json_t *args = json_pack("{sI sI sb}", "index", (json_int_t)iteration->index, "count",
	                         (json_int_t)MAX(iteration->count, 1), "exact", iteration->exact);
	uint64_t values[USAGE_KINDS], track = 0;
	bool known = run_usage_values(iteration->usage, values) >= ACCOUNTING_COARSE;

	for (size_t i = 0; i < USAGE_KINDS && known; i++)
		if (values[i] > 0)
			document_merge(&args,
			               json_pack("{sI}", usage_keys[i], (json_int_t)values[i]));
	while (process->loops[track] != loop)
		track++;
	return print_slice(exporter, TRACK_FIRST_LOOP + track, iteration->start_ns,
	                   iteration->end_ns,
	                   json_pack("{ss ss ss so}", "name", loop->main ? "step" : "iteration",
	                             "cat", "iteration", "ph", "X", "args", args));
}

static int take(struct exporter *exporter, const struct event *event)
{
	const struct run_process *process = exporter->run.latest_process;

	switch (event->type) {
	case EVENT_ITERATION:
		return print_iteration(exporter, &event->iteration);
	case EVENT_PHASE:
		return print_slice(
			exporter, TRACK_PHASES, event->phase.start_ns, event->phase.end_ns,
			json_pack("{so ss ss}", "name",
		                  document_text(run_process_label(process, event->phase.phase)),
		                  "cat", "phase", "ph", "X"));
	case EVENT_STALL:
	case EVENT_SLOWDOWN:
	case EVENT_PRESSURE:
	case EVENT_ACTION:
		return print_slice(exporter, TRACK_ALERTS, event->time_ns, event->time_ns,
		                   json_pack("{so ss ss}", "name",
		                             document_text(words_alert(event).text), "cat",
		                             event_type_names[event->type], "ph", "i"));
	default:
		return 0;
	}
}

static int print_name(struct exporter *exporter, const struct run_process *process, uint64_t track,
                      struct phrase name)
{
	if (open_event(exporter, process, track,
	               json_pack("{ss ss s{so}}", "name", track ? "thread_name" : "process_name",
	                         "ph", "M", "args", "name", document_text(name.text))) < 0)
		return -ENOMEM;
	putchar('}');
	return 0;
}

static int print_names(struct exporter *exporter, const struct run_process *process)
{
	int r = print_name(exporter, process, 0,
	                   phrase_format("%s on %s", words_process(process, TEXT_COLUMNS).text,
	                                 process->job->start->host ?: "?"));

	r = r ?: print_name(exporter, process, TRACK_PHASES, phrase_format("phases"));
	if (process->n_alerts > 0)
		r = r ?: print_name(exporter, process, TRACK_ALERTS, phrase_format("alerts"));
	for (size_t i = 0; i < process->n_loops && r == 0; i++)
		r = print_name(
			exporter, process, TRACK_FIRST_LOOP + i,
			process->loops[i]->main
				? phrase_format("steps")
				: phrase_format("loop %ju", (uintmax_t)process->loops[i]->id));
	return r;
}

static int finish(struct exporter *exporter)
{
	FOREACH(job, exporter->run.jobs, exporter->run.n_jobs)
		FOREACH(process, (*job)->processes, (*job)->n_processes)
			if ((*process)->n_loops + (*process)->n_spans > 0 &&
			    print_names(exporter, *process) < 0)
				return -ENOMEM;
	puts(exporter->n_written > 0 ? "\n]}" : "{\"traceEvents\":[]}");
	return 0;
}

const struct export_format export_trace = { "trace", take, .finish = finish };
