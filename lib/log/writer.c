/* SPDX-License-Identifier: MIT */

/*
 * Each flush appends a frame. So little text compresses badly, so these loose frames are packed
 * into one when there are enough, in place: a single write puts the packed frame over them, with
 * the head of a skippable frame that hides their rest until it is cut off.
 */

#include "log/writer.h"
#include "event/write.h"
#include "util/text.h"
#include <endian.h>
#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#define LOOSE_MAX (256 * KIB)
#define LOOSE_LEVEL 1
#define PACKED_LEVEL 9

void log_writer_init(struct log_writer *writer, int fd)
{
	off_t size = MAX(lseek(fd, 0, SEEK_END), 0);

	*writer = (struct log_writer){ fd, .loose_at = size, .last_at = size, .size = size };
}

void log_writer_done(struct log_writer *writer)
{
	buffer_done(&writer->text);
}

void log_writer_take(void *context, struct event *event)
{
	struct log_writer *writer = context;

	if (writer->failure)
		return;
	writer->text.failed |= event_write(event, &writer->text) < 0;
	writer->n_unwritten++;
	text_copy(writer->job_id, sizeof(writer->job_id), event->job_id);
	writer->gap = (struct event){ EVENT_GAP, writer->job_id, event->seq + 1, event->time_ns,
		                      .pid = event->pid };
}

/* Of the text from an offset on. */
static int make_frame(const struct buffer *text, size_t from, int level, struct buffer *frame)
{
	size_t size = ZSTD_compressBound(text->size - from);

	if (text->failed || !buffer_grow(frame, size))
		return -ENOMEM;
	size = ZSTD_compress(frame->data, size, text->data + from, text->size - from, level);
	if (ZSTD_isError(size))
		return -ENOMEM;
	frame->size = size;
	return 0;
}

static int write_at(int fd, const struct buffer *bytes, off_t offset)
{
	for (size_t done = 0; done < bytes->size;) {
		ssize_t n =
			pwrite(fd, bytes->data + done, bytes->size - done, offset + (off_t)done);

		if (n <= 0)
			return n < 0 ? -errno : -EIO;
		done += n;
	}
	return 0;
}

static int pack(struct log_writer *writer)
{
	CLEANUP(buffer_done) struct buffer frame = { 0 };
	int r = make_frame(&writer->text, 0, PACKED_LEVEL, &frame);
	off_t end = writer->loose_at + (off_t)frame.size;
	uint32_t skip[2] = { htole32(ZSTD_MAGIC_SKIPPABLE_START) };
	off_t rest = writer->size - end - (off_t)sizeof(skip);

	skip[1] = htole32((uint32_t)rest);
	buffer_append(&frame, skip, sizeof(skip));
	if (r == 0 && rest >= 0 && !frame.failed) {
		r = write_at(writer->fd, &frame, writer->loose_at);
		if (r == 0 && ftruncate(writer->fd, end) == 0)
			writer->size = end;
	}
	writer->loose_at = writer->last_at = writer->size;
	writer->text.size = writer->n_written = writer->n_last = 0;
	return r;
}

static int append(struct log_writer *writer)
{
	CLEANUP(buffer_done) struct buffer frame = { 0 };
	int r = make_frame(&writer->text, writer->n_written, LOOSE_LEVEL, &frame)
	                ?: write_at(writer->fd, &frame, writer->size);

	if (r < 0)
		return r;
	writer->last_at = writer->size;
	writer->size += (off_t)frame.size;
	writer->n_written = writer->text.size;
	writer->n_last = writer->n_unwritten;
	writer->n_unwritten = 0;
	return 0;
}

int log_writer_flush(struct log_writer *writer)
{
	int r;

	if (writer->failure || writer->n_unwritten == 0)
		return 0;

	r = append(writer);
	if (r == 0 && writer->n_written >= LOOSE_MAX)
		r = pack(writer);
	if (r < 0)
		log_writer_stop(writer, r);
	return r;
}

static int write_gap(struct log_writer *writer, off_t offset, uint64_t count)
{
	CLEANUP(buffer_done) struct buffer line = { 0 }, frame = { 0 };
	int r;

	writer->gap.gap = (struct event_gap){ GAP_NO_SPACE, count };
	r = event_write(&writer->gap, &line) ?: make_frame(&line, 0, LOOSE_LEVEL, &frame) ?: write_at(writer->fd, &frame, offset);
	writer->size = offset + (r == 0 ? (off_t)frame.size : 0);
	return r;
}

/* Where not even the gap fits, it takes the place of the latest frame. */
void log_writer_stop(struct log_writer *writer, int code)
{
	if (writer->failure)
		return;

	if (writer->gap.type == EVENT_GAP &&
	    write_gap(writer, writer->size, MAX(writer->n_unwritten, 1)) < 0)
		write_gap(writer, writer->last_at, writer->n_unwritten + writer->n_last);
	writer->failure = ftruncate(writer->fd, writer->size) < 0 ? -errno : code;
	buffer_done(&writer->text);
}
