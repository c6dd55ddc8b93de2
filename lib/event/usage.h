/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/field.h"

enum accounting {
	ACCOUNTING_NONE = 1,
	ACCOUNTING_COARSE,
	ACCOUNTING_EXACT,
};

/* Where an iteration's time went. */
struct event_usage {
	enum accounting accounting;
	uint64_t user_ns; /* these four are the leading thread's, and add up to the duration */
	uint64_t system_ns;
	uint64_t runqueue_ns;
	uint64_t blocked_ns;
	uint64_t spin_ns; /* the leading thread's time on a core waiting in OpenMP, MPI or for a
	                     device */
	uint64_t cpu_ns;  /* from here on, the whole process's */
	uint64_t minor_faults;
	uint64_t major_faults;
	uint64_t read_bytes;
	uint64_t write_bytes;
	uint64_t throttled_ns; /* of the leading thread's time off a core */
	uint64_t stopped_ns;   /* of its blocked time: by a signal, or frozen */
	uint64_t device_ns;    /* of its blocked and spinning time */
};

/* One thread's totals since its analysis began. */
struct event_thread {
	uint64_t tid;
	uint64_t work_ns;
	uint64_t spin_ns;
	uint64_t runqueue_ns;
	uint64_t blocked_ns;
};

extern const char *const accounting_names[];
extern const struct field event_usage_fields[];
extern const struct field event_thread_fields[];
