/* SPDX-License-Identifier: MIT */
#pragma once

/* Holds the forecast for a step's first task against the job's time limit. */

#include "insight/run.h"
#include "notice.h"

/* Start from zeros, and set the first three. */
struct deadline {
	const char *job; /* as Slurm's commands name it */
	const char *step;
	struct notice notice; /* its signal is 0 for none, and once it is sent */

	struct run run;
	uint64_t limit_ns; /* as from command_read_limit() */
	uint64_t asked_ns;
	uint64_t judge_ns;
	uint64_t step_end_ns; /* of the latest step that was considered for the signal */
	unsigned n_agreeing;  /* forecasts in a row that contradict what the user was told */
	bool warned;
};

/* Finds the limit, if that takes next to no time. */
void deadline_init(struct deadline *deadline);
void deadline_done(struct deadline *deadline);

void deadline_add(struct deadline *deadline, const struct event *event);

/* Call it after each lot of events, and a few times a second. */
void deadline_tick(struct deadline *deadline);
