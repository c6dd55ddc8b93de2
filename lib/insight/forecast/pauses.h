/* SPDX-License-Identifier: MIT */
#pragma once

/* Separates a loop's own pace from its pauses, which recur by other rules or not at all. */

#include "insight/forecast/estimate.h"
#include "insight/pace.h"

struct pauses {
	struct run_step *steps; /* those of the pace, end to end and without the pauses */
	size_t n_steps;
	double step_ns; /* their mean */

	double stopped_ns; /* in all; it will not recur */
	double rare_ns;    /* for each step: idle time, seen too seldom to say whether it will */

	/* The level around the loop pauses it once a round: to validate, or to write output. */
	double round_steps; /* 0 where that is unknown, or is part of the pace */
	double place;       /* the steps since the last such pause */
	struct estimate round_ns;
	double elapsed_ns; /* of the pause that is under way */
	bool unseen;       /* there is such a level, but no round of it has ended */
};

/* `done` is the loop's true count, or 0. Returns 0 or -ENOMEM; pauses_done() must follow. */
int pauses_init(struct pauses *pauses, const struct run_process *process,
                const struct run_loop *loop, const struct pace *pace, uint64_t done);
void pauses_done(struct pauses *pauses);

/* The time of the pauses that go with so many more steps, including one after the last. */
struct estimate pauses_time(const struct pauses *pauses, double steps);
