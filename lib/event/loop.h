/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/counters.h"
#include "event/field.h"
#include "event/phase.h"
#include "event/usage.h"

enum loop_state {
	LOOP_FOUND = 1,
	LOOP_CHANGED,
	LOOP_LOST,
};

enum loop_method {
	LOOP_METHOD_SAMPLED = 1,
	LOOP_METHOD_MARKER,
	LOOP_METHOD_WAITS,
};

struct event_frame {
	const char *function;
	const char *file;
	uint64_t line;
	bool own; /* it is the user's code, and no library's */
};

struct event_loop {
	uint64_t loop;
	enum loop_state state;
	uint64_t parent;
	uint64_t replaces;
	bool main;
	enum loop_method method;
	uint64_t period_ns;
	double confidence;
	const char *marker; /* the code that marks an iteration */
	const char *reason;
	uint64_t code;                   /* 0 where the loop was not read from the code */
	const struct event_frame *where; /* its head, then the calls that led there */
	size_t n_where;
	uint64_t rounds;
	const char *verdict;
	uint64_t total;
	bool total_is_limit;
};

struct event_iteration {
	uint64_t loop;
	uint64_t index;
	uint64_t count;
	uint64_t start_ns;
	uint64_t end_ns;
	bool exact;
	bool late;
	uint64_t done; /* by the program's own count; 0 where unknown */
	const struct event_usage *usage;
	const struct event_phase_time *phases;
	size_t n_phases;
	const struct event_counters *counters;
};

extern const char *const loop_state_names[];
extern const char *const loop_method_names[];
extern const struct field event_frame_fields[];
extern const struct field event_loop_fields[];
extern const struct field event_iteration_fields[];
