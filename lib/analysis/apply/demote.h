/* SPDX-License-Identifier: MIT */
#pragma once

/* Moves cold memory to a slower tier, and periodic memory there and back. */

#include "analysis/apply/lever.h"

#define DEMOTE_RANGES_MAX 64

struct demote {
	struct lever lever;
	enum {
		DEMOTE_WAITING,
		DEMOTE_TRYING,
		DEMOTE_KEPT,
		DEMOTE_STOPPED,
	} state;
	struct timing before;
	struct timing after;
	bool felt;      /* since `after` began, the job has met demoted memory, or some was moved */
	double step_ns; /* of the step before: that of a use is longer than the others */
	double moved_bytes;
	double moving_ns;

	struct demoted {
		uint64_t start;
		uint64_t end;
		uint64_t period; /* 0 for a cold one */
		uint64_t next_index;
		bool away;
	} ranges[DEMOTE_RANGES_MAX];
	size_t n_ranges;
};

/* Brings all back. */
void demote_restart(struct demote *demote);

void demote_step(struct demote *demote, const struct step *step);
void demote_survey(struct demote *demote, const struct event_memory *survey);
void demote_result(struct demote *demote, const struct advice_result *result);
