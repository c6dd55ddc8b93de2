/* SPDX-License-Identifier: MIT */
#include "target/python/thread.h"

#define FRAME_SIZE_MAX 128
#define THREAD_SIZE_MAX 256

bool py_guide_make(struct py_heap *heap, uint64_t runtime, struct chain_guide *ret)
{
	const struct py_layout *layout = heap->layout;
	uint64_t head = layout->runtime.interpreter, threads = layout->runtime.threads;
	uint64_t gc = layout->runtime.gc, collecting = layout->runtime.collecting;
	bool indirect = layout->minor == 11 || layout->minor == 12;

	if (layout->minor >= 13) {
		head = py_word(heap, runtime, layout->runtime.interpreter);
		threads = py_word(heap, runtime, layout->runtime.threads);
		gc = py_word(heap, runtime, layout->runtime.gc);
		collecting = py_word(heap, runtime, layout->runtime.collecting);
	}
	*ret = (struct chain_guide){
		.interpreter = runtime + head + PY_WORD, /* the main one follows the newest */
		.threads = threads,
		.collecting = gc + collecting,
		.thread_next = layout->thread.next,
		.thread_id = layout->thread.id,
		.thread_anchor = layout->thread.cframe,
		.thread_frame = layout->thread.frame,
		.indirect_frame = indirect ? layout->cframe.frame : CHAIN_DIRECT,
		.frame_previous = layout->frame.previous,
		.frame_code = layout->frame.code,
		.frame_instruction = layout->frame.instruction,
		.frame_flag = layout->frame.flag,
		.code_stamp = layout->code.file,
	};
	return head != 0 && threads != 0;
}

static bool is_shim(const struct py_layout *layout, const struct chain_link *link)
{
	return layout->frame.shim && link->flag >= layout->frame.shim;
}

/* A frame that has not begun points just before its code. */
static uint32_t offset_of(const struct py_layout *layout, const struct py_code *code,
                          uint64_t instruction)
{
	int64_t offset = (int64_t)(instruction - code->function.start);

	if (layout->minor <= 10)
		offset = (int64_t)(int32_t)instruction * (layout->minor == 10 ? PY_UNIT : 1);
	if (offset < -PY_UNIT || offset >= (int64_t)(code->function.end - code->function.start))
		return PY_NONE;
	return MAX(offset, 0) & ~(PY_UNIT - 1);
}

static struct py_frame frame_of(struct py_codes *codes, const struct chain_link *link)
{
	const struct py_layout *layout = codes->heap->layout;
	struct py_frame frame = {
		.code = py_code_find(codes, link->code, link->stamp),
		.address = link->frame,
		.entry = layout->minor <= 10 || (layout->minor == 11 && link->flag),
	};

	frame.offset = frame.code ? offset_of(layout, frame.code, link->instruction) : PY_NONE;

	/* Without the GIL, all threads but one run a copy of the bytecode. */
	if (frame.offset == PY_NONE && !layout->free_threaded)
		frame.code = NULL;
	return frame;
}

/* From 3.13 a frame of the interpreter's own stands between a class's caller and its __init__. */
static bool is_trampoline(const struct py_frame *frame)
{
	return frame->code && streq(frame->code->function.library, "__init__");
}

static void add_link(struct py_codes *codes, const struct chain_link *link,
                     struct py_frames *frames)
{
	struct py_frame *inner = frames->n > 0 ? &frames->frames[frames->n - 1] : NULL;

	if (!is_shim(codes->heap->layout, link)) {
		frames->frames[frames->n] = frame_of(codes, link);
		frames->n += !is_trampoline(&frames->frames[frames->n]);
	} else if (inner && !inner->entry) {
		inner->entry = true;
		inner->anchor = link->frame;
	}
}

void py_frames_of_chain(struct py_codes *codes, const struct chain *chain, struct py_frames *ret)
{
	ret->n = 0;
	ret->complete = chain->complete;
	ret->partial = false;
	FOREACH(link, chain->links, MIN(chain->n_links, CHAIN_LINKS_MAX))
		add_link(codes, link, ret);
}

static bool read_link(struct py_heap *heap, const struct chain_guide *guide, uint64_t address,
                      struct chain_link *ret, uint64_t *ret_previous)
{
	uint8_t bytes[FRAME_SIZE_MAX];

	if (!py_read(heap, address, bytes, MIN(heap->layout->frame.slots, sizeof(bytes))))
		return false;

	*ret = (struct chain_link){
		.frame = address,
		.code = chain_untag(py_word_at(bytes, guide->frame_code)),
		.instruction = py_word_at(bytes, guide->frame_instruction),
		.flag = bytes[guide->frame_flag],
	};
	*ret_previous = py_word_at(bytes, guide->frame_previous);
	return is_shim(heap->layout, ret) || py_code_stamp(heap, ret->code, &ret->stamp);
}

bool py_frame_read(struct py_codes *codes, const struct chain_guide *guide, uint64_t address,
                   struct py_frame *ret)
{
	struct chain_link link;
	uint64_t previous;

	if (!read_link(codes->heap, guide, address, &link, &previous) ||
	    is_shim(codes->heap->layout, &link))
		return false;
	*ret = frame_of(codes, &link);
	return ret->code && ret->offset != PY_NONE;
}

size_t py_states_list(struct py_heap *heap, const struct chain_guide *guide, struct py_state *ret,
                      size_t max)
{
	uint64_t thread = py_word(heap, py_word(heap, guide->interpreter, 0), guide->threads);
	uint8_t bytes[THREAD_SIZE_MAX];
	size_t n = 0;

	for (; thread && n < max; thread = py_word_at(bytes, guide->thread_next)) {
		if (!py_read(heap, thread, bytes, guide->thread_id + PY_WORD))
			return 0;
		ret[n++] = (struct py_state){ thread, py_word_at(bytes, guide->thread_id),
			                      !py_word_at(bytes, guide->thread_next) };
	}
	return n;
}

/*
 * Thread ids are of no use, since a container has its own. A pthread_t is an address at the top of
 * its thread's stack, but for the first thread, whose state is the oldest and so the last.
 */
uint64_t py_states_find(const struct py_state *states, size_t n, const struct py_identity *identity)
{
	uint64_t found = 0, nearest = identity->stack_end;

	FOREACH(state, states, n)
		if (identity->id      ? state->id == identity->id
		    : identity->first ? state->oldest
		                      : state->id > identity->sp && state->id < nearest) {
			found = state->address;
			nearest = state->id;
		}
	return found;
}

static uint64_t find_innermost(struct py_heap *heap, const struct chain_guide *guide,
                               const struct py_identity *identity)
{
	struct py_state states[CHAIN_THREADS_MAX];
	uint64_t state =
		identity->state
			?: py_states_find(states,
	                                  py_states_list(heap, guide, states, ELEMENTSOF(states)),
	                                  identity);
	uint64_t frame = py_word(heap, state, guide->thread_frame);

	return guide->indirect_frame == CHAIN_DIRECT ? frame
	                                             : py_word(heap, frame, guide->indirect_frame);
}

bool py_frames_read(struct py_codes *codes, const struct chain_guide *guide,
                    const struct py_identity *identity, struct py_frames *ret)
{
	uint64_t address = find_innermost(codes->heap, guide, identity);
	struct chain_link link;

	ret->n = 0;
	for (size_t i = 0; address && i < CHAIN_LINKS_MAX; i++) {
		if (!read_link(codes->heap, guide, address, &link, &address))
			return false;
		add_link(codes, &link, ret);
	}
	ret->complete = !address;
	ret->partial = false;
	return ret->complete && ret->n > 0;
}
