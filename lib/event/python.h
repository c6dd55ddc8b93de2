/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/field.h"

struct event_hotspot {
	const char *function;
	const char *file;
	uint64_t line; /* where it begins */
	double share;  /* of the CPU time under Python */
};

/* What a process's Python has run so far. */
struct event_python {
	const char *reason; /* why that is not known */
	uint64_t samples;
	double share; /* of the process's CPU time, that with a Python function on the stack */
	const struct event_hotspot *functions; /* the hottest first */
	size_t n_functions;
};

extern const struct field event_python_fields[];
