/* SPDX-License-Identifier: MIT */
#pragma once

/* Reads a trial's steps as they come, and says when their time is known well enough. */

#include "insight/forecast/estimate.h"
#include "insight/run.h"

struct trial_reading {
	struct estimate step_ns; /* of the mean step; NaN while there are too few */
	uint64_t iterations;
	bool enough;
};

/*
 * `rival_ns` is the best step time so far, or NaN. A `suspect` loop is not that of the other
 * trials, and is read only for as long as theirs may yet be found. Returns 0 or -ENOMEM.
 */
int trial_read(const struct run_loop *loop, double rival_ns, bool suspect,
               struct trial_reading *ret);
