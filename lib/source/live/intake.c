/* SPDX-License-Identifier: MIT */
#include "source/live/intake.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

int intake_poll(struct intake *intake, int fd, uint32_t events, enum wake wake, pid_t id)
{
	struct epoll_event event = {
		.events = events,
		.data.u64 = (uint64_t)wake << 32 | (uint32_t)id,
	};

	return epoll_ctl(intake->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

int intake_bind(struct intake *intake, int fd, int layout, uint64_t marker, uint64_t *ret_id)
{
	if (ioctl(fd, PERF_EVENT_IOC_ID, ret_id) < 0)
		return -errno;
	return perf_decoder_bind(intake->decoder, *ret_id, layout, marker);
}

int intake_note_shortage(struct intake *intake, int result)
{
	struct record record = {
		.type = RECORD_HINDRANCE,
		.time_ns = clock_ns(CLOCK_MONOTONIC),
		.hindrance = result == -ENOBUFS ? HINDRANCE_LOCKED_MEMORY : HINDRANCE_OPEN_FILES,
	};

	if (result == -ENOBUFS || result == -EMFILE || result == -ENFILE)
		queue_add(&intake->queue, &record);
	return result;
}

FILE *intake_open_proc(struct intake *intake, pid_t pid, enum proc_file which)
{
	struct handle_request request = {
		.kind = HANDLE_PROC, .pid = pid, .tid = pid, .file = which
	};
	CLEANUP(closep) int fd = pid > 0 ? handle_open_fd(intake->provider, &request) : -1;
	FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;

	if (file)
		TAKE_FD(fd);
	return file;
}

bool intake_read(struct intake *intake, struct ring *ring, struct perf_decoded *ret)
{
	const void *bytes;

	while (!ring->outlived && (bytes = ring_next(ring, intake->scratch))) {
		if (perf_decode(intake->decoder, bytes, ret) < 0 || ret->kind == PERF_KIND_OTHER ||
		    ret->kind == PERF_KIND_NAME)
			continue;
		ret->record.time_ns += intake->sources.clock_offset_ns;
		ring->outlived = ret->kind == PERF_KIND_RECORD && ret->record.type == RECORD_EXEC;
		return !ring->outlived;
	}
	return false;
}
