/* SPDX-License-Identifier: MIT */
#pragma once

/* Reads predicted parts of files and regions in, from the disk or from swap. */

#include "analysis/apply/lever.h"

enum prefetch_state {
	PREFETCH_WAITING, /* for a region worth reading */
	PREFETCH_TRYING,
	PREFETCH_KEPT,
	PREFETCH_STOPPED,
};

struct prefetch {
	struct lever lever;
	enum prefetch_state state;
	uint64_t step_ns;         /* near the shortest of the recent ones */
	uint64_t predicted_until; /* the first index without a prediction */

	uint64_t reads_hash; /* of the latest prediction's files */

	uint64_t trial_index; /* the first of a trial */
	uint64_t next_index;  /* of the step that is under way */
	uint64_t trial_lead;
	uint64_t timed_until;    /* within a turn */
	uint64_t turn_steps;     /* of each turn with or without */
	uint64_t settling_steps; /* at a turn's start, which still feel the last one */
	struct timing with;
	struct timing without;
	struct timing untouched; /* before the trial */

	uint64_t decided_index;
	uint64_t decided_ns;
	unsigned stops;
	uint64_t swapping_until; /* indices */
	uint64_t unswapped_until;
};

uint64_t prefetch_lead_steps(const struct prefetch *prefetch);
void prefetch_restart(struct prefetch *prefetch);
void prefetch_step(struct prefetch *prefetch, const struct step *step);
void prefetch_prediction(struct prefetch *prefetch, const struct event_prediction *prediction);
void prefetch_result(struct prefetch *prefetch, const struct advice_result *result);
