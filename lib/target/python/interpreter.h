/* SPDX-License-Identifier: MIT */
#pragma once

/* One process's CPython, and what may be asked about its functions. It needs only the memory. */

#include "model/image.h"
#include "target/python/thread.h"

struct py_interpreter {
	struct py_heap heap;
	struct py_codes codes;
	struct chain_guide guide;
	struct map lengths; /* of loops, as they were last read */
	unsigned wrappers;  /* around the iterator that is being read */
};

/* `runtime` is the address of _PyRuntime. It is to be undone also on failure. */
bool py_interpreter_init(struct py_interpreter *interpreter, struct py_memory *memory,
                         const struct py_layout *layout, uint64_t runtime);
void py_interpreter_done(struct py_interpreter *interpreter);

/* Comes before each question: it allows so many reads, and ends the life of pointers to bytecode.
 */
void py_interpreter_begin(struct py_interpreter *interpreter);

/* As in struct image, for interpreted functions. */
size_t py_loops_at(struct py_interpreter *interpreter, const struct function *function,
                   uint64_t address, struct code_loop *ret, size_t max);
bool py_holds(struct py_interpreter *interpreter, const struct code_loop *loop);
bool py_locate(struct py_interpreter *interpreter, const struct function *function,
               uint64_t address, struct source_line *ret);

/* By the variables that a `for` assigns, or those that a `while` tests. */
bool py_is_epoch(struct py_heap *heap, const struct py_code *code, uint32_t index);

/* A level whose rounds are the runs of an instruction. */
struct code_loop py_level(const struct py_code *code, uint32_t statement, uint32_t marker);
