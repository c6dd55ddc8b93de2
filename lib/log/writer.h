/* SPDX-License-Identifier: MIT */
#pragma once

/* Appends events to a file that is whole zstd after each flush, whenever its writer is killed. */

#include "event/event.h"
#include "util/buffer.h"
#include <sys/types.h>

#define LOG_SUFFIX ".jsonl.zst"

/* How often to flush. */
#define LOG_FLUSH_MS 1000

struct log_writer {
	int fd;      /* stays the caller's; without O_APPEND */
	int failure; /* that has stopped it */

	struct buffer text; /* of the loose frames, and then of the events not yet written */
	size_t n_written;
	uint64_t n_unwritten;
	off_t loose_at;
	off_t last_at; /* the latest frame */
	uint64_t n_last;
	off_t size;

	struct event gap; /* to follow the latest event */
	char job_id[64];
};

void log_writer_init(struct log_writer *writer, int fd);
void log_writer_done(struct log_writer *writer);

/* An event sink, with the writer as its context. */
void log_writer_take(void *context, struct event *event);

/* Fails once, having stopped the log. From then on it discards all. */
int log_writer_flush(struct log_writer *writer);

/* Ends the log with a `gap`, for a negative errno. */
void log_writer_stop(struct log_writer *writer, int code);
