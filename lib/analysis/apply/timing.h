/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Step times under one condition. Neighbouring steps are alike, so they are averaged in blocks,
 * and the logarithm of a block's mean is one observation.
 */

#include "model/step.h"

#define TIMING_BLOCKS_MAX 16

struct timing {
	double logs[TIMING_BLOCKS_MAX]; /* the latest */
	size_t blocks;
	uint64_t open_steps;
	uint64_t open_ns;
};

/* The step time without over the step time with, and its 90% interval. */
struct speedup {
	double ratio;
	double low;
	double high;
};

/* The steps that make a block, where each takes so long. */
uint64_t timing_block_steps(uint64_t step_ns);

void timing_add(struct timing *timing, const struct step *step);

/* Whether the steps added since the last block are enough for one. */
bool timing_is_full(const struct timing *timing);

/* Makes those steps a block. Returns false if there are none. */
bool timing_close(struct timing *timing);

/* All of the above. Returns whether the step completed a block. */
bool timing_take(struct timing *timing, const struct step *step);

/* Both need two blocks or more. */
struct speedup timing_compare(const struct timing *without, const struct timing *with);
