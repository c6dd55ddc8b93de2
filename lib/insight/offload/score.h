/* SPDX-License-Identifier: MIT */
#pragma once

/* How an advisor does on each kernel of the suite, when it has learnt from the others. */

#include "insight/offload/advisor.h"

struct advisor_score {
	struct held_out {
		enum offload_verdict best;
		double best_share;
		double best_gain; /* over the host alone */
		struct offer offer;
		bool is_right;     /* or as good as the best */
		double efficiency; /* the best time of the sweep, over that at the offered share */
	} kernels[TREE_EXAMPLES_MAX];
	size_t n_right;
	double efficiency; /* the mean */

	/* What is to be had for less. */
	enum offload_verdict constant; /* the best one for all */
	size_t n_constant_right;
	size_t n_prices_right;
	double prices_efficiency;
	double halves_efficiency;
};

void advisor_score(const struct machine *machine, const struct accelerator *device,
                   const struct lesson *lessons, size_t n, struct advisor_score *ret);
