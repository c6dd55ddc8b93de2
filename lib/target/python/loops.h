/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/python/bytecode.h"

/* The compiler refuses more nested blocks than about this. */
#define PY_LOOP_DEPTH_MAX 32

/* Fills in the loops of bytecode that has its lines and handlers. False when out of memory. */
bool py_loops_find(struct py_bytecode *bytecode);

/* The loops around an instruction, the outermost first. */
size_t py_loops_around(const struct py_bytecode *bytecode, uint32_t index,
                       uint32_t ret[static PY_LOOP_DEPTH_MAX]);

/* Its head, or the copy of its test that stands before that. */
uint32_t py_loop_entry(const struct py_bytecode *bytecode, uint32_t index);

/* Whether every round of a loop that goes on to another runs an instruction. */
bool py_loops_always_run(const struct py_bytecode *bytecode, uint32_t loop, uint32_t index);
