/* SPDX-License-Identifier: MIT */
#pragma once

/* A thread's frames: read here and now, or out of the chain that came with a sample. */

#include "model/chain.h"
#include "target/python/code.h"

struct py_frame {
	struct py_code *code; /* NULL if it has been freed since */
	uint64_t address;
	uint32_t offset; /* within its instruction, or PY_NONE */
	bool entry;      /* native code called it */
	uint64_t anchor; /* of such a frame: an address in that native frame, where one is known */
};

/* The innermost comes first. */
struct py_frames {
	size_t n;
	bool complete; /* it reaches the outermost */
	bool partial;  /* inner ones may be missing */
	struct py_frame frames[CHAIN_LINKS_MAX];
};

/* What is known of a thread, to find its state by. */
struct py_identity {
	uint64_t id; /* its pthread_t, or 0 */
	bool first;  /* of its process */
	uint64_t sp; /* these two bound a part of its stack, up to the end */
	uint64_t stack_end;
	uint64_t state; /* its address, where that was found already */
};

struct py_state {
	uint64_t address;
	uint64_t id;
	bool oldest;
};

size_t py_states_list(struct py_heap *heap, const struct chain_guide *guide, struct py_state *ret,
                      size_t max);

/* The address of a thread's, or 0. */
uint64_t py_states_find(const struct py_state *states, size_t n,
                        const struct py_identity *identity);

/* `runtime` is the address of _PyRuntime. */
bool py_guide_make(struct py_heap *heap, uint64_t runtime, struct chain_guide *ret);

void py_frames_of_chain(struct py_codes *codes, const struct chain *chain, struct py_frames *ret);

/* Reads one frame. False if it is none. */
bool py_frame_read(struct py_codes *codes, const struct chain_guide *guide, uint64_t address,
                   struct py_frame *ret);

/* False for a thread that runs no Python, and where the frames are torn. */
bool py_frames_read(struct py_codes *codes, const struct chain_guide *guide,
                    const struct py_identity *identity, struct py_frames *ret);
