/* SPDX-License-Identifier: MIT */
#pragma once

/* pmu_select() without the kernel: steps down the planner's choices until a trial succeeds. */

#include "kernel/pmu/machine.h"
#include "kernel/pmu/pmu.h"

struct trial {
	/* 0, the error of perf_event_open(), or -ETIME for a group that opens and does not count.
	 */
	int (*run)(struct trial *trial, const struct pmu_group *group);
};

int pmu_choose(const struct pmu_machine *machine, const struct job_options *options,
               bool allow_system_wide, struct trial *trial, struct pmu_plan *ret,
               struct error *error);
