/* SPDX-License-Identifier: MIT */
#pragma once

/* The code objects met so far. Each is read once, and known again by its address and its stamp. */

#include "model/sample.h"
#include "target/python/bytecode.h"

struct py_code {
	struct function function; /* its bounds are those of the bytecode that runs */
	uint64_t object;
	uint32_t stamp;
	uint64_t constants; /* tuples */
	uint64_t names;
	uint64_t variables[3];
	uint64_t lines; /* bytes */
	uint64_t handlers;

	struct py_bytecode *bytecode; /* NULL until it is needed */
	struct py_code *older;
};

struct py_codes {
	struct py_heap *heap;
	struct map by_object; /* struct py_code *, the latest at each address */
	struct py_code *newest;
	size_t size;         /* of all of them, in bytes */
	size_t decoded_size; /* and of their bytecode */
};

void py_codes_init(struct py_codes *codes, struct py_heap *heap);
void py_codes_done(struct py_codes *codes);

/* Ends the life of pointers to bytecode, if it has come to take too much room. */
void py_codes_trim(struct py_codes *codes);

/* The stamp that a code object has now. */
bool py_code_stamp(struct py_heap *heap, uint64_t object, uint32_t *ret);

/* NULL if it has been freed since it had that stamp. It lasts as long as `codes`. */
struct py_code *py_code_find(struct py_codes *codes, uint64_t object, uint32_t stamp);

/* Whatever code is there now, or NULL. */
struct py_code *py_code_at(struct py_codes *codes, uint64_t object);

/* Whether the process still has it. */
bool py_code_exists(struct py_codes *codes, const struct py_code *code);

/* NULL if it is gone, or is not bytecode that we can follow. */
const struct py_bytecode *py_code_bytecode(struct py_codes *codes, struct py_code *code);

/* The name that a load or a store refers to, as a string object. */
uint64_t py_code_name(struct py_heap *heap, const struct py_code *code, const struct py_op *op);
