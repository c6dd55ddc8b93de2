/* SPDX-License-Identifier: MIT */
#pragma once

/* How much a process has worked, spun and waited of late. */

#include "analysis/health/look.h"
#include "model/step.h"

/* Start from zeros. The sums decay. */
struct exertion {
	double work_ns;
	double spin_ns;
	uint64_t sampled_ns;
	double steps_ns;
	double blocked_ns; /* of those */
	bool has_device;
};

void exertion_sample(struct exertion *exertion, const struct sample *sample);
void exertion_step(struct exertion *exertion, const struct step *step);

/* Adds to what stall_describe() has said. */
void exertion_describe(const struct exertion *exertion, uint64_t now_ns,
                       struct condition *condition);
