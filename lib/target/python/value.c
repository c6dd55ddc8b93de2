/* SPDX-License-Identifier: MIT */
#include "target/python/value.h"
#include "target/python/dict.h"
#include <math.h>

/* In instructions. It also bounds the recursion. */
#define EXPRESSION_SIZE_MAX 48

/* NumPy's PyArrayObject, whose first members are part of its stable interface. */
struct array_body {
	uint64_t data;
	int32_t n_dimensions;
	uint64_t dimensions;
};

uint32_t py_expression_end(const struct py_bytecode *bytecode, uint32_t index)
{
	while (index < bytecode->n_ops && bytecode->ops[index].role == PY_ROLE_NOTHING)
		index--;
	return index < bytecode->n_ops ? index : PY_NONE;
}

/* The values that an instruction takes to leave one, or -1. A callee is one of them. */
static int64_t count_operands(const struct py_op *op)
{
	switch (op->role) {
	case PY_ROLE_LOAD_LOCAL:
	case PY_ROLE_LOAD_CELL:
	case PY_ROLE_LOAD_GLOBAL:
	case PY_ROLE_LOAD_NAME:
	case PY_ROLE_CONSTANT:
	case PY_ROLE_INTEGER:
		return 0;
	case PY_ROLE_NOTHING:
	case PY_ROLE_COPY: /* of the object whose attribute is about to be changed in place */
	case PY_ROLE_LOAD_ATTRIBUTE:
	case PY_ROLE_LOAD_METHOD:
		return 1;
	case PY_ROLE_ADD:
	case PY_ROLE_SUBTRACT:
	case PY_ROLE_MULTIPLY:
	case PY_ROLE_DIVIDE:
		return 2;
	case PY_ROLE_CALL:
		return (int64_t)op->argument + 1;
	case PY_ROLE_CALL_WITH_KEYWORDS:
		return (int64_t)op->argument + 2;
	default:
		return -1;
	}
}

uint32_t py_expression_start(const struct py_bytecode *bytecode, uint32_t last)
{
	int64_t needed = 1;

	for (uint32_t i = last; i < bytecode->n_ops && last - i < EXPRESSION_SIZE_MAX; i--) {
		int64_t operands = count_operands(&bytecode->ops[i]);

		if (operands < 0)
			break;
		needed += operands - 1;
		if (needed == 0)
			return i;
	}
	return PY_NONE;
}

uint32_t py_expression_operand(const struct py_bytecode *bytecode, uint32_t last, uint32_t from_end)
{
	for (; last != PY_NONE && from_end > 0; from_end--)
		last = py_expression_start(bytecode, last - 1);
	return last == PY_NONE ? PY_NONE : py_expression_end(bytecode, last - 1);
}

bool py_expression_calls(struct py_heap *heap, const struct py_code *code, uint32_t last,
                         const char *name)
{
	const struct py_op *ops = code->bytecode->ops;
	uint32_t callee;

	if (last == PY_NONE || ops[last].role != PY_ROLE_CALL)
		return false;
	callee = py_expression_operand(code->bytecode, last, ops[last].argument);
	return callee != PY_NONE &&
	       (ops[callee].role == PY_ROLE_LOAD_GLOBAL || ops[callee].role == PY_ROLE_LOAD_NAME) &&
	       py_string_is(heap, py_code_name(heap, code, &ops[callee]), name);
}

bool py_length(struct py_heap *heap, uint64_t object, uint64_t *ret)
{
	enum py_kind kind = py_kind(heap, object);
	struct array_body array;
	uint64_t words[4];
	int64_t length;

	if (kind < PY_STRING || kind > PY_ARRAY || !py_body(heap, object, words, ELEMENTSOF(words)))
		return false;

	length = (int64_t)words[kind == PY_SET];
	memcpy(&array, words, sizeof(array));
	if (kind == PY_RANGE && !py_integer(heap, words[3], &length))
		return false;
	if (kind == PY_ARRAY &&
	    (array.n_dimensions < 1 || !py_read(heap, array.dimensions, &length, sizeof(length))))
		return false;
	*ret = length;
	return length >= 0;
}

static struct py_value number(double value, bool is_integer)
{
	return (struct py_value){ 0, isfinite(value), is_integer, value };
}

static struct py_value value_of(struct py_heap *heap, uint64_t object)
{
	struct py_value value = { 0 };
	int64_t integer;
	double real;

	if (py_integer(heap, object, &integer))
		value = number((double)integer, true);
	else if (py_kind(heap, object) == PY_FLOAT &&
	         py_read(heap, object + heap->layout->object.body, &real, sizeof(real)))
		value = number(real, false);
	value.object = object;
	return value;
}

static uint64_t local(struct py_heap *heap, const struct py_frame *frame, uint64_t index)
{
	return chain_untag(py_word(heap, frame->address,
	                           (int64_t)(heap->layout->frame.slots + index * PY_WORD)));
}

uint64_t py_local_named(struct py_heap *heap, const struct py_frame *frame, const char *name)
{
	size_t index = 0;

	FOREACH(tuple, frame->code->variables, ELEMENTSOF(frame->code->variables)) {
		size_t n = 0;
		CLEANUP(freep) uint64_t *names = py_tuple(heap, *tuple, UINT8_MAX, &n);

		for (size_t i = 0; i < n; i++, index++) {
			uint64_t object =
				py_string_is(heap, names[i], name) ? local(heap, frame, index) : 0;

			if (py_kind(heap, object) == PY_CELL)
				return py_word(heap, object, heap->layout->object.body);
			if (object)
				return object;
		}
	}
	return 0;
}

static uint64_t look_up(struct py_heap *heap, const struct py_frame *frame, const struct py_op *op)
{
	uint64_t name = py_code_name(heap, frame->code, op), object = 0;

	if (op->role == PY_ROLE_LOAD_NAME)
		object = py_dict_get(heap, py_word(heap, frame->address, heap->layout->frame.names),
		                     name);
	return object
	               ?: py_dict_get(heap,
	                              py_word(heap, frame->address, heap->layout->frame.globals),
	                              name);
}

static struct py_value calculate(enum py_role role, struct py_value a, struct py_value b)
{
	bool is_integer = a.is_integer && b.is_integer;

	if (!a.is_number || !b.is_number || (role == PY_ROLE_DIVIDE && b.number == 0))
		return (struct py_value){ 0 };
	if (role == PY_ROLE_DIVIDE)
		return number(floor(a.number / b.number), is_integer);
	if (role == PY_ROLE_MULTIPLY)
		return number(a.number * b.number, is_integer);
	return number(a.number + (role == PY_ROLE_ADD ? b.number : -b.number), is_integer);
}

static struct py_value operand(struct py_heap *heap, const struct py_frame *frame, uint32_t last,
                               uint32_t from_end)
{
	return py_evaluate(heap, frame,
	                   py_expression_operand(frame->code->bytecode, last, from_end));
}

struct py_value py_evaluate(struct py_heap *heap, const struct py_frame *frame, uint32_t last)
{
	const struct py_code *code = frame->code;
	const struct py_op *op;
	uint64_t length;

	if (py_expression_start(code->bytecode, last) == PY_NONE)
		return (struct py_value){ 0 };

	op = &code->bytecode->ops[last];
	switch (op->role) {
	case PY_ROLE_LOAD_LOCAL:
		return value_of(heap, local(heap, frame, op->argument));
	case PY_ROLE_LOAD_CELL:
		return value_of(heap, py_word(heap, local(heap, frame, op->argument),
		                              heap->layout->object.body));
	case PY_ROLE_LOAD_GLOBAL:
	case PY_ROLE_LOAD_NAME:
		return value_of(heap, look_up(heap, frame, op));
	case PY_ROLE_LOAD_ATTRIBUTE:
		return value_of(heap, py_attribute(heap, operand(heap, frame, last, 0).object,
		                                   py_code_name(heap, code, op)));
	case PY_ROLE_COPY:
		return operand(heap, frame, last, 0);
	case PY_ROLE_CONSTANT:
		return value_of(heap, py_item(heap, code->constants, op->argument));
	case PY_ROLE_INTEGER:
		return number((int32_t)op->argument, true);
	case PY_ROLE_ADD:
	case PY_ROLE_SUBTRACT:
	case PY_ROLE_MULTIPLY:
	case PY_ROLE_DIVIDE:
		return calculate(op->role, operand(heap, frame, last, 1),
		                 operand(heap, frame, last, 0));
	default:
		if (op->argument == 1 && py_expression_calls(heap, code, last, "len") &&
		    py_length(heap, operand(heap, frame, last, 0).object, &length))
			return number((double)length, true);
		return (struct py_value){ 0 };
	}
}

bool py_same_variable(const struct py_op *a, const struct py_op *b)
{
	return (py_op_loads(a) || py_op_stores(a)) && (py_op_loads(b) || py_op_stores(b)) &&
	       py_role_loading(a->role) == py_role_loading(b->role) && a->argument == b->argument;
}

size_t py_stores_in(const struct py_bytecode *bytecode, uint32_t loop, const struct py_op *variable,
                    uint32_t *ret_last)
{
	size_t n = 0;

	for (uint32_t i = bytecode->loops[loop].head; i <= bytecode->loops[loop].last; i++)
		if (py_op_stores(&bytecode->ops[i]) &&
		    py_same_variable(&bytecode->ops[i], variable) &&
		    py_bytecode_in_loop(bytecode, i, loop)) {
			*ret_last = i;
			n++;
		}
	return n;
}

bool py_expression_is_steady(const struct py_bytecode *bytecode, uint32_t last, uint32_t loop)
{
	uint32_t start = py_expression_start(bytecode, last), store;

	for (uint32_t i = start; start != PY_NONE && i <= last; i++)
		if (py_op_loads(&bytecode->ops[i]) &&
		    py_stores_in(bytecode, loop, &bytecode->ops[i], &store) > 0)
			return false;
	return start != PY_NONE;
}
