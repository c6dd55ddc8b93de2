/* SPDX-License-Identifier: MIT */
#pragma once

/* All of a process's memory by how often it is used: in every step, in every nth, or not at all. */

#include "analysis/memory/layout.h"
#include "model/record.h"

#define SURVEY_RANGES_MAX 64
#define SURVEY_USES_MAX 4
#define SURVEY_NODES_MAX 8

/* The latest RECORD_RESIDENTs. Start from zeros. */
struct residents {
	struct record_resident mappings[RESIDENT_MAPPINGS_MAX];
	size_t n;
};

struct survey {
	struct event_memory event; /* points into the rest */
	struct event_range ranges[SURVEY_RANGES_MAX];
	struct event_use uses[SURVEY_RANGES_MAX][SURVEY_USES_MAX];
	uint64_t nodes[SURVEY_RANGES_MAX][SURVEY_NODES_MAX];
	char names[SURVEY_RANGES_MAX][REGION_NAME_SIZE];
};

struct survey_input {
	struct touch_log *recent; /* is sorted */
	const struct layout *layout;
	const struct residents *residents;
	struct image *image;
	double step_ns;
};

void residents_add(struct residents *residents, const struct record_resident *mapping);

/* Returns 0 or -ENOMEM. */
int survey_make(const struct survey_input *input, struct survey *ret);
