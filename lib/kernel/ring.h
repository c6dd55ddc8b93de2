/* SPDX-License-Identifier: MIT */
#pragma once

/* The reading end of a perf ring. */

#include "util/macro.h"
#include <linux/perf_event.h>

/* No record is longer: its size has 16 bits. */
#define RING_RECORD_MAX (64 * KIB)

struct ring {
	struct perf_event_mmap_page *page; /* NULL while unmapped */
	size_t size;                       /* of the data, a power of two */
	uint64_t tail;
	bool outlived; /* for its reader: the image that it was opened for is gone */
};

/* Rounds the size up to a page. -ENOBUFS means that it is over the limit on locked memory. */
int ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* The bytes that the kernel can still write. */
size_t ring_room(const struct ring *ring);

/*
 * Returns the next record, or NULL, and gives the previous one back to the kernel. A record that
 * wraps around the end is put together in `scratch`, which holds RING_RECORD_MAX bytes.
 */
const void *ring_next(struct ring *ring, void *scratch);
