/* SPDX-License-Identifier: MIT */
#pragma once

/* What looks at all of a job's threads have shown. */

#include "event/alert.h"
#include "event/loop.h"

enum thread_state {
	THREAD_RUNNING = 1,
	THREAD_SPINNING, /* in a wait of OpenMP's, MPI's or its own */
	THREAD_BLOCKED,
	THREAD_STOPPED,
};

enum awaited {
	AWAITED_LOCK = 1, /* or a condition, a semaphore or a thread's end */
	AWAITED_PIPE,
	AWAITED_FILE,
	AWAITED_SOCKET,
	AWAITED_CONNECTION,
	AWAITED_TERMINAL,
	AWAITED_CHILD,
	AWAITED_TIMER,
	AWAITED_SIGNAL,
	AWAITED_EVENTS, /* on any of several descriptors */
	AWAITED_DISK,
};

struct event_thread_name {
	uint64_t tid;
	const char *name;
};

/* Threads of one process that are in the same place. */
struct event_stack {
	uint64_t snapshot; /* counts the job's from 1 */
	bool last;         /* of its snapshot */
	const struct event_thread_name *threads;
	size_t n_threads;
	bool leads; /* steps are awaited from one of them */
	enum thread_state state;
	enum awaited waits_for;
	const char *path;
	uint64_t holder; /* the thread with the lock, the process at the other end, or the child */
	bool timed;
	bool wakes; /* one of them has, since the look before */
	const struct event_frame *where;
	size_t n_where;
	const char *reason; /* why `where` ends early */
};

/* No process of a job works. */
struct event_standstill {
	enum alert_state state;
	uint64_t start_ns;    /* the end of the last step, or of the last work */
	uint64_t looked_ns;   /* the latest look */
	uint64_t worked_ns;   /* the latest look that found work or much I/O, or else the first */
	uint64_t stirred_ns;  /* the same for any sign of life, such as a wait with a time limit */
	uint64_t patience_ns; /* for so long without such a sign, it hangs */
	bool stepped;         /* it had made steps */
	bool hidden;          /* whether a wait has a time limit could not be read */
	bool fatal;           /* it ended with the failure of a process that stood still */
};

/* Counts of looks at a process whose steps are often blocked. */
struct event_supply {
	uint64_t looks;
	uint64_t blocked; /* the leading thread was */
	uint64_t waiting; /* of those: for another thread or process */
	uint64_t served;  /* of those: and a helper was busy */
	uint64_t ahead;   /* a helper was busy while the leading thread ran */
	uint64_t helpers; /* the most that were busy at once */
	bool fetches;     /* the wait is for the next item of an iterator, a queue or a pipe */
	enum awaited waits_for;          /* the helpers, mostly */
	const struct event_frame *where; /* what they are mostly busy with */
	size_t n_where;
	const struct event_frame *waits_at;
	size_t n_waits_at;
};

extern const char *const thread_state_names[];
extern const char *const awaited_names[];
extern const struct field event_stack_fields[];
extern const struct field event_standstill_fields[];
extern const struct field event_supply_fields[];
