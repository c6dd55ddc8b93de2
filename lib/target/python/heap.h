/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * CPython's objects, in a process that goes on changing them. Any pointer may be wild and any size
 * absurd. An object is its address, and 0 is none: it may be passed on, and gives none again.
 */

#include "target/python/layout.h"
#include "util/map.h"

#define PY_WORD sizeof(uint64_t)

struct py_memory {
	/* All of the bytes, or false. */
	bool (*read)(struct py_memory *memory, uint64_t address, void *buffer, size_t size);
};

enum py_kind {
	PY_OTHER,
	PY_INT,
	PY_FLOAT,
	PY_STRING, /* from here to PY_ARRAY they have a length */
	PY_BYTES,
	PY_TUPLE,
	PY_LIST,
	PY_DICT,
	PY_SET,
	PY_RANGE,
	PY_ARRAY,
	PY_CELL,
	PY_CODE,
	PY_FUNCTION,
	PY_MODULE,
	PY_TYPE,

	/* Iterators, from here on. */
	PY_OTHER_ITERATOR,
	PY_RANGE_ITERATOR,
	PY_SEQUENCE_ITERATOR,
	PY_REVERSE_ITERATOR,
	PY_DICT_ITERATOR,
	PY_SET_ITERATOR,
	PY_ENUMERATE,
	PY_ZIP,
	PY_MAP,
	PY_COUNT,
	PY_GENERATOR,
};

#define PY_LINE_SIZE 512
#define PY_LINES 32

/* A read costs the same up to about this size, and what is read together mostly lies together. */
struct py_lines {
	uint64_t starts[PY_LINES]; /* 0 for none */
	uint8_t bytes[PY_LINES][PY_LINE_SIZE];
};

struct py_heap {
	struct py_lines *lines; /* while set, reads may give what an earlier one saw */
	struct py_memory *memory;
	const struct py_layout *layout;
	size_t reads_left; /* for the present question, so that no maze of pointers holds us long */
	struct map kinds;  /* of types */
	struct map hashes; /* of the strings */
};

void py_heap_init(struct py_heap *heap, struct py_memory *memory, const struct py_layout *layout);
void py_heap_done(struct py_heap *heap);

bool py_read(struct py_heap *heap, uint64_t address, void *buffer, size_t size);

/* A word within an object, or 0. */
uint64_t py_word(struct py_heap *heap, uint64_t object, int64_t offset);

/* The first words after an object's header. */
bool py_body(struct py_heap *heap, uint64_t object, uint64_t *ret_words, size_t n_words);

/* Subclasses are PY_OTHER: they may behave in any way. */
enum py_kind py_kind(struct py_heap *heap, uint64_t object);

bool py_integer(struct py_heap *heap, uint64_t object, int64_t *ret);

/* As valid UTF-8, cut to fit. */
bool py_string(struct py_heap *heap, uint64_t object, char *text, size_t size);

/* It remembers what a string held, so that looking through keys costs few reads. */
bool py_string_is(struct py_heap *heap, uint64_t object, const char *text);

/* Copies of a bytes object's contents and of a tuple's items, to be freed. NULL if too large. */
uint8_t *py_bytes(struct py_heap *heap, uint64_t object, size_t size_max, size_t *ret_size);
uint64_t *py_tuple(struct py_heap *heap, uint64_t object, size_t n_max, size_t *ret_n);

/* One item of a tuple. */
uint64_t py_item(struct py_heap *heap, uint64_t tuple, uint64_t index);

static inline uint64_t py_word_at(const void *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const uint8_t *)bytes + offset, sizeof(word));
	return word;
}
