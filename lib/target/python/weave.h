/* SPDX-License-Identifier: MIT */
#pragma once

#include "target/python/thread.h"

/* Stands for code that was freed before it could be read. */
extern const struct function py_unknown_code;

const struct function *py_frame_function(const struct py_frame *frame);

/* Whether a native function is, or is a part of, the one that runs bytecode. */
bool py_is_evaluator(const struct function *function);

/* Puts a thread's Python frames in the places of the native ones that ran them. */
void py_weave(const struct py_frames *frames, struct stack *stack);
