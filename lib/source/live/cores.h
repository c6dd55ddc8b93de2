/* SPDX-License-Identifier: MIT */
#pragma once

/* The cores that a job's running threads may use, and how much of them a hypervisor takes away. */

#include "model/record.h"
#include "util/map.h"

/* Start from zeros. */
struct cores {
	struct map asked; /* the threads whose affinity was read in this round */
	uint64_t round_end_ns;
	uint64_t next_steal_ns;
	uint64_t first_busy_ticks;
	uint64_t first_stolen_ticks;
	double steal;
};

void cores_done(struct cores *cores);

/* Makes a RECORD_AFFINITY for the thread of a sample, if one is due. */
bool cores_read_affinity(struct cores *cores, const struct record *sample, struct record *ret);

/* The stolen share of the machine's busy time, since the first call. */
double cores_read_steal(struct cores *cores, uint64_t now_ns);
