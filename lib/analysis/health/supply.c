/* SPDX-License-Identifier: MIT */

/*
 * A process's helpers are its other threads, its descendants, and whoever holds the other end of
 * its pipe. One is busy if it computes, or if the user's code has it sleep or wait for I/O. Busy
 * helpers are counted by the innermost function of the user's that they are in.
 */

#include "analysis/health/supply.h"
#include "analysis/health/places.h"
#include "analysis/phase/calls.h"
#include "model/device.h"

#define TASKS_MAX 4
#define GENERATIONS_MAX 8

/* A thread that sleeps may only be a monitor. */
#define SLEEPER_WEIGHT 0.6

struct task {
	uint64_t code;
	double weight;
	enum awaited waits_for;
	struct places places;
};

struct supply {
	struct event_supply event;
	uint64_t told_looks;
	struct task tasks[TASKS_MAX];
	struct places waits_at;
};

struct supply *supply_new(void)
{
	return calloc(1, sizeof(struct supply));
}

void supply_free(struct supply *supply)
{
	free(supply);
}

static const struct function *innermost_own(const struct sighting *sighting)
{
	FOREACH(frame, sighting->frames,
	        sighting->depth - (sighting->complete && sighting->depth > 1))
		if (function_is_own(frame->function))
			return frame->function;
	return NULL;
}

static bool helps(const struct look *look, const struct sighting *leader, pid_t pid)
{
	if (leader->thread.awaited == AWAITED_PIPE && leader->thread.holder == pid)
		return true;
	for (int i = 0; i < GENERATIONS_MAX && pid != leader->pid; i++)
		pid = look_process(look, pid) ? look_process(look, pid)->ppid : 0;
	return pid == leader->pid;
}

static bool is_busy(const struct sighting *sighting)
{
	enum awaited awaited = sighting->thread.awaited;

	if (sighting->thread.state == THREAD_RUNNING)
		return sighting_state(sighting) == THREAD_RUNNING && sighting->depth > 0;
	return innermost_own(sighting) && (awaited == AWAITED_TIMER || awaited == AWAITED_FILE ||
	                                   awaited == AWAITED_DISK || awaited == AWAITED_SOCKET);
}

static bool waits_for_another(const struct record_thread *thread)
{
	return thread->awaited == AWAITED_LOCK || thread->awaited == AWAITED_PIPE ||
	       thread->awaited == AWAITED_SOCKET || thread->awaited == AWAITED_EVENTS ||
	       thread->awaited == AWAITED_CHILD;
}

static bool fetches(const struct sighting *leader)
{
	FOREACH(frame, leader->frames, leader->depth) {
		const struct function *function = frame->function;

		if (function->interpreted && function->library &&
		    (strstr(function->name, "__next__") ||
		     strncmp(basename(function->library), "queue", strlen("queue")) == 0))
			return true;
	}
	return leader->thread.awaited == AWAITED_PIPE && leader->thread.holder != leader->pid;
}

/* A new task takes the place of the lightest, and its weight. */
static void count_task(struct supply *supply, const struct look *look,
                       const struct sighting *helper)
{
	uint64_t code = (innermost_own(helper) ?: helper->frames->function)->code;
	struct task *task = supply->tasks;

	FOREACH(other, supply->tasks, TASKS_MAX)
		if (task->code != code && (other->code == code || other->weight < task->weight))
			task = other;
	if (task->code != code) {
		task->code = code;
		task->waits_for = helper->thread.awaited;
		places_describe(&task->places, helper, look_process(look, helper->pid)->image);
	}
	task->weight += helper->thread.awaited == AWAITED_TIMER ? SLEEPER_WEIGHT : 1;
}

void supply_flush(struct supply *supply, const struct event_sink *sink)
{
	const struct task *heaviest;

	if (!supply || supply->told_looks == supply->event.looks || supply->event.served == 0)
		return;

	heaviest = supply->tasks;
	FOREACH(task, supply->tasks, TASKS_MAX)
		heaviest = task->weight > heaviest->weight ? task : heaviest;
	supply->told_looks = supply->event.looks;
	supply->event.waits_for = heaviest->waits_for;
	supply->event.where = heaviest->places.frames;
	supply->event.n_where = heaviest->places.n;
	supply->event.waits_at = supply->waits_at.frames;
	supply->event.n_waits_at = supply->waits_at.n;
	event_emit(sink, &(struct event){ .type = EVENT_SUPPLY, .supply = supply->event });
}

bool supply_look(struct supply *supply, const struct look *look, pid_t pid,
                 const struct event_sink *sink)
{
	const struct condition *process = look_process(look, pid);
	const struct sighting *leader = look_leader(look, pid);
	struct event_supply *event = &supply->event;
	size_t helpers = 0, busy = 0;
	bool waiting;

	if (!leader)
		return true;

	waiting = waits_for_another(&leader->thread) &&
	          !device_call_of(leader->frames, leader->depth, leader->complete).entry;
	FOREACH(sighting, look->threads, look->n_threads) {
		if (sighting == leader || !helps(look, leader, sighting->pid))
			continue;
		helpers++;
		busy += is_busy(sighting);
		if (waiting && is_busy(sighting))
			count_task(supply, look, sighting);
	}
	if (waiting && (supply->waits_at.n == 0 || (!event->fetches && fetches(leader))))
		places_describe(&supply->waits_at, leader, process->image);

	event->looks++;
	event->blocked += leader->thread.state == THREAD_BLOCKED;
	event->waiting += waiting;
	event->served += waiting && busy > 0;
	event->ahead += leader->thread.state == THREAD_RUNNING && busy > 0;
	event->helpers = MAX(event->helpers, busy);
	event->fetches |= waiting && fetches(leader);
	if (2 * event->looks >= 3 * supply->told_looks + 4)
		supply_flush(supply, sink);
	return helpers > 0 || look->processes.count > 1;
}
