/* SPDX-License-Identifier: MIT */
#pragma once

#include "kernel/pmu/machine.h"
#include "kernel/pmu/pmu.h"

/* The events to read with each sample. */
struct counters {
	char names[RECORD_COUNTERS_MAX][PMU_NAME_SIZE];
	struct encoding encodings[RECORD_COUNTERS_MAX];
	size_t count;
	bool demanded; /* by the user, so none may be left out */
};

/* From names with commas between them. An empty list gives the default, and "none" none. */
int counters_parse(const struct pmu_machine *machine, const char *list, struct counters *ret,
                   struct error *error);
