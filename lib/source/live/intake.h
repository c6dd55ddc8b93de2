/* SPDX-License-Identifier: MIT */
#pragma once

/* What the parts of a live source share: where handles come from, and where records go. */

#include "kernel/handle.h"
#include "kernel/ring.h"
#include "source/live/queue.h"
#include "source/perf/decoder.h"
#include <stdio.h>

/* Why a descriptor is polled. Its pid or tid stands beside this in the epoll data. */
enum wake {
	WAKE_DRAIN, /* no more than to be drained, as everything is at each wake-up */
	WAKE_THREAD,
	WAKE_PROCESS,
};

struct intake {
	struct handle_provider *provider;
	struct handle_sources sources;
	struct perf_decoder *decoder;
	struct queue queue;
	int epoll_fd;
	uint64_t scratch[RING_RECORD_MAX / sizeof(uint64_t)];
};

/* Closing the descriptor ends this. */
int intake_poll(struct intake *intake, int fd, uint32_t events, enum wake wake, pid_t id);

/* Lets the decoder read an event's records, until perf_decoder_unbind() of the id. */
int intake_bind(struct intake *intake, int fd, int layout, uint64_t marker, uint64_t *ret_id);

/* Takes and returns the result of opening an event. Tells the engine of a limit that it ran into.
 */
int intake_note_shortage(struct intake *intake, int result);

/* NULL where it cannot be had. */
FILE *intake_open_proc(struct intake *intake, pid_t pid, enum proc_file which);

/* Decodes a ring's next record. False at its end, which an exec is for good. */
bool intake_read(struct intake *intake, struct ring *ring, struct perf_decoded *ret);
