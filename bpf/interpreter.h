/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Copies the current thread's chain of interpreted frames. The guide comes from the job's reader,
 * which is not trusted with more than it has: it can only point at the memory of a process of its
 * own job. A read that fails gives zeros, which end a list.
 */

#include "kernel.h"
#include "wire.h"
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

static __always_inline const struct chain_guide *guide_find(const struct wire_shared *page,
                                                            __s32 pid)
{
	for (__u32 probe = 0; probe < WIRE_GUIDE_PROBES; probe++) {
		__u32 place = wire_guide_place(pid, probe);

		if (page->guided[place] == pid)
			return &page->guides[place];
	}
	return NULL;
}

/* This and the next are global, so that each is verified once. */
__noinline __u64 chain_find_thread(const struct chain_guide *guide, __u64 id)
{
	__u64 thread;

	if (!guide)
		return 0;
	thread = user_word(user_word(guide->interpreter) + guide->threads);
	for (int i = 0; thread && i < CHAIN_THREADS_MAX; i++) {
		if (user_word(thread + guide->thread_id) == id)
			return thread;
		thread = user_word(thread + guide->thread_next);
	}
	return 0;
}

/* Returns the caller's frame, 0 where there is none, or all ones if this one cannot be read. */
__noinline __u64 chain_copy_link(const struct chain_guide *guide, __u64 frame,
                                 struct chain_link *link)
{
	__u64 words[CHAIN_STAMP_WORDS], previous;

	if (!guide || !link ||
	    bpf_probe_read_user(&previous, sizeof(previous),
	                        (const void *)(frame + guide->frame_previous)) < 0)
		return ~0ULL;

	link->frame = frame;
	link->code = chain_untag(user_word(frame + guide->frame_code));
	link->instruction = user_word(frame + guide->frame_instruction);
	link->flag = user_word(frame + guide->frame_flag);
	bpf_probe_read_user(words, sizeof(words), (const void *)(link->code + guide->code_stamp));
	link->stamp = chain_stamp(words);
	return previous;
}

static __always_inline void chain_copy(struct chain *chain, __u32 links_max,
                                       const struct chain_guide *guide,
                                       const struct task_struct *task)
{
	__u64 thread = chain_find_thread(guide, task->thread.fsbase), frame;

	*chain = (struct chain){ .interpreter = guide->interpreter,
		                 .thread_id = task->thread.fsbase };
	if (!thread)
		return;

	chain->collecting =
		(__u32)user_word(user_word(guide->interpreter) + guide->collecting) != 0;
	chain->anchor = user_word(thread + guide->thread_anchor);
	frame = user_word(thread + guide->thread_frame);
	if (guide->indirect_frame != CHAIN_DIRECT)
		frame = user_word(frame + guide->indirect_frame);
#pragma clang loop unroll(disable)
	for (__u32 i = 0; frame && i < links_max; i++) {
		frame = chain_copy_link(guide, frame, &chain->links[i]);
		if (frame == ~0ULL)
			return;
		chain->n_links = i + 1;
	}
	chain->complete = !frame;
}
