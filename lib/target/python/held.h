/* SPDX-License-Identifier: MIT */
#pragma once

/* Without BPF: the frames that a thread must have had between two readings of it. */

#include "target/python/interpreter.h"

#define PY_READING_COUNTS_MAX 8

struct py_reading {
	struct py_frames frames;
	uint64_t begun[PY_READING_COUNTS_MAX]; /* the rounds of its outermost loops */
	size_t n_counts;
};

/* It has no frames where that failed. */
void py_reading_take(struct py_interpreter *interpreter, const struct py_identity *thread,
                     struct py_reading *ret);

void py_reading_compare(struct py_codes *codes, const struct py_reading *before,
                        const struct py_reading *after, struct py_frames *ret);
