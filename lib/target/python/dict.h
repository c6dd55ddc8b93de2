/* SPDX-License-Identifier: MIT */
#pragma once

/* Dictionaries whose keys are strings, and the attributes of objects. */

#include "target/python/heap.h"

struct py_entry {
	uint64_t key;
	uint64_t value; /* 0 where it has been deleted */
};

/* To be freed. NULL for anything but a dictionary. */
struct py_entry *py_dict_entries(struct py_heap *heap, uint64_t dict, size_t *ret_n);

/* By a name out of a code object. Those are interned, so equal ones are one object. */
uint64_t py_dict_get(struct py_heap *heap, uint64_t dict, uint64_t name);

/* What an object or else its own class has stored. Properties and slots are not followed. */
uint64_t py_attribute(struct py_heap *heap, uint64_t object, uint64_t name);

/* The same without the class, by a name of ours. */
uint64_t py_attribute_named(struct py_heap *heap, uint64_t object, const char *name);

/* Of a module or a class. */
uint64_t py_namespace(struct py_heap *heap, uint64_t object);
