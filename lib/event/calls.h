/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/field.h"

/* A function on one path of calls. Its times leave out those of the calls that are listed below. */
struct event_call {
	int64_t parent; /* an index, less than its own; negative for none */
	const char *function;
	const char *file;
	uint64_t line;      /* where most of its own time goes */
	uint64_t call_line; /* of the parent, from which it is mostly called */
	bool interpreted;
	bool own; /* it is the user's code, and no library's */
	uint64_t phase;
	uint64_t cpu_ns;
};

struct event_calls {
	uint64_t loop;
	uint64_t steps;
	uint64_t samples;
	const struct event_call *calls;
	size_t n_calls;
};

extern const struct field event_calls_fields[];
