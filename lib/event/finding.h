/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/alert.h"
#include "event/loop.h"

struct event_finding {
	enum alert_state state;
	const char *finding;
	const char *title;
	const char *evidence;
	const char *setting;
	const char *advice;
	double share;
	bool of_memory;
	bool measured;
	uint64_t bytes_per_step;
	uint64_t limit_step;
	const struct event_frame *where;
	size_t n_where;
};

enum memory_limit {
	MEMORY_LIMIT_MACHINE = 1,
	MEMORY_LIMIT_CGROUP,
};

/* The size of a process. */
struct event_footprint {
	uint64_t resident_bytes;
	uint64_t anonymous_bytes; /* of those: of no file, and not shared */
	uint64_t data_bytes;      /* its private writable mappings, resident or not */
	enum memory_limit limit;  /* the nearest; 0 unless the process has grown */
	uint64_t headroom_bytes;  /* that are left below it */
};

extern const char *const memory_limit_names[];
extern const struct field event_finding_fields[];
extern const struct field event_footprint_fields[];
