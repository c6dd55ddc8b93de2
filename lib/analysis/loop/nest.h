/* SPDX-License-Identifier: MIT */
#pragma once

/* The loops around a thread's sampled stacks, as a tree of levels. */

#include "analysis/loop/level.h"

#define NEST_LEVELS 64

struct nest {
	struct image *image;
	struct level *levels[NEST_LEVELS];
	size_t n_levels;

	/* The last stack, outermost first, with how long each function has been on it. */
	struct tenure {
		const struct function *function;
		uint64_t age_ns;
	} frames[STACK_FRAMES_MAX];
	size_t depth;
};

/* Start from zeros and an image. The levels must no longer be counted. */
void nest_done(struct nest *nest);

/* `elapsed_ns` is the time since the thread's last sample, but for waits for a core. */
void nest_sample(struct nest *nest, const struct sample *sample, const struct stack *stack,
                 uint64_t elapsed_ns);

/* The thread has slept so much longer where its last stack shows it. */
void nest_sleep(struct nest *nest, uint64_t slept_ns);

/* A level that no stack shows, and that is always running. NULL when out of memory. */
struct level *nest_add_fixed(struct nest *nest, const struct code_loop *loop);
