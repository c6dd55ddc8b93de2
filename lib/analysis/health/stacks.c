/* SPDX-License-Identifier: MIT */
#include "analysis/health/stacks.h"
#include "analysis/health/places.h"
#include "util/hash.h"

/* More take another event. */
#define THREADS_TOLD_MAX 128

struct member {
	uint64_t key;
	const struct sighting *sighting;
};

static uint64_t key_of(const struct sighting *sighting)
{
	const struct record_thread *thread = &sighting->thread;
	uint64_t key = hash_pair(hash_pair(sighting_state(sighting), thread->awaited),
	                         hash_pair(thread->holder, thread->timed));

	if (thread->path)
		key = hash_pair(key, hash_bytes(thread->path, strlen(thread->path)));
	FOREACH(frame, sighting->frames, sighting->depth) {
		bool moves = frame == sighting->frames && thread->state == THREAD_RUNNING;

		key = hash_pair(hash_pair(key, frame->function->code),
		                moves ? 0 : frame->ip - frame->function->start);
	}
	return key;
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(a->sighting->pid, b->sighting->pid) ?: COMPARE(a->key, b->key) ?: COMPARE(a->sighting->tid, b->sighting->tid);
}

static const char *why_cut(const struct sighting *sighting, const struct places *places)
{
	if (places->cut || sighting->depth == STACK_FRAMES_MAX)
		return "it is too deep to be told in full";
	if (sighting->complete)
		return NULL;
	if (sighting->samples > 0)
		return "the last function has no unwind tables, or its caller cannot be read";
	return sighting->thread.state == THREAD_RUNNING
	               ? "it was running, and no sample with a stack came in time"
	               : "reading a blocked thread takes the right to debug it; see 'phasectl doctor'";
}

static void emit_members(const struct look *look, const struct member *members, size_t n,
                         struct event_stack stack, const struct event_sink *sink)
{
	const struct sighting *first = members->sighting;
	struct event_thread_name threads[THREADS_TOLD_MAX];
	struct places places;

	places_describe(&places, first, look_process(look, first->pid)->image);
	FOREACH(member, members, n) {
		threads[stack.n_threads++] =
			(struct event_thread_name){ member->sighting->tid,
			                            member->sighting->thread.name };
		stack.leads |= member->sighting->leads;
		stack.wakes |= member->sighting->wakes;
	}
	stack.threads = threads;
	stack.state = sighting_state(first);
	stack.waits_for = first->thread.awaited;
	stack.path = first->thread.path;
	stack.timed = first->thread.timed;
	stack.where = places.frames;
	stack.n_where = places.n;
	stack.reason = why_cut(first, &places);

	/* A lock has its holder's number in the process's own pid namespace. */
	if (map_find(&look->by_tid, first->thread.holder))
		stack.holder = first->thread.holder;
	event_emit(sink, &(struct event){ .type = EVENT_STACK, .pid = first->pid, .stack = stack });
}

void stacks_emit(const struct look *look, uint64_t snapshot, const struct event_sink *sink)
{
	CLEANUP(freep) struct member *members = calloc(look->n_threads + 1, sizeof(*members));
	size_t n = members ? look->n_threads : 0;

	if (n == 0) {
		event_emit(sink,
		           &(struct event){ .type = EVENT_STACK,
		                            .stack = { snapshot, .last = true,
		                                       .reason = "no thread could be read" } });
		return;
	}

	for (size_t i = 0; i < n; i++)
		members[i] = (struct member){ key_of(&look->threads[i]), &look->threads[i] };
	qsort(members, n, sizeof(*members), compare_members);
	for (size_t first = 0, end; first < n; first = end) {
		for (end = first + 1; end < MIN(n, first + THREADS_TOLD_MAX); end++)
			if (members[end].key != members[first].key ||
			    members[end].sighting->pid != members[first].sighting->pid)
				break;
		emit_members(look, members + first, end - first,
		             (struct event_stack){ snapshot, .last = end == n }, sink);
	}
}
