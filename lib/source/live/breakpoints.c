/* SPDX-License-Identifier: MIT */
/*
 * A marker is only ever enabled by PERF_EVENT_IOC_REFRESH, so the kernel turns it off after the
 * hits that were granted, whether we run or not. Grants add up.
 *
 * One that has used up its grants is never refreshed: some kernels then trap without limit and
 * report nothing. It is closed and opened anew. Its debug register is free only once both its
 * descriptor and its mapping are gone.
 */

#include "source/live/breakpoints.h"
#include "kernel/attr.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A hit's record is a header, an id, the thread, the time, an ABI and the registers. */
#define HIT_SIZE                            \
	(sizeof(struct perf_event_header) + \
	 (4 + __builtin_popcountll(PERF_USER_REGISTERS)) * sizeof(uint64_t))

#define MARKER_RING_SIZE (PERF_ARCH_NATIVE == PERF_ARCH_ARM64 ? 64 * KIB : 32 * KIB)
_Static_assert(MARKER_HITS_MAX < MARKER_RING_SIZE / HIT_SIZE, "hits could be lost");

struct marker {
	struct marker_request request;
	int fd;
	struct ring ring;
	uint64_t event_id;
	uint64_t granted; /* since it was opened */
	bool may_lose;    /* it has been granted more hits than its ring was sure to hold */
	bool wake;
};

int breakpoints_init(struct breakpoints *breakpoints, struct intake *intake)
{
	struct perf_event_attr attr = attr_marker(0), gauge = attr_gauge(0, GAUGE_STACK_MAX);

	*breakpoints = (struct breakpoints){
		.intake = intake,
		.layout = perf_decoder_add(intake->decoder, &attr, NULL),
		.gauge_layout = perf_decoder_add(intake->decoder, &gauge, NULL),
		.by_id = MAP_OF(struct marker),
	};
	return MIN(MIN(breakpoints->layout, breakpoints->gauge_layout), 0);
}

static void marker_close(struct breakpoints *breakpoints, struct marker *marker)
{
	perf_decoder_unbind(breakpoints->intake->decoder, marker->event_id);
	ring_unmap(&marker->ring);
	closep(&marker->fd);
}

void breakpoints_done(struct breakpoints *breakpoints)
{
	MAP_FOREACH(struct marker, marker, &breakpoints->by_id)
		marker_close(breakpoints, marker);
	map_done(&breakpoints->by_id);
}

static void marker_collect(struct breakpoints *breakpoints, struct marker *marker)
{
	struct perf_decoded decoded;

	while (marker->ring.page && intake_read(breakpoints->intake, &marker->ring, &decoded)) {
		if (decoded.record.type == RECORD_FORK || decoded.record.type == RECORD_EXIT)
			continue;

		/* Our own ids: those in a record are the opener's, or -1 late in an exit. */
		decoded.record.pid = marker->request.pid;
		decoded.record.tid = marker->request.tid;
		queue_add(&breakpoints->intake->queue, &decoded.record);
	}
	if (marker->ring.outlived)
		marker_close(breakpoints, marker);
}

void breakpoints_collect(struct breakpoints *breakpoints)
{
	MAP_FOREACH(struct marker, marker, &breakpoints->by_id)
		marker_collect(breakpoints, marker);
}

/* By edge, since the end of its thread leaves a marker hung up until it is cleared. */
static int marker_poll(struct breakpoints *breakpoints, const struct marker *marker)
{
	return intake_poll(breakpoints->intake, marker->fd, EPOLLIN | EPOLLET, WAKE_DRAIN, 0);
}

static int marker_grant(struct marker *marker, uint32_t hits)
{
	if (ioctl(marker->fd, PERF_EVENT_IOC_REFRESH, (int)hits) < 0)
		return -errno;
	marker->granted += hits;
	marker->may_lose |=
		marker->granted * HIT_SIZE > marker->ring.tail + marker->ring.size - HIT_SIZE;
	return 0;
}

/* A copy of the stack stands between two sizes. */
static size_t ring_size_for(const struct marker_request *request)
{
	size_t hit_size = HIT_SIZE + request->stack_bytes + 3 * sizeof(uint64_t);
	size_t size = MARKER_RING_SIZE;

	while (request->stack_bytes && size <= request->hits * hit_size)
		size *= 2;
	return size;
}

static int marker_open(struct breakpoints *breakpoints, struct marker *marker, uint32_t hits)
{
	struct handle_request request = {
		.kind = HANDLE_MARKER,
		.pid = marker->request.pid,
		.tid = marker->request.tid,
		.address = marker->request.address,
		.data = marker->request.data,
		.stack_bytes = marker->request.stack_bytes,
	};
	int r;

	marker->granted = 0;
	marker->may_lose = false;
	marker->fd = r = handle_open_fd(breakpoints->intake->provider, &request);
	if (r >= 0)
		r = ring_map(&marker->ring, marker->fd, ring_size_for(&marker->request));
	if (r >= 0)
		r = intake_bind(breakpoints->intake, marker->fd,
		                request.stack_bytes ? breakpoints->gauge_layout
		                                    : breakpoints->layout,
		                marker->request.id, &marker->event_id);
	if (r >= 0 && marker->wake)
		r = marker_poll(breakpoints, marker);
	if (r >= 0)
		r = marker_grant(marker, hits);
	if (r < 0)
		marker_close(breakpoints, marker);
	return intake_note_shortage(breakpoints->intake, r);
}

/* To the kernel, a limit of 0 is no limit. */
static bool hits_are_valid(uint32_t hits)
{
	return hits > 0 && hits <= INT32_MAX;
}

int breakpoints_set(struct breakpoints *breakpoints, const struct marker_request *request)
{
	struct marker *marker;
	int r;

	if (!hits_are_valid(request->hits) || map_find(&breakpoints->by_id, request->id) ||
	    (request->stack_bytes && request->hits > gauge_hits_max(request->stack_bytes)))
		return -EINVAL;
	marker = map_ensure(&breakpoints->by_id, request->id);
	if (!marker)
		return -ENOMEM;
	marker->request = *request;
	r = marker_open(breakpoints, marker, request->hits);
	if (r < 0)
		map_remove(&breakpoints->by_id, request->id);
	else if (request->stack_bytes)
		queue_add(&breakpoints->intake->queue,
		          &(struct record){ RECORD_MARK, clock_ns(CLOCK_MONOTONIC), request->pid,
		                            request->tid,
		                            .mark = { request->id, .kind = MARK_ARMED } });
	return r;
}

/*
 * Reading the count interrupts the thread's core, and a virtual machine can keep us waiting a
 * millisecond for that. The ring tells the same for free, but for one hit that may be on its way.
 */
static bool marker_is_below(const struct marker *marker, uint64_t limit)
{
	const struct ring *ring = &marker->ring;
	uint64_t count = (ring->tail + ring->size - ring_room(ring)) / HIT_SIZE;

	if (!marker->may_lose && count + 1 < limit)
		return true;
	return read(marker->fd, &count, sizeof(count)) == sizeof(count) && count < limit;
}

int breakpoints_extend(struct breakpoints *breakpoints, uint64_t id, uint32_t hits)
{
	struct marker *marker = map_find(&breakpoints->by_id, id);
	uint64_t limit;
	int r;

	if (!marker || marker->ring.outlived)
		return -ESRCH;
	if (!hits_are_valid(hits))
		return -EINVAL;

	/*
	 * The marker stays enabled, so no hit is lost. It may therefore run out between the look
	 * and the grant, which the second look reveals.
	 */
	limit = marker->granted;
	if (marker_is_below(marker, limit) && marker_grant(marker, hits) == 0 &&
	    marker_is_below(marker, limit))
		return 0;

	marker_collect(breakpoints, marker);
	if (marker->ring.outlived)
		return -ESRCH;
	marker_close(breakpoints, marker);
	r = marker_open(breakpoints, marker, hits);
	return r < 0 ? r : 1;
}

void breakpoints_wake(struct breakpoints *breakpoints, uint64_t id, bool wake)
{
	struct marker *marker = map_find(&breakpoints->by_id, id);

	if (!marker || marker->wake == wake)
		return;
	marker->wake = wake;
	if (wake)
		marker_poll(breakpoints, marker);
	else
		epoll_ctl(breakpoints->intake->epoll_fd, EPOLL_CTL_DEL, marker->fd, NULL);
}

void breakpoints_clear(struct breakpoints *breakpoints, uint64_t id)
{
	struct marker *marker = map_find(&breakpoints->by_id, id);

	if (!marker)
		return;
	marker_close(breakpoints, marker);
	map_remove(&breakpoints->by_id, id);
}

static const struct marker *find_in_process(const struct breakpoints *breakpoints, pid_t pid)
{
	MAP_FOREACH(struct marker, marker, &breakpoints->by_id)
		if (marker->request.pid == pid)
			return marker;
	return NULL;
}

void breakpoints_clear_process(struct breakpoints *breakpoints, pid_t pid)
{
	const struct marker *marker;

	while ((marker = find_in_process(breakpoints, pid)))
		breakpoints_clear(breakpoints, marker->request.id);
}
