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

	/* Parts of that. */
	uint64_t late_ns; /* with each moment weighted by how far the steps had come, from 0 to 1 */
	uint64_t slow_ns; /* in the slow steps */
	uint64_t fault_ns;
	uint64_t interpreter_ns;
	uint64_t collector_ns;
	uint64_t device_ns; /* spinning for a device, or running its kernels */
};

/* The call that has been seen most with subnormal operands. */
struct event_subnormals {
	uint64_t call;
	uint64_t since;      /* the steps before the first were seen */
	uint64_t earlier_ns; /* the call's time in those */
	uint64_t later_ns;
	uint64_t samples; /* of the later time */
	uint64_t seen;    /* of those, with such an operand */
};

/* A step is slow here if it takes so many times the usual. */
#define CALLS_SLOW_FACTOR 1.5

struct event_calls {
	uint64_t loop;
	uint64_t steps;
	uint64_t samples;
	uint64_t slow_steps;
	uint64_t sample_ns;  /* what a sample stands for, as a mean by weight */
	uint64_t cpu_ns;     /* this and the next two also count samples without a stack */
	uint64_t numeric_ns; /* in native loops with floating-point arithmetic */
	uint64_t collector_ns;
	const struct event_subnormals *subnormals;
	const struct event_call *calls;
	size_t n_calls;
};

extern const struct field event_calls_fields[];
