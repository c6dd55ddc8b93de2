/* SPDX-License-Identifier: MIT */
#pragma once

/* How far one entry of a loop has come. */

#include "target/python/interpreter.h"

/* Beyond this a number is no count. */
#define PY_COUNT_MAX (UINT64_C(1) << 48)

struct py_count {
	uint64_t begun; /* rounds, the present one among them */
	uint64_t total; /* 0 where unknown */
	bool limit;     /* it may end before its total */
	bool from_zero; /* its start is unknown, so it goes by the program's own numbering */
};

/* Of a loop that a frame with decoded bytecode is in. */
bool py_count_loop(struct py_interpreter *interpreter, const struct py_frame *frame, uint32_t loop,
                   struct py_count *ret);

/* The same for each kind of loop. */
bool py_count_for(struct py_interpreter *interpreter, const struct py_frame *frame, uint32_t loop,
                  struct py_count *ret);
bool py_count_while(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                    struct py_count *ret);

/*
 * A solver by reverse communication is driven by a `while` that makes several rounds for each of
 * its steps, and looks in each whether the solver's counter has advanced. What it does then is the
 * marker of one more level, around that loop. Returns that instruction, or PY_NONE.
 */
uint32_t py_advance_find(const struct py_bytecode *bytecode, uint32_t loop);
bool py_count_advance(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                      struct py_count *ret);

/* Turns the count of a loop into one over all the rounds of the loop around it. */
bool py_count_multiply(struct py_count *count, const struct py_count *outer);

/* The instruction that a frame is at. */
static inline uint32_t py_frame_index(const struct py_frame *frame)
{
	return py_bytecode_find(frame->code->bytecode, frame->offset);
}
