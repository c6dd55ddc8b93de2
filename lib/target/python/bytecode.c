/* SPDX-License-Identifier: MIT */
#include "target/python/bytecode.h"

/* BINARY_OP's argument: see NB_ADD and its kin in opcode.h. */
#define BINARY_IN_PLACE 13

/* LOAD_COMMON_CONSTANT's, for the only number among them: see pycore_opcode_utils.h. */
#define COMMON_MINUS_ONE 11

static enum py_role binary_role(uint32_t argument)
{
	switch (argument < 2 * BINARY_IN_PLACE ? argument % BINARY_IN_PLACE : PY_NONE) {
	case 0:
		return PY_ROLE_ADD;
	case 2:
		return PY_ROLE_DIVIDE;
	case 5:
		return PY_ROLE_MULTIPLY;
	case 10:
		return PY_ROLE_SUBTRACT;
	default:
		return PY_ROLE_OTHER;
	}
}

/* Takes the flags out of an argument. */
static void simplify(struct py_op *op, unsigned minor, uint32_t n_locals)
{
	if (op->role == PY_ROLE_BINARY) {
		op->role = binary_role(op->argument);
	} else if (op->role == PY_ROLE_COMMON_CONSTANT) {
		op->role = op->argument == COMMON_MINUS_ONE ? PY_ROLE_INTEGER : PY_ROLE_CONSTANT;
		op->argument = (uint32_t)-1;
	} else if (op->role == PY_ROLE_LOAD_GLOBAL && minor >= 11) {
		op->argument >>= 1;
	} else if (op->role == PY_ROLE_LOAD_ATTRIBUTE && minor >= 12) {
		op->role = op->argument & 1 ? PY_ROLE_LOAD_METHOD : op->role;
		op->argument >>= 1;
	} else if (op->role == PY_ROLE_COMPARE && minor >= 12) {
		op->argument >>= minor == 12 ? 4 : 5;
	} else if ((op->role == PY_ROLE_LOAD_CELL || op->role == PY_ROLE_STORE_CELL) &&
	           minor <= 10) {
		op->argument += n_locals;
	}
}

/* Leaves the offset of the target in the argument. `end` is that of the next instruction. */
static void aim(struct py_op *op, unsigned minor, uint32_t end)
{
	uint32_t distance = op->argument * (minor >= 10 ? PY_UNIT : 1);

	if (op->flow == PY_FLOW_JUMP_BACK || op->flow == PY_FLOW_BRANCH_BACK) {
		op->flow = op->flow == PY_FLOW_JUMP_BACK ? PY_FLOW_JUMP : PY_FLOW_BRANCH;
		op->argument = end - distance;
	} else if (op->flow == PY_FLOW_JUMP_TO || op->flow == PY_FLOW_BRANCH_TO) {
		op->flow = op->flow == PY_FLOW_JUMP_TO ? PY_FLOW_JUMP : PY_FLOW_BRANCH;
		op->argument = distance;
	} else if (py_op_jumps(op)) {
		op->argument = end + distance;
	}
}

static void append(struct py_bytecode *bytecode, struct py_op op)
{
	struct py_op second = op;

	if (op.role != PY_ROLE_LOAD_LOAD && op.role != PY_ROLE_STORE_LOAD &&
	    op.role != PY_ROLE_STORE_STORE) {
		bytecode->ops[bytecode->n_ops++] = op;
		return;
	}
	second.role = op.role == PY_ROLE_STORE_STORE ? PY_ROLE_STORE_LOCAL : PY_ROLE_LOAD_LOCAL;
	second.argument &= 15;
	op.role = op.role == PY_ROLE_LOAD_LOAD ? PY_ROLE_LOAD_LOCAL : PY_ROLE_STORE_LOCAL;
	op.argument >>= 4;
	bytecode->ops[bytecode->n_ops++] = op;
	bytecode->ops[bytecode->n_ops++] = second;
}

static bool link_jumps(struct py_bytecode *bytecode)
{
	FOREACH(op, bytecode->ops, bytecode->n_ops) {
		uint32_t target = py_op_jumps(op) ? py_bytecode_find(bytecode, op->argument) : 0;

		if (!py_op_jumps(op))
			continue;
		if (bytecode->ops[target].offset != op->argument && !bytecode->hidden)
			return false;
		op->argument = target;
	}
	return true;
}

/* Up to 3.10 a block reaches from the instruction that names its handler up to that handler. */
static void assign_blocks(struct py_bytecode *bytecode)
{
	struct py_op *ops = bytecode->ops;
	uint32_t handler = PY_NONE;

	for (uint32_t i = 0; i < bytecode->n_ops; i++) {
		if (i == handler)
			handler = ops[i].handler;
		ops[i].handler = handler;
		if (ops[i].flow == PY_FLOW_TRY && ops[i].argument > i &&
		    ops[i].argument < handler) {
			ops[ops[i].argument].handler = handler;
			handler = ops[i].argument;
		}
	}
}

struct py_bytecode *py_bytecode_new(const struct py_layout *layout, const uint8_t *bytes,
                                    size_t size, uint32_t n_locals)
{
	/* A unit makes two instructions at most. */
	CLEANUP(py_bytecode_freep)
	struct py_bytecode *bytecode = malloc(sizeof(*bytecode) + size * sizeof(struct py_op));
	struct py_bytecode *fitted;
	uint32_t start = 0, argument = 0;

	if (!bytecode)
		return NULL;

	*bytecode = (struct py_bytecode){ 0 };
	for (size_t at = 0; at + PY_UNIT <= size;) {
		uint8_t opcode = bytes[at];
		struct py_op op = {
			.offset = start,
			.argument = argument = argument << 8 | bytes[at + 1],
			.handler = PY_NONE,
			.loop = PY_NONE,
			.flow = layout->flows[opcode],
			.role = layout->roles[opcode],
		};

		/* The length of a hidden instruction is unknown, so its caches look like more. */
		bytecode->hidden |= op.flow == PY_FLOW_HIDDEN;
		if (op.flow == PY_FLOW_INVALID && !bytecode->hidden)
			return NULL;
		at += (size_t)PY_UNIT * (bytecode->hidden ? 1 : 1 + layout->caches[opcode] - '0');
		if (op.role == PY_ROLE_PREFIX)
			continue;

		simplify(&op, layout->minor, n_locals);
		aim(&op, layout->minor, at);
		append(bytecode, op);
		start = at;
		argument = 0;
	}
	if (bytecode->n_ops == 0 || !link_jumps(bytecode))
		return NULL;

	assign_blocks(bytecode);
	fitted = realloc(bytecode, sizeof(*bytecode) + bytecode->n_ops * sizeof(struct py_op));
	if (fitted)
		bytecode = fitted;
	return TAKE_PTR(bytecode);
}

void py_bytecode_free(struct py_bytecode *bytecode)
{
	if (bytecode)
		free(bytecode->loops);
	free(bytecode);
}

/* Six bits a byte, the highest first. See InternalDocs/exception_handling.md in CPython. */
static uint32_t read_number(const uint8_t **at, const uint8_t *end)
{
	uint32_t number = 0;

	while (*at < end) {
		number = number << 6 | (**at & 63);
		if (!(*(*at)++ & 64))
			break;
	}
	return number;
}

/* The entries are in order, and do not overlap. */
void py_bytecode_assign_handlers(struct py_bytecode *bytecode, const uint8_t *table, size_t size)
{
	struct py_op *op = bytecode->ops, *ops_end = op + bytecode->n_ops;

	for (const uint8_t *at = table; size > 0 && at < table + size;) {
		uint32_t start = read_number(&at, table + size) * PY_UNIT;
		uint32_t end = start + read_number(&at, table + size) * PY_UNIT;
		uint32_t handler = read_number(&at, table + size) * PY_UNIT;
		uint32_t depth = read_number(&at, table + size) >> 1;

		handler = py_bytecode_find(bytecode, handler);
		for (; op < ops_end && op->offset < end; op++)
			if (op->offset >= start) {
				op->handler = handler;
				op->depth = depth;
			}
	}
}

uint32_t py_bytecode_find(const struct py_bytecode *bytecode, uint64_t offset)
{
	uint32_t low = 0, high = bytecode->n_ops;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (bytecode->ops[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return low - (low > 0 && bytecode->ops[low - 1].offset == bytecode->ops[low].offset);
}

bool py_bytecode_in_loop(const struct py_bytecode *bytecode, uint32_t index, uint32_t loop)
{
	uint32_t around = index < bytecode->n_ops ? bytecode->ops[index].loop : PY_NONE;

	while (around != PY_NONE && around != loop)
		around = bytecode->loops[around].parent;
	return around != PY_NONE;
}
