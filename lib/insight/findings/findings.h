/* SPDX-License-Identifier: MIT */
#pragma once

/* Known troubles, each with its place, its evidence and what to try. See docs/findings.md. */

#include "insight/outline.h"

#define FINDING_KINDS 19

/* The texts may quote names from the log, and `where` points into the run. */
struct finding {
	const char *name;
	double share;   /* of the time that it concerns: a bound on the gain, not a forecast */
	bool of_memory; /* the share is of the process's memory instead */
	bool measured;  /* the evidence is accounting, not samples */
	char title[96];
	char evidence[448];
	char setting[160];
	const char *advice; /* how to apply the setting, and at what price */
	uint64_t bytes_per_step;
	uint64_t limit_step;
	struct where where;
};

struct study;

/* Returns their number. The weightiest comes first. */
size_t findings_collect(const struct study *study, struct finding ret[FINDING_KINDS]);

/* It borrows from the finding. */
struct event_finding finding_event(const struct finding *finding, enum alert_state state);
