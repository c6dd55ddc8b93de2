/* SPDX-License-Identifier: MIT */
#pragma once

/* Reads an event log, compressed or not, as people really keep one: see "Logs" in docs/report.md.
 */

#include "event/parse.h"

/* Sixteen times what phased writes, to leave room for a newer one. */
#define LOG_LINE_MAX MIB

/* A file with so many broken lines before its first event is something else. */
#define LOG_FOREIGN_LINES 1000

enum content {
	CONTENT_OTHER,
	CONTENT_LOG,
	CONTENT_PERF,
	CONTENT_COMPRESSED, /* as phased's own recordings are, and logs that were put away */
};

/* What a regular file holds, read from the descriptor's offset on. */
enum content log_identify(int fd);
bool log_has_events(int fd);

/* Start from zeros and set `fd`, which stays the caller's. */
struct log_reader {
	int fd;
	bool follow; /* the log may grow: its end is never final, and half a line waits for the rest
	              */
	uint64_t line;              /* the number of the last one read, from 1 */
	bool cut;                   /* the log ended in the middle of an event */
	enum content other_content; /* after -ENOEXEC */

	struct event_parser parser;
	struct archive *archive;
	const void *block; /* what is left of its latest */
	size_t block_size;
	bool compressed;
	int failure;
	char *data; /* lines, and after their limit the archive's input */
	size_t start;
	size_t end;
	bool at_end;
	bool mid_line;
};

void log_reader_done(struct log_reader *reader);

/*
 * Returns 1 and an event that lasts until the next call, or 0 at the end. After -EBADMSG, for a
 * broken line, reading may go on. A line beyond the limit gives -EMSGSIZE, and a file of another
 * kind -ENOEXEC.
 */
int log_reader_next(struct log_reader *reader, struct event *ret, struct error *error);
