/* SPDX-License-Identifier: MIT */
#include "log/reader.h"
#include <archive.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define EVENT_OPENING "{\"type\""

/* Small enough that the parser finds what was read in the cache. */
#define READ_SIZE (128 * KIB)

void log_reader_done(struct log_reader *reader)
{
	archive_read_free(TAKE_PTR(reader->archive));
	event_parser_done(&reader->parser);
	free(TAKE_PTR(reader->data));
}

static bool starts_with(const char *text, size_t size, const char *prefix)
{
	return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static int check_kind(struct log_reader *reader, struct error *error)
{
	static const char perf[] = "a perf recording; make a log of it with 'phasectl analyze'";
	static const char wide[] =
		"UTF-16; pipe it through 'iconv -f UTF-16' and give - as the log";
	static const struct {
		const char *magic;
		enum content content;
		const char *words;
	} kinds[] = {
		{ "PERFILE2", CONTENT_PERF, perf },
		{ "2ELIFREP", CONTENT_PERF, perf },
		{ "phased recording ", CONTENT_COMPRESSED,
		  "a recording; make a log of it with 'phasectl analyze'" },
		{ "\xff\xfe", CONTENT_LOG, wide },
		{ "\xfe\xff", CONTENT_LOG, wide },
	};

	FOREACH(kind, kinds, ELEMENTSOF(kinds))
		if (starts_with(reader->data, reader->end, kind->magic)) {
			reader->other_content = kind->content;
			return error_set(error, -ENOEXEC, "this is %s", kind->words);
		}
	return 0;
}

/* A follower's pipe may run dry between lines, but compressed data must go on. */
static la_ssize_t read_input(struct archive *archive, void *context, const void **ret)
{
	struct log_reader *reader = context;
	char *input = reader->data + LOG_LINE_MAX + 1;
	ssize_t n;

	while ((n = TEMP_FAILURE_RETRY(read(reader->fd, input, READ_SIZE))) < 0 &&
	       errno == EAGAIN) {
		if (reader->follow && archive_filter_count(archive) < 2)
			return 0;
		poll(&(struct pollfd){ .fd = reader->fd, .events = POLLIN }, 1, -1);
	}
	reader->failure = n < 0 ? -errno : 0;
	*ret = input;
	return n;
}

static int open_archive(struct log_reader *reader)
{
	struct archive *archive = reader->archive;
	struct archive_entry *entry;

	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_empty(archive);
	archive_read_support_format_raw(archive);
	return archive_read_open(archive, reader, NULL, read_input, NULL)
	               ?: archive_read_next_header(archive, &entry);
}

/* Leaves the block empty at the end. What a file gains after that is read as a new archive. */
static int read_block(struct log_reader *reader, struct error *error)
{
	int r = ARCHIVE_OK;

	if (!reader->archive) {
		reader->archive = archive_read_new();
		if (!reader->archive)
			return error_set(error, -ENOMEM, "%m");
		r = open_archive(reader);
	}
	r = r
	            ?: archive_read_data_block(reader->archive, &reader->block, &reader->block_size,
	                                       &(la_int64_t){ 0 });
	reader->compressed |= archive_filter_count(reader->archive) > 1;
	if (r == ARCHIVE_OK)
		return 0;

	archive_read_free(TAKE_PTR(reader->archive));
	reader->block_size = 0;
	reader->at_end = true;
	if (reader->failure < 0)
		return error_set(error, reader->failure, "%m");
	if (r == ARCHIVE_EOF)
		return 0;

	reader->compressed = true;
	reader->end = 0;
	return error_set(error, -EBADMSG,
	                 "all after line %ju: the compressed data is cut off or damaged",
	                 (uintmax_t)reader->line);
}

static int fill(struct log_reader *reader, struct error *error)
{
	size_t n;
	int r;

	reader->end -= reader->start;
	memmove(reader->data, reader->data + reader->start, reader->end);
	reader->start = 0;
	if (reader->end > LOG_LINE_MAX)
		return error_set(error, -EMSGSIZE, "line %ju is longer than 1 MiB: it is no event",
		                 (uintmax_t)reader->line + 1);

	r = reader->block_size > 0 ? 0 : read_block(reader, error);
	n = MIN(reader->block_size, LOG_LINE_MAX + 1 - reader->end);
	if (r < 0 || n == 0)
		return r;

	memcpy(reader->data + reader->end, reader->block, n);
	reader->end += n;
	reader->block = (const char *)reader->block + n;
	reader->block_size -= n;
	return reader->line == 0 ? check_kind(reader, error) : 0;
}

/* Returns the size of the line at `start` with its newline, or 0 at the end. */
static ssize_t find_line(struct log_reader *reader, struct error *error)
{
	if (!reader->data && !(reader->data = malloc(LOG_LINE_MAX + 1 + READ_SIZE)))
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

static bool find_event(struct log_reader *reader)
{
	struct event event = { 0 };
	int r;

	do
		r = log_reader_next(reader, &event, NULL);
	while (event.type == EVENT_UNKNOWN && (r > 0 || r == -EBADMSG) &&
	       reader->line <= LOG_FOREIGN_LINES);
	return event.type != EVENT_UNKNOWN;
}

bool log_has_events(int fd)
{
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };

	return find_event(&reader);
}

enum content log_identify(int fd)
{
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };
	bool found = find_event(&reader);

	return reader.compressed ? CONTENT_COMPRESSED : found ? CONTENT_LOG : reader.other_content;
}
