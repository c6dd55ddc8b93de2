/* SPDX-License-Identifier: MIT */
#pragma once

/* From a machine's description to the ways of sampling on it, best first. It tries nothing. */

#include "kernel/pmu/counters.h"

#define CHOICES_MAX 12

struct wishes {
	struct counters counters;
	bool user_only; /* the kernel does not let us see its own time */
	bool allow_system_wide;
};

/* It works if all of its groups open. */
struct choice {
	const char *source;
	const char *detail; /* what sets it apart from the source's other choices */
	size_t n_counters;  /* the first so many of those wished for */
	struct pmu_group groups[2 * MACHINE_CORES_MAX];
	size_t n_groups;
};

struct choices {
	struct choice items[CHOICES_MAX];
	size_t count;
};

void plan_code(const struct pmu_machine *machine, const struct wishes *wishes, struct choices *ret);
void plan_memory(const struct pmu_machine *machine, const struct wishes *wishes,
                 struct choices *ret);

/* The timer alone, which every kernel with perf_event has. */
struct pmu_group plan_timer(bool user_only);
