/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What an expression comes to in a frame now. An expression goes by its last instruction, and may
 * be made of variables, attributes, constants, arithmetic and len(). Nothing is ever called.
 */

#include "target/python/thread.h"

struct py_value {
	uint64_t object; /* 0 for a number that was worked out here */
	bool is_number;
	bool is_integer;
	double number;
};

/* The last instruction at or before one that does something. */
uint32_t py_expression_end(const struct py_bytecode *bytecode, uint32_t index);

/* The first instruction of an expression, or PY_NONE. */
uint32_t py_expression_start(const struct py_bytecode *bytecode, uint32_t last);

/* An operand of an operator or a call, counted from its last one, or PY_NONE. */
uint32_t py_expression_operand(const struct py_bytecode *bytecode, uint32_t last,
                               uint32_t from_end);

/* Whether an expression is a call of the global with that name. */
bool py_expression_calls(struct py_heap *heap, const struct py_code *code, uint32_t last,
                         const char *name);

/* The frame's bytecode must be decoded. All is 0 where the value is unknown. */
struct py_value py_evaluate(struct py_heap *heap, const struct py_frame *frame, uint32_t last);

/* A local variable by its name, or 0. */
uint64_t py_local_named(struct py_heap *heap, const struct py_frame *frame, const char *name);

/* Of the built-in containers and of NumPy's arrays. */
bool py_length(struct py_heap *heap, uint64_t object, uint64_t *ret);

/* Whether two loads or stores are of one variable, or of attributes with one name. */
bool py_same_variable(const struct py_op *a, const struct py_op *b);

/* How many instructions of a loop store what `variable` refers to, and the last of them. */
size_t py_stores_in(const struct py_bytecode *bytecode, uint32_t loop, const struct py_op *variable,
                    uint32_t *ret_last);

/* Whether an expression depends on nothing that a loop stores. */
bool py_expression_is_steady(const struct py_bytecode *bytecode, uint32_t last, uint32_t loop);
