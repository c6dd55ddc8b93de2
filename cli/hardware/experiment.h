/* SPDX-License-Identifier: MIT */
#pragma once

/* Samples this thread while it runs a loop whose addresses are known. */

#include "kernel/pmu/pmu.h"

struct observation {
	uint64_t code_samples;
	uint64_t branches;
	uint64_t precise_addresses; /* these two count only what lies in the loop's array */
	uint64_t decoded_samples;
	double counts[RECORD_COUNTERS_MAX];
};

int experiment_run(const struct pmu_plan *plan, struct observation *ret);
