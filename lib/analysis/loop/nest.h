/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds the cycle around a main loop from its routine slow steps: rebuilds, epochs, checkpoints. */

#include "analysis/loop/lineage.h"

#define NEST_STEPS 15
#define NEST_INTERLUDES 6

struct nest {
	uint64_t loop;
	double work_ns[NEST_STEPS]; /* of the latest steps */
	uint64_t n_steps;
	struct interlude {
		uint64_t index;
		uint64_t end_ns;
	} interludes[NEST_INTERLUDES]; /* the oldest first */
	size_t n_interludes;
	double steps_between; /* 0 while they come at no regular distance */
	uint64_t index;       /* of the parent's next iteration */
};

/* Announces and loses the parent through the lineage, and emits its iterations. Start from zeros.
 */
void nest_step(struct nest *nest, struct lineage *lineage, const struct step *step);
