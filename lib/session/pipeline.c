/* SPDX-License-Identifier: MIT */
#include "session/pipeline.h"
#include "target/counts.h"
#include "target/gauges.h"
#include "target/launch.h"
#include "target/python/python.h"
#include "target/resolve.h"
#include "util/clock.h"
#include <errno.h>

/* Bounds the table even if every exit record were lost. */
#define PROCESSES_MAX 32768

/* A process is still sampled while it exits. Those samples must not bring it back. */
#define EXITS_KEPT 64
#define EXIT_GRACE_NS (10 * NS_PER_S)

/* Where the period counts events, a sample stands for the time since its thread's last one. A gap
 * of more than so many usual ones held a sleep. */
#define GAP_RATIO_MAX 3
#define GAP_SMOOTHING 8
#define GAP_FIRST_NS NS_PER_MS
#define THREADS_MAX 65536

struct thread {
	uint64_t sampled_ns;
	uint64_t usual_gap_ns;
};

struct process {
	struct space *space;
	struct launch *launch; /* NULL until the engine has been told of the process */
	pid_t ppid;
	uint32_t hindrances; /* a bit for each that the engine has been told of */
};

struct pipeline {
	struct engine *engine;
	struct recorder *recorder;
	struct target_reader *reader;
	struct catalog catalog;
	struct map processes; /* pid -> struct process */
	struct map threads;   /* tid -> struct thread */
	void (*observe)(void *context, const struct sample *sample);
	void *observer;
	bool ignore_addresses;
	struct {
		pid_t pid;
		uint64_t time_ns;
	} exits[EXITS_KEPT];
	size_t n_exits;
};

int pipeline_new(struct engine *engine, struct target_reader *reader, struct pipeline **ret)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

	if (!pipeline)
		return -ENOMEM;

	pipeline->engine = engine;
	pipeline->reader = reader;
	pipeline->processes = MAP_OF(struct process);
	pipeline->threads = MAP_OF(struct thread);
	catalog_init(&pipeline->catalog);
	*ret = pipeline;
	return 0;
}

static void process_done(struct process *process)
{
	space_free(process->space);
	free(process->launch);
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;

	MAP_FOREACH(struct process, process, &pipeline->processes)
		process_done(process);
	map_done(&pipeline->processes);
	map_done(&pipeline->threads);
	catalog_done(&pipeline->catalog);
	free(pipeline);
}

static void announce(struct pipeline *pipeline, const struct record *record,
                     const struct process *process, enum process_state state, bool existing)
{
	struct event_process event = { .state = state,
		                       .ppid = process->ppid,
		                       .existing = existing };
	const char *words[LAUNCH_WORDS_MAX];

	if (!process->launch)
		return;

	if (record->type == RECORD_EXIT && record->task.has_ending)
		event.ending = &record->task.ending;
	launch_describe(process->launch, words, &event);
	engine_process(pipeline->engine, record->time_ns, record->pid, &event,
	               recorder_process(pipeline->recorder, record->time_ns, record->pid, &event,
	                                &process->space->image));
}

static struct process *add_process(struct pipeline *pipeline, pid_t pid, struct space *parent)
{
	CLEANUP(space_freep) struct space *space = NULL;
	struct process *process;

	if (pipeline->processes.count >= PROCESSES_MAX)
		return NULL;

	space = space_new(pid, pipeline->reader, &pipeline->catalog, parent);
	process = space ? map_ensure(&pipeline->processes, pid) : NULL;
	if (process)
		process->space = TAKE_PTR(space);
	return process;
}

static struct process *ensure_process(struct pipeline *pipeline, const struct record *record)
{
	struct process *process = map_find(&pipeline->processes, record->pid);

	if (process)
		return process;

	FOREACH(gone, pipeline->exits, EXITS_KEPT)
		if (gone->pid == record->pid && record->type != RECORD_EXEC &&
		    less_by(record->time_ns, gone->time_ns) < EXIT_GRACE_NS)
			return NULL;
	return add_process(pipeline, record->pid, NULL);
}

static void on_process_exit(struct pipeline *pipeline, const struct record *record)
{
	struct process *process = map_find(&pipeline->processes, record->pid);
	size_t slot = pipeline->n_exits % EXITS_KEPT;

	if (!process)
		return;

	announce(pipeline, record, process, PROCESS_EXIT, false);
	process_done(process);
	map_remove(&pipeline->processes, record->pid);
	pipeline->exits[slot].pid = record->pid;
	pipeline->exits[slot].time_ns = record->time_ns;
	pipeline->n_exits++;
}

/* A child is its parent's copy, so nothing is read: most will exec or exit at once. */
static void on_fork(struct pipeline *pipeline, const struct record *record)
{
	struct process *child = map_find(&pipeline->processes, record->pid), parent = { 0 };
	const struct process *found;

	/* Its first sample overtook this record, or the exit of the pid's last holder was lost. */
	if (child && child->ppid == 0 && child->launch) {
		child->ppid = record->task.ppid;
		return;
	}
	on_process_exit(pipeline, record);

	found = map_find(&pipeline->processes, record->task.ppid);
	if (found)
		parent = *found;
	child = add_process(pipeline, record->pid, parent.space);
	if (!child)
		return;

	child->ppid = record->task.ppid;
	child->launch = parent.launch ? launch_copy(parent.launch)
	                              : launch_read(pipeline->reader, record->pid,
	                                            record->task.name, false);
	announce(pipeline, record, child, PROCESS_FORK, false);
}

static void begin_existing(struct pipeline *pipeline, const struct record *record,
                           struct process *process, const char *name)
{
	process->launch = launch_read(pipeline->reader, record->pid, name, false);
	announce(pipeline, record, process, PROCESS_EXEC, true);
}

static void on_exec(struct pipeline *pipeline, const struct record *record)
{
	struct process *process = ensure_process(pipeline, record), next;

	if (!process)
		return;
	if (record->task.ppid > 0)
		process->ppid = record->task.ppid;
	if (record->task.existing) {
		if (!process->launch)
			begin_existing(pipeline, record, process, record->task.name);
		return;
	}

	next = (struct process){
		.space = space_new(record->pid, pipeline->reader, &pipeline->catalog, NULL),
		.launch = launch_read(pipeline->reader, record->pid, record->task.name, true),
		.ppid = process->ppid,
	};
	if (!next.space || !next.launch) {
		process_done(&next);
		on_process_exit(pipeline, record);
		return;
	}
	announce(pipeline, record, &next, PROCESS_EXEC, false);
	process_done(process);
	*process = next;
}

static void on_mmap(struct pipeline *pipeline, const struct record *record)
{
	struct process *process = ensure_process(pipeline, record);

	if (process)
		maps_add(process->space->maps, &record->mmap);
}

static uint32_t estimate_weight_ns(struct pipeline *pipeline, const struct record *record)
{
	struct thread *thread;
	uint64_t gap_ns;

	if (pipeline->threads.count >= THREADS_MAX)
		map_clear(&pipeline->threads);
	thread = map_ensure(&pipeline->threads, record->tid);
	if (!thread)
		return GAP_FIRST_NS;
	if (thread->usual_gap_ns == 0)
		*thread = (struct thread){ record->time_ns - GAP_FIRST_NS, GAP_FIRST_NS };

	gap_ns = MIN(record->time_ns - thread->sampled_ns, GAP_RATIO_MAX * thread->usual_gap_ns);
	gap_ns = CLAMP(gap_ns, NS_PER_US, NS_PER_S);
	thread->usual_gap_ns =
		((GAP_SMOOTHING - 1) * thread->usual_gap_ns + gap_ns) / GAP_SMOOTHING;
	thread->sampled_ns = record->time_ns;
	return gap_ns;
}

static void report_hindrance(struct pipeline *pipeline, struct process *process,
                             const struct record *sample, enum hindrance hindrance)
{
	struct record record = { RECORD_HINDRANCE, sample->time_ns, sample->pid, sample->pid,
		                 .hindrance = hindrance };

	if (!(process->hindrances >> hindrance & 1))
		pipeline_feed(pipeline, &record);
	process->hindrances |= 1U << hindrance;
}

static void on_sample(struct pipeline *pipeline, const struct record *record)
{
	struct process *process = ensure_process(pipeline, record);
	enum hindrance hindrance;
	struct sample sample;
	struct stack stack;
	bool has_stack;

	if (!process)
		return;
	if (!process->launch)
		begin_existing(pipeline, record, process, NULL);

	catalog_tidy(&pipeline->catalog, record->time_ns);
	has_stack = resolve_sample(process->space, record, &sample, &stack);
	if (sample.weight_ns == 0 && !sample.memory_only && !sample.asleep)
		sample.weight_ns = estimate_weight_ns(pipeline, record);
	if (pipeline->ignore_addresses)
		sample.n_accesses = 0;
	if (record->sample.is_32_bit)
		report_hindrance(pipeline, process, record, HINDRANCE_32_BIT);
	if (process->space->lacks_symbols)
		report_hindrance(pipeline, process, record, HINDRANCE_SYMBOLS);
	if (python_is_hindered(process->space, &hindrance))
		report_hindrance(pipeline, process, record, hindrance);
	if (pipeline->observe)
		pipeline->observe(pipeline->observer, &sample);
	recorder_sample(pipeline->recorder, record->pid, &sample, has_stack ? &stack : NULL);
	engine_sample(pipeline->engine, record->pid, &sample, has_stack ? &stack : NULL);
}

void pipeline_ignore_addresses(struct pipeline *pipeline)
{
	pipeline->ignore_addresses = true;
}

void pipeline_record(struct pipeline *pipeline, struct recorder *recorder)
{
	pipeline->recorder = recorder;
}

void pipeline_observe(struct pipeline *pipeline, void (*observe)(void *, const struct sample *),
                      void *context)
{
	pipeline->observe = observe;
	pipeline->observer = context;
}

struct space *pipeline_space(struct pipeline *pipeline, pid_t pid)
{
	const struct process *process = map_find(&pipeline->processes, pid);

	return process ? process->space : NULL;
}

/* The space keeps a hit's registers, and nothing further on sees them. */
static struct record take_registers(struct pipeline *pipeline, struct record record)
{
	const struct process *process = map_find(&pipeline->processes, record.pid);

	if (process && record.mark.stack)
		record.mark.reading = gauges_read(process->space, &record.mark);
	else if (process)
		counts_note_hit(process->space, &record);
	record.mark.ip = 0;
	record.mark.registers = NULL;
	record.mark.stack = NULL;
	record.mark.stack_size = 0;
	return record;
}

/* A blocked thread's stack follows its record. */
static void on_thread(struct pipeline *pipeline, struct record record)
{
	const struct process *process = map_find(&pipeline->processes, record.pid);
	bool has_stack = process && record.thread.ip;
	struct sample sample;
	struct stack stack;

	if (has_stack)
		resolve_thread(process->space, &record, &sample, &stack);
	recorder_record(pipeline->recorder, &record);
	engine_record(pipeline->engine, &record);
	if (!has_stack)
		return;

	recorder_sample(pipeline->recorder, record.pid, &sample, &stack);
	engine_sample(pipeline->engine, record.pid, &sample, &stack);
}

void pipeline_feed(struct pipeline *pipeline, const struct record *record)
{
	struct record hit;

	if (record->type == RECORD_THREAD) {
		on_thread(pipeline, *record);
		return;
	}
	if (record->type == RECORD_MARK) {
		hit = take_registers(pipeline, *record);
		record = &hit;
	}
	recorder_record(pipeline->recorder, record);
	engine_record(pipeline->engine, record);
	if (record->pid <= 0)
		return;
	if (record->type == RECORD_EXIT)
		map_remove(&pipeline->threads, record->tid);

	if (record->type == RECORD_SAMPLE)
		on_sample(pipeline, record);
	else if (record->type == RECORD_MMAP)
		on_mmap(pipeline, record);
	else if (record->type == RECORD_EXEC)
		on_exec(pipeline, record);
	else if (record->type == RECORD_FORK && record->pid == record->tid)
		on_fork(pipeline, record);
	else if (record->type == RECORD_EXIT && record->pid == record->tid)
		on_process_exit(pipeline, record);
}
