/* SPDX-License-Identifier: MIT */
#include "insight/run.h"
#include "event/write.h"
#include "insight/process.h"
#include "util/array.h"
#include "util/hash.h"
#include <errno.h>
#include <math.h>

/* The record of events seen covers the last four million or so where steps are limited. */
#define SEEN_WORDS_MAX 65536

/* mpirun, which relays output once a step, uses under a hundredth of the CPU time of a rank. */
#define DWARF_RATIO 20

#define STACKS_MAX 16384

/* A script may start millions of processes. */
#define PRUNE_PROCESSES 256

int run_keep(struct run_kept *kept, const struct event *event)
{
	CLEANUP(buffer_done) struct buffer line = { 0 };
	struct run_kept copy = { 0 };

	if (event_write(event, &line) < 0 ||
	    event_parse(&copy.parser, line.data, line.size, &copy.event, NULL) < 0) {
		event_parser_done(&copy.parser);
		return -ENOMEM;
	}
	event_parser_done(&kept->parser);
	*kept = copy;
	return 0;
}

char *run_join_words(const char *const *words, size_t n)
{
	CLEANUP(buffer_done) struct buffer text = { 0 };

	for (size_t i = 0; i < n; i++) {
		buffer_append_text(&text, i > 0 ? " " : "");
		buffer_append_text(&text, words[i]);
	}
	buffer_append(&text, "", 1);
	return text.failed ? NULL : TAKE_PTR(text.data);
}

static void job_drop_stacks(struct run_job *job)
{
	FOREACH(kept, job->stacks, job->n_stacks)
		event_parser_done(&kept->parser);
	job->n_stacks = 0;
}

static void job_free(struct run_job *job)
{
	job_drop_stacks(job);
	free(job->stacks);
	FOREACH(process, job->processes, job->n_processes)
		run_process_free(*process);
	free(job->processes);
	event_parser_done(&job->kept_start.parser);
	event_parser_done(&job->kept_source.parser);
	event_parser_done(&job->kept_end.parser);
	map_done(&job->process_by_pid);
	map_done(&job->seen);
	free(job->command);
	free(job->id);
	free(job);
}

void run_done(struct run *run)
{
	FOREACH(job, run->jobs, run->n_jobs)
		job_free(*job);
	free(run->jobs);
	map_done(&run->job_by_id);
	*run = (struct run){ .max_steps = run->max_steps,
		             .thins = run->thins,
		             .prunes = run->prunes };
}

static uint64_t job_key(const char *id)
{
	return hash_bytes(id, id ? strlen(id) : 0);
}

const struct run_process *run_find_process(const struct run *run, const struct event *event)
{
	struct run_job **job = map_find(&run->job_by_id, job_key(event->job_id));
	struct run_process **process =
		job && *job ? map_find(&(*job)->process_by_pid, event->pid) : NULL;

	return process ? *process : NULL;
}

void run_remove_job(struct run *run, struct run_job *job)
{
	size_t kept = 0;

	FOREACH(other, run->jobs, run->n_jobs)
		if (*other != job)
			run->jobs[kept++] = *other;
	run->n_jobs = kept;
	map_remove(&run->job_by_id, job_key(job->id));
	run_relate_jobs(run);
	job_free(job);
}

void run_job_prune(struct run_job *job)
{
	const struct run_process *lead = run_job_lead(job);
	size_t kept = 0;

	FOREACH(process, job->processes, job->n_processes) {
		struct run_process **current = map_find(&job->process_by_pid, (*process)->pid);

		if (!(*process)->ended || *process == lead) {
			job->processes[kept++] = *process;
			continue;
		}
		if (current && *current == *process)
			map_remove(&job->process_by_pid, (*process)->pid);
		run_process_free(*process);
	}
	job->n_processes = job->n_pruned = kept;
}

static struct run_job *job_new(const struct event *event)
{
	struct run_job *job = malloc(sizeof(*job));

	if (!job)
		return NULL;

	*job = (struct run_job){
		.id = strdup(event->job_id ?: ""),
		.pid = event->pid,
		.command = strdup(""),
		.start = &job->kept_start.event.start,
		.rate_hz = NAN,
		.first_ns = event->time_ns,
		.replayed = event->replay,
		.process_by_pid = MAP_OF(struct run_process *),
		.seen = MAP_OF(uint64_t),
	};
	if (job->id && job->command)
		return job;
	job_free(job);
	return NULL;
}

/* Another program that writes logs may use one id twice, and a stored log has its own numbers. */
static bool starts_anew(const struct run_job *job, const struct event *event)
{
	const struct event *start = &job->kept_start.event;

	return event->type == EVENT_START && start->type == EVENT_START &&
	       (event->time_ns != start->time_ns || event->pid != start->pid ||
	        event->start.thinned != start->start.thinned ||
	        !streq(event->start.host, start->start.host));
}

static struct run_job *ensure_job(struct run *run, const struct event *event)
{
	struct run_job **slot, *job;

	run->job_by_id.value_size = sizeof(*slot);
	slot = map_ensure(&run->job_by_id, job_key(event->job_id));
	if (!slot)
		return NULL;
	if (*slot && !starts_anew(*slot, event))
		return *slot;

	if (ARRAY_RESERVE(run->jobs, run->jobs_capacity, run->n_jobs + 1) < 0)
		return NULL;
	job = job_new(event);
	if (job)
		*slot = run->jobs[run->n_jobs++] = job;
	return job;
}

/* Returns 1 the first time that it is given an event, and after that 0. */
static int job_note_event(struct run_job *job, const struct event *event, bool bounded)
{
	uint64_t bit = UINT64_C(1) << (event->seq % 64), *word;
	bool is_new;

	/* A relay's gap has no number of its own, and 0 is also what a missing number reads as. */
	if (event->seq == 0 || (event->type == EVENT_GAP && event->gap.reason == GAP_SLOW_READER))
		return 1;
	if (bounded && job->seen.count >= SEEN_WORDS_MAX)
		map_clear(&job->seen);

	word = map_ensure(&job->seen, event->seq / 64);
	if (!word)
		return -ENOMEM;
	is_new = !(*word & bit);
	*word |= bit;
	return is_new;
}

static int job_start(struct run_job *job, const struct event *event)
{
	char *command;

	if (job->kept_start.event.type == EVENT_START)
		return 0;
	if (run_keep(&job->kept_start, event) < 0)
		return -ENOMEM;

	command = run_join_words(job->start->command, job->start->n_command);
	if (!command)
		return -ENOMEM;
	free(job->command);
	job->command = command;
	job->pid = event->pid;
	job->sources = job->sources ?: job->start->sources;
	return 0;
}

static int job_change_source(struct run_job *job, const struct event *event)
{
	job->rate_hz = event->source.rate_hz;
	if (!event->source.sources)
		return 0;
	if (run_keep(&job->kept_source, event) < 0)
		return -ENOMEM;
	job->sources = job->kept_source.event.source.sources;
	return 0;
}

static int job_add_stack(struct run_job *job, const struct event *event)
{
	struct run_kept kept = { 0 };

	if (job->standstill.fatal)
		return 0;
	if (job->n_stacks > 0 && job->stacks->event.stack.snapshot != event->stack.snapshot)
		job_drop_stacks(job);
	if (job->n_stacks == STACKS_MAX)
		return 0;
	if (ARRAY_RESERVE(job->stacks, job->stacks_capacity, job->n_stacks + 1) < 0 ||
	    run_keep(&kept, event) < 0)
		return -ENOMEM;
	job->stacks[job->n_stacks++] = kept;
	return 0;
}

static void job_note_standstill(struct run_job *job, const struct event *event)
{
	if (job->standstill.fatal)
		return;
	job->standstill = event->standstill;
	job->standstill_ns = event->time_ns;
}

/* An exec ends one analysis and begins another, and a pid may come again after an exit. */
static bool begins_analysis(const struct run_process *process, const struct event *event)
{
	return event->type == EVENT_PROCESS &&
	       (event->process.state == PROCESS_FORK || event->process.state == PROCESS_EXEC) &&
	       (process->ended || process->n_loops > 0 || process->n_spans > 0);
}

static struct run_process *ensure_process(struct run_job *job, const struct event *event)
{
	struct run_process **slot = map_ensure(&job->process_by_pid, event->pid), *process;

	if (!slot)
		return NULL;
	if (*slot && !begins_analysis(*slot, event))
		return *slot;

	if (ARRAY_RESERVE(job->processes, job->processes_capacity, job->n_processes + 1) < 0)
		return NULL;
	process = run_process_new(job, event);
	if (!process)
		return NULL;
	if (*slot) {
		(*slot)->replaced = event->process.state == PROCESS_EXEC && !(*slot)->exited;
		(*slot)->ended = true;
		process->has_looped = (*slot)->replaced && (*slot)->has_looped;
	}
	job->n_started += !*slot || !(*slot)->replaced;
	*slot = job->processes[job->n_processes++] = process;
	return process;
}

int run_add(struct run *run, const struct event *event)
{
	struct run_process *process;
	struct run_job *job;
	int r;

	run->latest_job = NULL;
	run->latest_process = NULL;
	if (event->type == EVENT_UNKNOWN)
		return 0;

	job = ensure_job(run, event);
	r = job ? job_note_event(job, event, run->max_steps > 0) : -ENOMEM;
	if (r <= 0)
		return r;
	run->latest_job = job;
	job->first_ns = MIN(job->first_ns, event->time_ns);
	job->last_ns = MAX(job->last_ns, event->time_ns);

	switch (event->type) {
	case EVENT_START:
		return job_start(job, event);
	case EVENT_SOURCE:
		return job_change_source(job, event);
	case EVENT_GAP:
		job->gaps[event->gap.reason] += event->gap.count;
		return 0;
	case EVENT_STACK:
		return job_add_stack(job, event);
	case EVENT_STANDSTILL:
		job_note_standstill(job, event);
		return 0;
	case EVENT_END:
		r = run_keep(&job->kept_end, event);
		if (r == 0)
			job->end = &job->kept_end.event.end;
		return r;
	default:
		if (run->prunes && job->n_processes > job->n_pruned + PRUNE_PROCESSES)
			run_job_prune(job);
		job->standstill.fatal &=
			event->type != EVENT_LOOP || event->loop.state != LOOP_FOUND;
		run->latest_process = process = ensure_process(job, event);
		return process ? run_process_add(process, event, run) : -ENOMEM;
	}
}

int run_settle(struct run *run)
{
	run_relate_jobs(run);
	FOREACH(job, run->jobs, run->n_jobs)
		FOREACH(process, (*job)->processes, (*job)->n_processes)
			FOREACH(loop, (*process)->loops, (*process)->n_loops)
				if (run_loop_settle(*loop, *process, UINT64_MAX) < 0)
					return -ENOMEM;
	run_measure_skews(run);
	return 0;
}

bool run_process_dwarfs(const struct run_process *a, const struct run_process *b)
{
	return a->status && b->status && a->status->cpu_ns / DWARF_RATIO > b->status->cpu_ns;
}

/*
 * Ranks spend about the same time in their loop, so a later process must be clearly ahead. That
 * keeps the choice the same from run to run.
 */
bool run_process_outweighs(const struct run_process *a, const struct run_process *b)
{
	const struct run_loop *loop_a = run_process_main_loop(a),
			      *loop_b = run_process_main_loop(b);

	if (!loop_a != !loop_b)
		return loop_a;
	if (!loop_a)
		return (a->status ? a->status->samples : a->n_spans) >
		       (b->status ? b->status->samples : b->n_spans);
	if (a->job->resumed != b->job->resumed)
		return b->job->resumed;
	if (run_process_dwarfs(a, b) || run_process_dwarfs(b, a))
		return run_process_dwarfs(a, b);
	if (a->rank >= 0 && a->rank < b->rank)
		return 1.25 * loop_a->total_ns > loop_b->total_ns;
	return loop_a->total_ns > 1.25 * loop_b->total_ns;
}

const struct run_process *run_job_lead(const struct run_job *job)
{
	const struct run_process *lead = job->n_processes > 0 ? job->processes[0] : NULL;

	FOREACH(process, job->processes, job->n_processes)
		if (run_process_outweighs(*process, lead))
			lead = *process;
	return lead;
}

const struct run_process *run_job_current(const struct run_job *job)
{
	const struct run_process *best = NULL;

	FOREACH(process, job->processes, job->end ? 0 : job->n_processes)
		if (!(*process)->ended && (!best || run_process_outweighs(*process, best)))
			best = *process;
	return best ?: run_job_lead(job);
}

const struct run_process *run_lead(const struct run *run)
{
	const struct run_process *lead = NULL;

	FOREACH(job, run->jobs, run->n_jobs) {
		const struct run_process *process = run_job_lead(*job);

		if (process && (!lead || run_process_outweighs(process, lead)))
			lead = process;
	}
	return lead;
}

const char *run_job_param(const struct run_job *job, const char *name)
{
	FOREACH(param, job->start->params, job->start->n_params)
		if (streq(param->name, name))
			return param->value;
	return NULL;
}
