/* SPDX-License-Identifier: MIT */
#pragma once

/* How a process was started: its command line, and its place in a parallel job. */

#include "event/job.h"
#include "model/reader.h"

/* Longer command lines are cut, so that an event stays within its size however it is escaped. */
#define LAUNCH_WORDS_MAX 128
#define LAUNCH_TEXT_MAX 4096

struct launch {
	int64_t rank; /* negative for none */
	uint64_t ranks;
	uint64_t limit_realtime_ns; /* 0 for none */
	size_t size;
	char text[]; /* the words, each terminated */
};

/*
 * `reader` and `name` may be NULL. With `check_name`, a command line that does not mention the name
 * is taken for that of a later exec, and the name stands in. Returns NULL when out of memory.
 */
struct launch *launch_read(struct target_reader *reader, pid_t pid, const char *name,
                           bool check_name);

struct launch *launch_copy(const struct launch *launch);

/* The rank that the caller's own environment gives; negative for none. */
int64_t launch_own_rank(void);

/* Sets the command, ranks and limit of an event, which then borrows from `launch` and `words`. */
void launch_describe(const struct launch *launch, const char *words[LAUNCH_WORDS_MAX],
                     struct event_process *event);
