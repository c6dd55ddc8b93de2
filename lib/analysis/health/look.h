/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Every thread of a job at one moment. A blocked thread comes with its stack. A running one gets
 * the part that its next samples have in common.
 */

#include "model/image.h"
#include "util/map.h"

/* A process as its analysis knows it. */
struct condition {
	struct image *image;
	pid_t ppid;
	pid_t leader;        /* 0 unless it has made steps */
	uint64_t step_ns;    /* a usual one */
	uint64_t pause_ns;   /* the longest so far */
	uint64_t stepped_ns; /* when the latest ended */
	uint64_t overdue_ns; /* since when the next is, or 0 */
	bool works;
	bool stuck;  /* its use of a core leads nowhere */
	bool astray; /* or to no step, but it runs other code than they do */
	bool held;   /* by a signal or its cgroup */
	bool waits;  /* its steps go on, and are often blocked */
};

struct sighting {
	pid_t pid;
	pid_t tid;
	struct record_thread thread; /* which owns its texts */
	struct frame *frames;        /* each ip is within its instruction */
	size_t depth;
	bool complete;
	unsigned samples;
	unsigned spinning;
	bool leads;
	bool wakes;
};

/* Start from zeros. */
struct look {
	struct sighting *threads; /* those of a process stand together */
	size_t n_threads;
	size_t capacity;
	struct map by_tid;
	struct map processes; /* pid -> struct condition, once all are listed */
	uint64_t listed_ns;   /* 0 before that */
};

void look_done(struct look *look);
void look_record(struct look *look, const struct record *record);

/* `stack` may be NULL. */
void look_sample(struct look *look, const struct sample *sample, const struct stack *stack);

void look_add_process(struct look *look, pid_t pid, const struct condition *condition);

/* After the last of those: chooses the threads that lead, and drops any without a process. */
void look_settle(struct look *look);

/* Before its functions go. */
void look_forget(struct look *look, pid_t pid);

/* Whether each running thread has had so many samples. */
bool look_is_sampled(const struct look *look, unsigned samples);

static inline const struct condition *look_process(const struct look *look, pid_t pid)
{
	return map_find(&look->processes, pid);
}

/* The thread that makes a process's steps, or NULL. */
static inline const struct sighting *look_leader(const struct look *look, pid_t pid)
{
	const struct condition *process = look_process(look, pid);
	const size_t *index = process ? map_find(&look->by_tid, process->leader) : NULL;

	return index ? &look->threads[*index] : NULL;
}

static inline enum thread_state sighting_state(const struct sighting *sighting)
{
	return 2 * sighting->spinning > sighting->samples ? THREAD_SPINNING
	                                                  : sighting->thread.state;
}
