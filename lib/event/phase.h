/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/counters.h"
#include "event/field.h"

enum phase_kind {
	PHASE_KIND_SCALAR = 1,
	PHASE_KIND_VECTOR,
	PHASE_KIND_STREAMING,
	PHASE_KIND_IRREGULAR,
	PHASE_KIND_COMMUNICATION,
	PHASE_KIND_WAITING,
	PHASE_KIND_KERNEL,
};

struct event_phase {
	uint64_t phase;
	uint64_t start_ns;
	uint64_t end_ns;
	const char *label;
	uint64_t next;
};

/* A phase's part of one iteration. */
struct event_phase_time {
	uint64_t phase;
	uint64_t duration_ns;
};

struct event_function {
	const char *name;
	const char *library;    /* path */
	const char *debug_file; /* the path of a missing file that would give it a name */
	uint64_t code;          /* the same in every run of the same binary */
	double share;           /* of the phase's samples */
};

/* What is known of a phase so far. */
struct event_phase_profile {
	uint64_t phase;
	const char *label;
	enum phase_kind kind;
	double share; /* of the process's samples */
	uint64_t samples;
	double iteration_ns; /* mean time in one iteration of the main loop */
	double cv;           /* coefficient of variation of that time */
	double kernel_share;
	double vector_share; /* of its arithmetic */
	bool multiply; /* its inner loop multiplies and accumulates, as a matrix product does */
	const struct event_function *functions; /* the hottest first */
	size_t n_functions;
	const struct event_counters *counters;
};

extern const char *const phase_kind_names[];
extern const struct field event_phase_fields[];
extern const struct field event_phase_time_fields[];
extern const struct field event_function_fields[];
extern const struct field event_phase_profile_fields[];
