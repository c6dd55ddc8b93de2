/* SPDX-License-Identifier: MIT */
#include "target/python/interpreter.h"
#include "target/python/count.h"
#include "target/python/loops.h"
#include "target/python/weave.h"

/* Enough for a full stack of code that was never seen. A read takes a microsecond or two. */
#define READS_MAX 2048

#define NAME_SIZE 64

bool py_interpreter_init(struct py_interpreter *interpreter, struct py_memory *memory,
                         const struct py_layout *layout, uint64_t runtime)
{
	py_heap_init(&interpreter->heap, memory, layout);
	py_codes_init(&interpreter->codes, &interpreter->heap);
	interpreter->lengths = MAP_OF(uint64_t);
	interpreter->wrappers = 0;
	py_interpreter_begin(interpreter);
	return py_guide_make(&interpreter->heap, runtime, &interpreter->guide);
}

void py_interpreter_done(struct py_interpreter *interpreter)
{
	map_done(&interpreter->lengths);
	py_codes_done(&interpreter->codes);
	py_heap_done(&interpreter->heap);
}

void py_interpreter_begin(struct py_interpreter *interpreter)
{
	interpreter->heap.reads_left = READS_MAX;
	py_codes_trim(&interpreter->codes);
}

/* NULL unless the address lies in the function's bytecode, and that can be read. */
static struct py_code *decoded_at(struct py_interpreter *interpreter,
                                  const struct function *function, uint64_t address)
{
	struct py_code *code;

	if (address < function->start || address >= function->end)
		return NULL;
	code = CONTAINER_OF(function, struct py_code, function);
	return py_code_bytecode(&interpreter->codes, code) ? code : NULL;
}

static bool names_epoch(struct py_heap *heap, const struct py_code *code, const struct py_op *op)
{
	char name[NAME_SIZE];

	return py_string(heap, py_code_name(heap, code, op), name, sizeof(name)) &&
	       strcasestr(name, "epoch") && !strcasestr(name, "per_epoch") &&
	       !strcasestr(name, "in_epoch");
}

static bool counts_epochs(struct py_heap *heap, const struct py_code *code,
                          const struct py_loop *loop)
{
	const struct py_op *ops = code->bytecode->ops;

	for (uint32_t i = loop->head; i <= loop->last; i++) {
		bool assigned = py_op_stores(&ops[i]) || ops[i].role == PY_ROLE_UNPACK;

		if (ops[loop->head].flow != PY_FLOW_FOR) {
			if (ops[i].line == ops[loop->statement].line && py_op_loads(&ops[i]) &&
			    names_epoch(heap, code, &ops[i]))
				return true;
		} else if (i > loop->head && !assigned) {
			break;
		} else if (py_op_stores(&ops[i]) && names_epoch(heap, code, &ops[i])) {
			return true;
		}
	}
	return false;
}

bool py_is_epoch(struct py_heap *heap, const struct py_code *code, uint32_t index)
{
	struct py_loop *loop = &code->bytecode->loops[index];

	if (!loop->name_read)
		loop->epoch = counts_epochs(heap, code, loop);
	loop->name_read |= heap->reads_left > 0;
	return loop->epoch;
}

struct code_loop py_level(const struct py_code *code, uint32_t statement, uint32_t marker)
{
	const struct py_op *ops = code->bytecode->ops;

	return (struct code_loop){
		.code = code->function.code + ops[marker].offset,
		.function = &code->function,
		.head = code->function.start + ops[statement].offset,
		.marker = code->function.start + ops[marker].offset,
		.bytecode = true,
	};
}

size_t py_loops_at(struct py_interpreter *interpreter, const struct function *function,
                   uint64_t address, struct code_loop *ret, size_t max)
{
	struct py_code *code = decoded_at(interpreter, function, address);
	uint32_t around[PY_LOOP_DEPTH_MAX];
	size_t depth, n = 0;

	if (!code)
		return 0;

	depth = py_loops_around(code->bytecode,
	                        py_bytecode_find(code->bytecode, address - function->start),
	                        around);
	FOREACH(index, around, depth) {
		const struct py_loop *loop = &code->bytecode->loops[*index];
		uint32_t advance = py_advance_find(code->bytecode, *index);

		if (advance != PY_NONE && n < max)
			ret[n++] = py_level(code, loop->statement, advance);
		if (n == max)
			break;
		ret[n] = py_level(code, loop->statement, loop->marker);
		ret[n++].epoch = py_is_epoch(&interpreter->heap, code, *index);
	}
	return n;
}

bool py_holds(struct py_interpreter *interpreter, const struct code_loop *loop)
{
	return loop->function != &py_unknown_code &&
	       py_code_exists(&interpreter->codes,
	                      CONTAINER_OF(loop->function, struct py_code, function));
}

bool py_locate(struct py_interpreter *interpreter, const struct function *function,
               uint64_t address, struct source_line *ret)
{
	const struct py_code *code = decoded_at(interpreter, function, address);
	uint32_t index;
	int32_t line = 0;

	if (!code)
		return false;

	/* Some instructions belong to no line. They go with the last one that does. */
	index = py_bytecode_find(code->bytecode, address - function->start);
	for (uint32_t i = index + 1; line == 0 && i-- > 0;)
		line = code->bytecode->ops[i].line;
	*ret = (struct source_line){ function->library,
		                     line > 0 ? (unsigned)line : function->line };
	return true;
}
