/* SPDX-License-Identifier: MIT */

/*
 * That a frame is in both readings proves nothing: it may have returned and been called again. But
 * the outermost one has stayed, and so has the callee of a frame that has stayed at one instruction
 * in one round of each loop around it. The last such frame is known only to have been in the first
 * loop that has moved on, and is given that loop's line.
 */

#include "target/python/held.h"
#include "target/python/count.h"
#include "target/python/loops.h"

static bool is_decoded(struct py_codes *codes, const struct py_frame *frame)
{
	return frame->code && frame->offset != PY_NONE && py_code_bytecode(codes, frame->code) &&
	       !frame->code->bytecode->hidden;
}

void py_reading_take(struct py_interpreter *interpreter, const struct py_identity *thread,
                     struct py_reading *ret)
{
	struct py_frames *frames = &ret->frames;

	ret->n_counts = 0;
	if (!py_frames_read(&interpreter->codes, &interpreter->guide, thread, frames))
		frames->n = 0;

	for (size_t i = frames->n;
	     i-- > 0 && is_decoded(&interpreter->codes, &frames->frames[i]);) {
		const struct py_frame *frame = &frames->frames[i];
		uint32_t around[PY_LOOP_DEPTH_MAX];
		size_t n = py_loops_around(frame->code->bytecode, py_frame_index(frame), around);
		struct py_count count;

		FOREACH(loop, around, n) {
			if (ret->n_counts == PY_READING_COUNTS_MAX ||
			    !py_count_loop(interpreter, frame, *loop, &count))
				return;
			ret->begun[ret->n_counts++] = count.begun;
		}
	}
}

struct comparison {
	const struct py_reading *before;
	const struct py_reading *after;
	size_t level;
};

/* Whether a frame stayed at its instruction. If not, moves it to all that is known of its place. */
static bool stayed(struct comparison *comparison, const struct py_frame *earlier,
                   struct py_frame *frame)
{
	const struct py_reading *before = comparison->before, *after = comparison->after;
	const struct py_bytecode *bytecode = frame->code->bytecode;
	uint32_t around[PY_LOOP_DEPTH_MAX], offset = frame->offset;
	size_t n = py_loops_around(bytecode, py_frame_index(frame), around);

	frame->offset = PY_NONE;
	FOREACH(loop, around, n) {
		size_t level = comparison->level++;

		if (!py_bytecode_in_loop(bytecode, py_frame_index(earlier), *loop))
			return false;
		frame->offset = bytecode->ops[bytecode->loops[*loop].statement].offset;
		if (level >= MIN(before->n_counts, after->n_counts) ||
		    before->begun[level] != after->begun[level])
			return false;
	}
	if (offset == earlier->offset)
		frame->offset = offset;
	return offset == earlier->offset;
}

void py_reading_compare(struct py_codes *codes, const struct py_reading *before,
                        const struct py_reading *after, struct py_frames *ret)
{
	struct comparison comparison = { before, after, 0 };
	struct py_frame *end = ret->frames + CHAIN_LINKS_MAX, *frame = end;

	for (size_t i = 1; i <= MIN(before->frames.n, after->frames.n); i++) {
		const struct py_frame *earlier = &before->frames.frames[before->frames.n - i];
		const struct py_frame *later = &after->frames.frames[after->frames.n - i];

		if (earlier->address != later->address || earlier->code != later->code ||
		    !is_decoded(codes, earlier) || !is_decoded(codes, later))
			break;
		*--frame = *later;
		if (!stayed(&comparison, earlier, frame))
			break;
	}
	ret->n = end - frame;
	ret->complete = ret->partial = true;
	memmove(ret->frames, frame, ret->n * sizeof(*frame));
}
