/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * An interpreter keeps its own call stack: a list of frames that hangs off the state of a thread.
 * It is gone long before a sample is drained, so the BPF sampler copies it, by a guide that says
 * where the pointers lie. BPF programs include this file.
 */

#include <linux/types.h>

#define CHAIN_LINKS_MAX 128
#define CHAIN_THREADS_MAX 256
#define CHAIN_STAMP_WORDS 3
#define CHAIN_DIRECT 0xffff

/* All but the first are offsets. */
struct chain_guide {
	__u64 interpreter; /* the address of the pointer to it */
	__u32 threads;     /* the first one's state */
	__u32 collecting;  /* an int that is set while garbage is collected */
	__u16 thread_next;
	__u16 thread_id; /* its pthread_t */
	__u16 thread_anchor;
	__u16 thread_frame;
	__u16 indirect_frame; /* in what thread_frame points to, unless it is CHAIN_DIRECT */
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction;
	__u16 frame_flag;
	__u16 code_stamp;
};

struct chain_link {
	__u64 frame;
	__u64 code;
	__u64 instruction;
	__u32 stamp; /* tells this code from another that comes to lie at the same address */
	__u8 flag;
};

/* The innermost frame comes first. */
struct chain {
	__u64 interpreter; /* as in the guide that was followed, which an exec outdates */
	__u64 thread_id;
	__u64 anchor; /* a word of the thread's state, which may point into its native stack */
	__u32 n_links;
	__u16 complete;
	__u16 collecting;
	struct chain_link links[];
};

/* The low bits of a reference to code may be tags. */
static inline __u64 chain_untag(__u64 reference)
{
	return reference & ~(__u64)7;
}

static inline __u32 chain_stamp(const __u64 words[CHAIN_STAMP_WORDS])
{
	const __u64 odd = 0x9e3779b97f4a7c15;

	return ((words[0] * odd + words[1]) * odd + words[2]) * odd >> 32;
}
