/* SPDX-License-Identifier: MIT */
#pragma once

/* What a stack says of a device. Frames are innermost first. */

#include "model/sample.h"

static inline bool function_is_of_device(const struct function *function)
{
	return function->role == FUNCTION_DEVICE || function->role == FUNCTION_DEVICE_WAIT;
}

struct device_call {
	const struct function *entry; /* by which the program called the runtime, or NULL */
	bool waits;                   /* a function on the way is known to */
	bool own_thread;              /* the runtime started this thread */
};

/* A runtime calls the C library, and one for the CPU calls the kernels. */
static inline struct device_call device_call_of(const struct frame *frames, size_t depth,
                                                bool complete)
{
	struct device_call call = { 0 };
	bool called = false;

	FOREACH(frame, frames, depth) {
		if (function_is_of_device(frame->function)) {
			call.entry = frame->function;
			call.waits |= frame->function->role == FUNCTION_DEVICE_WAIT;
			called = false;
		} else if (!frame->function->system && call.entry) {
			called = true;
			break;
		}
	}
	if (call.entry && !called && complete)
		return (struct device_call){ .own_thread = true };
	return call;
}
