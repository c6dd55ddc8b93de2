/* SPDX-License-Identifier: MIT */
#pragma once

/* Makes a job's events few enough to be stored: see "Stored logs" in docs/history.md. */

#include "event/parse.h"
#include "util/map.h"

#define THINNER_ID_SIZE 64

/* Start from zeros and set `sink`. Each `start` begins another job. */
struct thinner {
	struct event_sink sink;

	char job_id[THINNER_ID_SIZE];
	uint64_t seq;
	uint64_t first_ns;
	struct map processes;
	struct event_parser parser;
};

void thinner_done(struct thinner *thinner);

/* Where memory runs out, events pass as they are. */
void thinner_add(struct thinner *thinner, const struct event *event);

/* Emits the steps that it holds back. */
void thinner_flush(struct thinner *thinner);
