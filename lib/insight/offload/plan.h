/* SPDX-License-Identifier: MIT */
#pragma once

/* Where each phase of a job should run, all taken together. */

#include "insight/offload/advisor.h"

#define PLAN_PHASES_MAX 12

struct offload_plan {
	double step_ns;
	double offloaded_ns; /* NaN where no phase has a verdict */
	double processes;    /* of the job that would share the device */

	struct planned_phase {
		const struct study_phase *phase;
		struct traits traits;
		struct offer offer;
		bool has_verdict;
	} phases[PLAN_PHASES_MAX];
	size_t n_phases;
};

/* For a study with a loop. Without an advisor there are only traits. Returns 0 or -ENOMEM. */
int offload_plan_init(struct offload_plan *plan, const struct study *study,
                      const struct advisor *advisor);
