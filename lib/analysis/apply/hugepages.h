/* SPDX-License-Identifier: MIT */
#pragma once

/* Collapses hot anonymous regions into huge pages. */

#include "analysis/apply/lever.h"

enum hugepages_state {
	HUGEPAGES_WAITING, /* for step times to compare with, and a region worth collapsing */
	HUGEPAGES_TRYING,
	HUGEPAGES_KEPT,
	HUGEPAGES_STOPPED,
};

struct hugepages {
	struct lever lever;
	enum hugepages_state state;
	struct timing before;
	struct timing after;
	uint64_t tried_bytes;   /* the lever's bytes when the trial began */
	uint64_t settled_bytes; /* and when `after` began */
	unsigned rest_steps;

	struct span *asked; /* so that no range is asked for twice */
	size_t n_asked;
	size_t capacity;
};

void hugepages_done(struct hugepages *hugepages);
void hugepages_restart(struct hugepages *hugepages);
void hugepages_step(struct hugepages *hugepages, const struct step *step);
void hugepages_prediction(struct hugepages *hugepages, const struct event_prediction *prediction);
void hugepages_result(struct hugepages *hugepages, const struct advice_result *result);
