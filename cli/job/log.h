/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The log behind `-o`. A file only ever ends in a whole line, also when the disk fills. A pipe is
 * never waited for: lines queue up for its reader, and past a limit a `gap` stands for them.
 */

#include "output.h"
#include "util/buffer.h"
#include <limits.h>
#include <sys/types.h>

struct job_log {
	char path[PATH_MAX];
	struct output output; /* its fd is -1 without a log, and after a failed write */
	bool is_recording;    /* for --record, which needs a file; `lines` are then its bytes */
	struct buffer lines;
	size_t n_written; /* of their bytes */
	struct event gap; /* that is owed, if its count is not 0 */
};

#define JOB_LOG_NONE ((struct job_log){ .output = OUTPUT_NONE })
#define JOB_RECORDING_NONE ((struct job_log){ .output = OUTPUT_NONE, .is_recording = true })

/* Expands %h, %p, %r and %%. What the file holds stays in place until the first flush. */
int job_log_open(struct job_log *log, const char *pattern, pid_t pid, struct error *error);
void job_log_done(struct job_log *log);

/* Queues an event: as `line`, which has no newline, or where that is NULL as we would write it. */
void job_log_add(struct job_log *log, const struct event *event, const char *line, size_t size);

/* Writes what can be written without waiting. Fails once; from then on it discards all. */
int job_log_flush(struct job_log *log, struct error *error);

/* Writable when a flush would get further; -1 while no line is queued. */
int job_log_fd(const struct job_log *log);

/* Leaves the queued lines to a process that lasts until they are read, or the pipe is closed. */
int job_log_hand_over(struct job_log *log, struct error *error);
