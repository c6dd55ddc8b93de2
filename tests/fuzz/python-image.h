/* SPDX-License-Identifier: MIT */
#pragma once

/* What was read of a CPython's memory: a header, then pieces, each followed by its bytes. */

#include "target/python/heap.h"
#include <stdio.h>

struct image_header {
	uint32_t minor;
	uint32_t free_threaded;
	uint64_t runtime;
};

struct image_piece {
	uint64_t address;
	uint64_t size;
};

struct python_image {
	struct py_memory memory;
	const uint8_t *pieces;
	size_t size;
};

/* For `memory`. A read must lie within one piece. */
bool python_image_read(struct py_memory *memory, uint64_t address, void *buffer, size_t size);

/*
 * Asks all that phased asks about the first thread, and aborts on an answer that cannot be. Unless
 * `frames` is NULL, it gets a line for each: the function, the file and the line, between tabs.
 */
void python_interrogate(struct py_memory *memory, const struct image_header *header, FILE *frames);

/* The same for the bytes of an image. */
void python_image_interrogate(const uint8_t *data, size_t size, FILE *frames);
