/* SPDX-License-Identifier: MIT */
#include "kernel/ring.h"
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

int ring_map(struct ring *ring, int fd, size_t size)
{
	size_t page_size = getpagesize();
	void *page;

	size = MAX(size, page_size);
	page = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return errno == EPERM ? -ENOBUFS : -errno;
	*ring = (struct ring){ .page = page, .size = size };
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, getpagesize() + ring->size);
	ring->page = NULL;
}

size_t ring_room(const struct ring *ring)
{
	return ring->size -
	       (__atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED) - ring->tail);
}

const void *ring_next(struct ring *ring, void *scratch)
{
	const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
	size_t offset = ring->tail & (ring->size - 1);
	size_t to_end = ring->size - offset;
	const struct perf_event_header *header = (const void *)(data + offset);

	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
	if (__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) == ring->tail)
		return NULL;

	ring->tail += header->size;
	if (header->size <= to_end)
		return header;
	memcpy(scratch, header, to_end);
	memcpy((uint8_t *)scratch + to_end, data, header->size - to_end);
	return scratch;
}
