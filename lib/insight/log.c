/* SPDX-License-Identifier: MIT */
#include "insight/log.h"
#include <errno.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define EVENT_OPENING "{\"type\""

/* Small enough that the parser finds what was read in the cache. */
#define READ_SIZE (128 * KIB)

void log_reader_done(struct log_reader *reader)
{
	event_parser_done(&reader->parser);
	free(TAKE_PTR(reader->data));
}

static bool starts_with(const char *text, size_t size, const char *prefix)
{
	return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static int check_kind(struct log_reader *reader, struct error *error)
{
	static const struct {
		const char *magic;
		enum content content;
		const char *name;
		const char *filter;
	} kinds[] = {
		{ "PERFILE2", CONTENT_PERF, NULL, NULL },
		{ "2ELIFREP", CONTENT_PERF, NULL, NULL },
		{ "\x1f\x8b", CONTENT_COMPRESSED, "compressed", "zcat" },
		{ "\x28\xb5\x2f\xfd", CONTENT_COMPRESSED,
		  "a recording, for 'phasectl analyze', or compressed", "zstdcat" },
		{ "\xfd\x37zXZ", CONTENT_COMPRESSED, "compressed", "xzcat" },
		{ "BZh", CONTENT_COMPRESSED, "compressed", "bzcat" },
		{ "\xff\xfe", CONTENT_LOG, "UTF-16", "'iconv -f UTF-16'" },
		{ "\xfe\xff", CONTENT_LOG, "UTF-16", "'iconv -f UTF-16'" },
	};

	FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
		if (!starts_with(reader->data, reader->end, kind->magic))
			continue;
		reader->other_content = kind->content;
		if (kind->content == CONTENT_PERF)
			return error_set(
				error, -ENOEXEC,
				"this is a perf recording; make a log of it with 'phasectl analyze'");
		return error_set(error, -ENOEXEC,
		                 "this is %s; pipe it through %s and give - as the log", kind->name,
		                 kind->filter);
	}
	return 0;
}

static int fill(struct log_reader *reader, struct error *error)
{
	ssize_t n;

	reader->end -= reader->start;
	memmove(reader->data, reader->data + reader->start, reader->end);
	reader->start = 0;
	if (reader->end > LOG_LINE_MAX)
		return error_set(error, -EMSGSIZE, "line %ju is longer than 1 MiB: it is no event",
		                 (uintmax_t)reader->line + 1);

	n = read(reader->fd, reader->data + reader->end,
	         MIN(READ_SIZE, LOG_LINE_MAX + 1 - reader->end));
	if (n < 0 && errno == EAGAIN && reader->follow)
		n = 0;
	if (n < 0)
		return errno == EINTR ? 0 : error_set(error, -errno, "%m");
	reader->end += n;
	reader->at_end = n == 0;
	return reader->line == 0 ? check_kind(reader, error) : 0;
}

/* Returns the size of the line at `start` with its newline, or 0 at the end. */
static ssize_t find_line(struct log_reader *reader, struct error *error)
{
	if (!reader->data && !(reader->data = malloc(LOG_LINE_MAX + 1)))
		return error_set(error, -ENOMEM, "%m");

	for (;;) {
		const char *text = reader->data + reader->start;
		size_t size = reader->end - reader->start;
		const char *newline = size > 0 ? memchr(text, '\n', size) : NULL;
		int r;

		if (newline)
			return newline + 1 - text;
		if (reader->at_end) {
			reader->at_end = !reader->follow;
			return reader->follow ? 0 : size;
		}
		r = fill(reader, error);
		if (r < 0)
			return r;
	}
}

/* Blanks, a byte order mark, and the zeros that a crash can leave in a file. */
static size_t padding_size(const char *text, size_t size)
{
	size_t n = 0;

	while (n < size) {
		if (strchr(" \t\r\n", text[n]))
			n++;
		else if (starts_with(text + n, size - n, BYTE_ORDER_MARK))
			n += strlen(BYTE_ORDER_MARK);
		else
			break;
	}
	return n;
}

int log_reader_next(struct log_reader *reader, struct event *ret, struct error *error)
{
	struct error cause;
	const char *text, *joint;
	ssize_t size;
	size_t padding;
	int r;

	do {
		size = find_line(reader, error);
		if (size <= 0)
			return size;
		text = reader->data + reader->start;
		reader->start += size;
		reader->line += !reader->mid_line;
		reader->mid_line = false;
		padding = padding_size(text, size);
		text += padding;
		size -= padding;
	} while (size == 0);

	r = event_parse(&reader->parser, text, size, ret, &cause);
	if (r == 0)
		return 1;

	/* A log without a last newline, and another after it, put two events on one line. */
	joint = memmem(text + 1, size - 1, EVENT_OPENING, strlen(EVENT_OPENING));
	if (joint) {
		reader->start = joint - reader->data;
		reader->mid_line = true;
		if (event_parse(&reader->parser, text, joint - text, ret, NULL) == 0)
			return 1;
	} else if (text[0] == '{' && text[size - 1] != '\n') {
		reader->cut = true;
		return 0;
	}
	return error_set(error, r, "line %ju: %s", (uintmax_t)reader->line, cause.message);
}

enum content log_identify(int fd)
{
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };
	struct event event = { 0 };
	int r;

	do
		r = log_reader_next(&reader, &event, NULL);
	while (event.type == EVENT_UNKNOWN && (r > 0 || r == -EBADMSG) &&
	       reader.line <= LOG_FOREIGN_LINES);
	return event.type != EVENT_UNKNOWN ? CONTENT_LOG : reader.other_content;
}
