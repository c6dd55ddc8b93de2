/* SPDX-License-Identifier: MIT */

/*
 * Each native call of the evaluator runs a group of Python frames, of which the outermost is an
 * entry. Most versions keep something of that call on the native stack. This anchor finds the
 * native frame even where it has no name, as in the cold part of a stripped function.
 */

#include "target/python/weave.h"

const struct function py_unknown_code = { .code = 4, .name = "python", .interpreted = true };

const struct function *py_frame_function(const struct py_frame *frame)
{
	return frame->code ? &frame->code->function : &py_unknown_code;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool py_is_evaluator(const struct function *function)
{
	return starts_with(function->name, "_PyEval_EvalFrameDefault") ||
	       starts_with(function->name, "_TAIL_CALL_");
}

/* One past the entry of the group that begins at a frame. */
static size_t group_end(const struct py_frames *frames, size_t first)
{
	while (first + 1 < frames->n && !frames->frames[first].entry)
		first++;
	return first + 1;
}

/* The second byte of an instruction serves both as a return address and as a sampled one. */
static void add_frames(struct stack *stack, const struct py_frame *frames, size_t n, uint64_t sp)
{
	FOREACH(frame, frames, n) {
		const struct function *function = py_frame_function(frame);
		uint64_t ip = frame->offset == PY_NONE ? 0 : function->start + frame->offset + 1;

		stack->frames[stack->depth++] = (struct frame){ function, ip, sp };
	}
}

static bool is_call_of_evaluator(const struct frame *native)
{
	return starts_with(native->function->name, "_PyEval_EvalFrameDefault");
}

/* The inner calls of the evaluator whose groups are missing. */
static size_t count_vacant(const struct py_frames *frames, const struct stack *stack)
{
	size_t calls = 0, groups = 0;

	if (!frames->partial)
		return 0;
	FOREACH(native, stack->frames, stack->depth)
		calls += is_call_of_evaluator(native);
	for (size_t i = 0; stack->complete && i < frames->n; i = group_end(frames, i))
		groups++;
	return less_by(calls, groups);
}

/* `top` is where the native frame ends, or 0 if that is unknown. */
static bool runs_group(const struct frame *native, uint64_t top, uint64_t anchor, size_t *vacant)
{
	bool named = is_call_of_evaluator(native), is_vacant = named && *vacant > 0;

	*vacant -= is_vacant;
	if (anchor >= native->sp && top != 0)
		return anchor < top;
	return named && !is_vacant;
}

void py_weave(const struct py_frames *frames, struct stack *stack)
{
	struct frame natives[STACK_FRAMES_MAX];
	size_t n_natives = stack->depth, n_copied = stack->copied, next = 0;
	size_t vacant = count_vacant(frames, stack);
	uint64_t sp = 0;

	_Static_assert(CHAIN_LINKS_MAX <= STACK_FRAMES_MAX, "Python frames always have room");

	memcpy(natives, stack->frames, n_natives * sizeof(*natives));
	stack->depth = 0;
	stack->copied = STACK_FRAMES_MAX;
	for (size_t i = 0; i < n_natives; i++) {
		uint64_t top = i + 1 < n_natives ? natives[i + 1].sp : 0;
		size_t end = group_end(frames, next);

		if (i == n_copied)
			stack->copied = stack->depth;
		sp = natives[i].sp;
		if (next < frames->n &&
		    runs_group(&natives[i], top, frames->frames[end - 1].anchor, &vacant)) {
			add_frames(stack, frames->frames + next, end - next, sp);
			next = end;
		} else if (!py_is_evaluator(natives[i].function) &&
		           stack->depth + frames->n - next < STACK_FRAMES_MAX) {
			stack->frames[stack->depth++] = natives[i];
		}
	}
	add_frames(stack, frames->frames + next, frames->n - next, sp);
	stack->copied = MIN(stack->copied, stack->depth);
	stack->complete = frames->complete;
}
