/* SPDX-License-Identifier: MIT */
#pragma once

/* What the engine asks of a live source. A recording has no such thing. */

#include "event/action.h"
#include <sys/types.h>

struct function;

/* The most that may be granted and not yet delivered: a marker's ring holds no more. */
#define MARKER_HITS_MAX 176

#define GAUGE_STACK_MAX 2048

struct marker_request {
	uint64_t id; /* never reused; comes back in each hit's record */
	pid_t pid;
	pid_t tid;
	uint64_t address;
	bool data;     /* it is hit by reading or writing that byte, not by executing it */
	uint32_t hits; /* the kernel turns the marker off after so many, whatever becomes of us */
	const struct function *function; /* that holds the address, if that marks a loop */

	/*
	 * Not 0 for a gauge: a marker whose hits come with so much of the stack, so that amounts
	 * can be read from them. It is never extended, and its first record is a MARK_ARMED.
	 */
	uint32_t stack_bytes;
};

/* The most hits that a ring of 1 MiB holds, with the registers of any architecture. */
static inline uint32_t gauge_hits_max(uint32_t stack_bytes)
{
	return MIB / (stack_bytes + 336);
}

/* With the 4 KiB pages of x86-64 and of most arm64 kernels. */
#define HUGE_PAGE_SIZE (2 * MIB)

struct advice_request {
	pid_t pid;
	enum action_kind action;
	uint64_t region;
	uint64_t start;
	uint64_t end;
	uint32_t undo; /* not 0 to bring demoted memory back */
};

/* Parts of files. The request that they go with has `start` 0, and their bytes as its `end`. */
#define FETCH_RANGES_MAX 128
struct fetch {
	uint64_t n_ranges;
	struct fetch_range {
		uint64_t offset;
		uint32_t bytes;
		uint32_t path; /* where it begins in `paths` */
	} ranges[FETCH_RANGES_MAX];
	char paths[4096];
};

/* As it is sent to an adviser. Without files, it ends after the request. */
struct advice_message {
	struct advice_request request;
	struct fetch fetch;
};

/* What became of an advice_request. */
struct advice_result {
	struct advice_request request;
	uint64_t bytes;
	int error; /* 0 or a negative errno */
	uint64_t elapsed_ns;
};

/* What is too dear to be read unasked. */
enum inspection {
	INSPECT_MAPPINGS, /* from now on, at times: RECORD_RESIDENT */
	INSPECT_THREADS,  /* once, of the whole job, before the next tick: RECORD_THREAD */
	INSPECT_DEVICES,  /* from now on, at times: RECORD_DEVICE */
};

struct control {
	/* Asks for about so many samples a second of each thread's CPU time. Returns the rate set.
	 */
	double (*set_rate)(struct control *control, double rate_hz, bool stacks);

	/* -ENOSPC where no debug register is free; -EOPNOTSUPP or -EACCES where none ever will be.
	 */
	int (*marker_set)(struct control *control, const struct marker_request *request);

	/*
	 * Allows more hits, and tells from when: that can be milliseconds after the tick began.
	 * Returns 1 if the earlier ones had run out, so that some may be missed.
	 */
	int (*marker_extend)(struct control *control, uint64_t id, uint32_t hits,
	                     uint64_t *ret_time_ns);

	/* Whether each hit is delivered at once, and not only with the next tick. Off at first. */
	void (*marker_wake)(struct control *control, uint64_t id, bool wake);

	void (*marker_clear)(struct control *control, uint64_t id);

	/* The answer comes as records. It may be NULL. */
	void (*inspect)(struct control *control, pid_t pid, enum inspection inspection);

	/* Queues advice and never blocks. `fetch` may be NULL. engine_advised() gets the result. */
	int (*advise)(struct control *control, const struct advice_request *request,
	              const struct fetch *fetch);
};

/* What watching costs on this machine. */
struct costs {
	double sample_ns;        /* measured: the target's time for one sample */
	double stack_sample_ns;  /* the same with a copy of the stack */
	double hit_ns;           /* and for one hit of a marker */
	bool watch_slows_copies; /* while a watchpoint is armed, hit or not */
	uint64_t own_cpu_ns;     /* our own CPU time for the job, the broker's included */
};
