/* SPDX-License-Identifier: MIT */
#pragma once

/* A function's bytecode, in one form for all versions. Instructions go by their index. */

#include "target/python/heap.h"

#define PY_UNIT 2 /* bytes in an opcode with its argument */
#define PY_NONE UINT32_MAX

enum py_comparison {
	PY_LESS,
	PY_AT_MOST,
	PY_EQUAL,
	PY_UNEQUAL,
	PY_GREATER,
	PY_AT_LEAST
};

struct py_op {
	uint32_t offset;   /* two share one where an opcode does the work of both */
	uint32_t argument; /* without its flags; for a jump, the index of its target */
	uint32_t handler;  /* of exceptions */
	uint32_t loop;     /* the innermost */
	int32_t line;      /* 0 for none */
	uint16_t depth;    /* of the value stack, as the handler finds it */
	uint8_t flow;      /* enum py_flow */
	uint8_t role;      /* enum py_role */
};

struct py_loop {
	uint32_t parent;
	uint32_t head;      /* where each round is decided on, or else begins */
	uint32_t marker;    /* the first of its body */
	uint32_t statement; /* one on the line of its `for` or `while` */
	uint32_t last;
	bool comprehension;
	bool name_read; /* `epoch` is known */
	bool epoch;
	bool breaks; /* it has a way out other than its test or an exception */
};

struct py_bytecode {
	struct py_loop *loops; /* each after those around it */
	uint32_t n_loops;
	uint32_t n_variables; /* the slots of a frame before its value stack */
	bool hidden;          /* some instructions are unknown, and so are its loops */
	uint32_t n_ops;
	struct py_op ops[];
};

/* NULL if it is not valid. Lines, handlers and loops are left to be filled in. */
struct py_bytecode *py_bytecode_new(const struct py_layout *layout, const uint8_t *bytes,
                                    size_t size, uint32_t n_locals);
void py_bytecode_free(struct py_bytecode *bytecode);
DEFINE_CLEANUP(struct py_bytecode *, py_bytecode_free);

/* From co_exceptiontable. */
void py_bytecode_assign_handlers(struct py_bytecode *bytecode, const uint8_t *table, size_t size);

/* The first instruction of those that hold a byte. */
uint32_t py_bytecode_find(const struct py_bytecode *bytecode, uint64_t offset);

/* Whether an instruction is part of a loop. */
bool py_bytecode_in_loop(const struct py_bytecode *bytecode, uint32_t index, uint32_t loop);

static inline bool py_op_jumps(const struct py_op *op)
{
	return op->flow == PY_FLOW_JUMP || op->flow == PY_FLOW_BRANCH || op->flow == PY_FLOW_FOR ||
	       op->flow == PY_FLOW_SEND || op->flow == PY_FLOW_TRY;
}

static inline bool py_op_goes_on(const struct py_op *op)
{
	return op->flow != PY_FLOW_JUMP && op->flow != PY_FLOW_RETURN && op->flow != PY_FLOW_RAISE;
}

static inline bool py_op_stores(const struct py_op *op)
{
	return strchr("LDGNA", op->role);
}

static inline bool py_op_loads(const struct py_op *op)
{
	return strchr("ldgna", op->role);
}

/* The load that goes with a store. */
static inline enum py_role py_role_loading(enum py_role role)
{
	return role | ('a' - 'A');
}
