/* SPDX-License-Identifier: MIT */
#pragma once

/* Divides a step among its phases: into runs for events, and into a time for each. */

#include "analysis/phase/runs.h"
#include "analysis/phase/shape.h"

struct division_input {
	const struct step *step; /* its samples have their phases */
	const struct partition *partition;
	const struct shape *shape;
	struct phase *blocked; /* takes the time that the leading thread slept; or NULL */
	struct runs *runs;
};

/* The leading thread speaks for a step. If only others were seen to run, they do, and this is 0. */
pid_t step_speaker(const struct step *step);

/* Adds to the runs and to each phase's timing. Returns the number of phases, in order of time. */
size_t step_divide(const struct division_input *input, struct event_phase_time ret[PHASES_MAX]);
