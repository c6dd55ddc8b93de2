/* SPDX-License-Identifier: MIT */
#pragma once

/* What a manager does unasked: it holds history within its limits, and attaches by rule. */

#include "manager.h"
#include "rules.h"

/* Start from zeros. */
struct upkeep {
	struct manager *manager;
	struct rules rules;
	sd_event_source *scan;
	sd_event_source *trim;
	uint64_t all_trimmed_ns;
	bool resting; /* no job was being stored at the latest trim */
};

int upkeep_init(struct upkeep *upkeep, struct manager *manager);
void upkeep_done(struct upkeep *upkeep);

/* For new settings. */
void upkeep_restart(struct upkeep *upkeep);

/* Call it after each turn of the event loop. */
void upkeep_settle(struct upkeep *upkeep);
