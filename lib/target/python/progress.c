/* SPDX-License-Identifier: MIT */

/*
 * A loop in its round r of n, within a round R of another, has made R * n + r rounds in all, if
 * every outer round ran it once and for n rounds. That cannot be read, so the count is claimed to
 * be from the start only where nothing in the code or in earlier readings speaks against it.
 */

#include "target/python/progress.h"
#include "target/python/count.h"
#include "target/python/loops.h"
#include "target/python/value.h"

#define LEVELS_MAX 16
#define LENGTHS_MAX 1024

/* The thread runs on, and may leave a loop while it is read. */
#define ATTEMPTS 3

struct level {
	const struct py_frame *frame;
	uint32_t loop;
	uint32_t next; /* the instruction that leads to the next level */
	bool advance;
	bool counted;
	struct py_count count;
};

/* The outermost comes first, and the one that was asked about last. */
struct nest {
	struct level levels[LEVELS_MAX];
	size_t n;
	bool whole; /* there is no other around them */
};

static void add_level(struct nest *nest, struct level level)
{
	if (nest->n == LEVELS_MAX) {
		nest->n = 0;
		nest->whole = false;
	}
	nest->levels[nest->n++] = level;
}

static bool is_marker(const struct py_code *code, uint32_t index, const struct code_loop *loop)
{
	return index != PY_NONE && loop->function == &code->function &&
	       loop->marker == code->function.start + code->bytecode->ops[index].offset;
}

/* True once it has come to the loop. */
static bool add_frame(struct nest *nest, const struct py_frame *frame, const struct code_loop *loop)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	uint32_t at = py_frame_index(frame), around[PY_LOOP_DEPTH_MAX];
	size_t n = py_loops_around(bytecode, at, around);

	nest->whole &= !bytecode->hidden;
	for (size_t i = 0; i < n; i++) {
		struct level level = {
			.frame = frame,
			.loop = around[i],
			.next = i + 1 < n ? py_loop_entry(bytecode, around[i + 1]) : at,
			.advance =
				is_marker(frame->code, py_advance_find(bytecode, around[i]), loop),
		};

		add_level(nest, level);
		if (level.advance ||
		    is_marker(frame->code, bytecode->loops[around[i]].marker, loop))
			return true;
	}
	return false;
}

static bool yields_within(const struct py_bytecode *bytecode, uint32_t first, uint32_t last)
{
	for (uint32_t i = first; i <= last; i++)
		if (bytecode->ops[i].role == PY_ROLE_YIELD ||
		    bytecode->ops[i].role == PY_ROLE_YIELD_FROM)
			return true;
	return false;
}

static bool yields(const struct py_bytecode *bytecode, uint32_t loop)
{
	return yields_within(bytecode, bytecode->loops[loop].head, bytecode->loops[loop].last);
}

/* A generator is cut loose from its caller as it yields, and may do so while it is read. */
static bool may_be_loose(const struct py_bytecode *bytecode)
{
	return yields_within(bytecode, 0, bytecode->n_ops - 1);
}

static bool find_nest(struct py_codes *codes, const struct py_frames *frames,
                      const struct code_loop *loop, struct nest *ret)
{
	ret->n = 0;
	ret->whole = true;
	for (size_t i = frames->n; i-- > 0;) {
		const struct py_frame *frame = &frames->frames[i];

		if (!frame->code || frame->offset == PY_NONE ||
		    !py_code_bytecode(codes, frame->code)) {
			ret->whole = false;
			continue;
		}
		if (i == frames->n - 1 && may_be_loose(frame->code->bytecode))
			ret->whole = false;
		if (add_frame(ret, frame, loop))
			return true;
	}
	return false;
}

static bool count_level(struct py_interpreter *interpreter, const struct level *level,
                        struct py_count *ret)
{
	if (level->advance)
		return py_count_advance(&interpreter->heap, level->frame, level->loop, ret);
	return py_count_loop(interpreter, level->frame, level->loop, ret);
}

static void forget_lines(struct py_heap *heap)
{
	memset(heap->lines->starts, 0, sizeof(heap->lines->starts));
}

/* False if the thread has not stayed in one entry of the innermost. */
static bool count_nest(struct py_interpreter *interpreter, struct nest *nest)
{
	const struct level *last = &nest->levels[nest->n - 1];
	struct py_count again;
	struct py_frame frame;

	FOREACH(level, nest->levels, nest->n)
		level->counted = count_level(interpreter, level, &level->count);

	forget_lines(&interpreter->heap);
	if (!py_frame_read(&interpreter->codes, &interpreter->guide, last->frame->address,
	                   &frame) ||
	    frame.code != last->frame->code ||
	    !py_bytecode_in_loop(frame.code->bytecode, py_frame_index(&frame), last->loop))
		return false;
	FOREACH(level, nest->levels, nest->n - 1)
		if (level->counted &&
		    (!count_level(interpreter, level, &again) || again.begun != level->count.begun))
			return false;
	return true;
}

/* As in `for j in range(i)` or `for line in file.lines`. An epoch's number is mostly a seed. */
static bool depends_on(struct py_heap *heap, const struct level *inner, const struct level *outer)
{
	const struct py_code *code = inner->frame->code;
	const struct py_bytecode *bytecode = code->bytecode;
	const struct py_op *ops = bytecode->ops;
	uint32_t head = bytecode->loops[inner->loop].head, end;

	if (inner->frame != outer->frame || ops[head].flow != PY_FLOW_FOR ||
	    py_is_epoch(heap, code, outer->loop))
		return false;

	end = py_expression_operand(bytecode, head - 1, 0);
	for (uint32_t i = py_expression_start(bytecode, end); end != PY_NONE && i <= end; i++)
		for (uint32_t store = bytecode->loops[outer->loop].marker;
		     store < head &&
		     (py_op_stores(&ops[store]) || ops[store].role == PY_ROLE_UNPACK);
		     store++)
			if (py_same_variable(&ops[i], &ops[store]))
				return true;
	return false;
}

/* Whether a loop has had the same length in every reading so far. */
static bool keeps_length(struct py_interpreter *interpreter, const struct level *level)
{
	const struct py_code *code = level->frame->code;
	uint64_t *length;

	if (interpreter->lengths.count >= LENGTHS_MAX)
		map_clear(&interpreter->lengths);
	length = map_ensure(&interpreter->lengths, code->function.code + level->loop);
	if (!length || level->count.total == 0)
		return length;
	*length = *length == 0 || *length == level->count.total ? level->count.total : UINT64_MAX;
	return *length != UINT64_MAX;
}

/* Whether each round of the level around it runs a loop once, and as far as the present one. */
static bool is_regular(struct py_interpreter *interpreter, const struct nest *nest, size_t index)
{
	const struct level *inner = &nest->levels[index], *outer = inner - 1;
	const struct py_bytecode *bytecode = outer->frame->code->bytecode;

	for (size_t i = 0; i < index; i++)
		if (depends_on(&interpreter->heap, inner, &nest->levels[i]))
			return false;
	return keeps_length(interpreter, inner) && !inner->count.from_zero &&
	       outer->next >= bytecode->loops[outer->loop].marker &&
	       py_loops_always_run(bytecode, outer->loop, outer->next) &&
	       (inner->frame == outer->frame || !yields(inner->frame->code->bytecode, inner->loop));
}

static bool multiply(struct py_interpreter *interpreter, const struct nest *nest,
                     struct progress *ret)
{
	const struct level *last = &nest->levels[nest->n - 1];
	struct py_count all = { .begun = 1, .total = 1 };
	bool from_start = nest->whole;

	for (size_t i = 0; i < nest->n; i++) {
		const struct level *level = &nest->levels[i];
		struct py_count count = level->count;
		bool once = all.total == 1;

		if (!level->counted) {
			from_start = false;
			all = (struct py_count){ .begun = 1 };
			continue;
		}
		if (!once && (!is_regular(interpreter, nest, i) || (count.limit && all.begun > 1)))
			from_start = false;
		if (count.from_zero || !py_count_multiply(&count, &all))
			from_start &= once;
		all = count;
	}
	if (!last->counted || last->count.begun == 0)
		return false;

	*ret = (struct progress){
		.rounds = all.begun - 1,
		.from_start = from_start,
		.total = from_start ? all.total : 0,
		.rounds_per_entry = last->count.total,
		.total_is_limit = all.limit,
	};
	return true;
}

static enum py_place read_progress(struct py_interpreter *interpreter,
                                   const struct py_identity *thread, const struct code_loop *loop,
                                   struct progress *ret)
{
	struct py_frames frames;
	struct nest nest;

	for (size_t attempt = 0; attempt < ATTEMPTS; attempt++) {
		forget_lines(&interpreter->heap);
		if (!py_frames_read(&interpreter->codes, &interpreter->guide, thread, &frames))
			continue;
		if (!find_nest(&interpreter->codes, &frames, loop, &nest))
			return nest.whole ? PY_AWAY : PY_UNREAD;
		if (count_nest(interpreter, &nest))
			return multiply(interpreter, &nest, ret) ? PY_COUNTED : PY_UNCOUNTED;
	}
	return PY_UNREAD;
}

enum py_place py_progress(struct py_interpreter *interpreter, const struct py_identity *thread,
                          const struct code_loop *loop, struct progress *ret)
{
	struct py_lines lines;
	enum py_place place;

	interpreter->heap.lines = &lines;
	place = read_progress(interpreter, thread, loop, ret);
	interpreter->heap.lines = NULL;
	return place;
}
