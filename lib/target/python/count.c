/* SPDX-License-Identifier: MIT */
#include "target/python/count.h"

bool py_count_loop(struct py_interpreter *interpreter, const struct py_frame *frame, uint32_t loop,
                   struct py_count *ret)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	struct py_count count = { 0 };
	bool counted = bytecode->ops[bytecode->loops[loop].head].flow == PY_FLOW_FOR
	                       ? py_count_for(interpreter, frame, loop, &count)
	                       : py_count_while(&interpreter->heap, frame, loop, &count);

	if (!counted || count.begun > PY_COUNT_MAX)
		return false;

	if (count.total < count.begun || count.total > PY_COUNT_MAX)
		count.total = 0;
	count.limit |= bytecode->loops[loop].breaks;
	*ret = count;
	return true;
}

bool py_count_multiply(struct py_count *count, const struct py_count *outer)
{
	uint64_t before, total;

	if (outer->begun == 0 || (outer->begun > 1 && count->total == 0) ||
	    __builtin_mul_overflow(outer->begun - 1, count->total, &before) ||
	    before > PY_COUNT_MAX)
		return false;

	if (__builtin_mul_overflow(outer->total, count->total, &total) || total > PY_COUNT_MAX)
		total = 0;
	count->begun += before;
	count->total = total;
	count->limit |= outer->limit && outer->total != 1;
	return true;
}
