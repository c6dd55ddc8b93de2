/* SPDX-License-Identifier: MIT */
#pragma once

/* What a phase took of the main loop's iterations, and when it will come again. */

#include "model/step.h"
#include "stats/rhythm.h"
#include "stats/stats.h"

/* Start from zeros. */
struct phase_timing {
	double total_ns;
	struct moments each_ns; /* over the iterations that it was part of */
	double noise_ns2;       /* the variance that sampling added to those, summed */
	double sampled_ns;      /* fading sums: by its share of the samples, and by its runs */
	double placed_ns;
	uint64_t last_index;
	struct rhythm_history visits; /* the first of each run of steps that it was part of */
	struct rhythm rhythm;
};

void phase_timing_add(struct phase_timing *timing, const struct step *step, double duration_ns,
                      double noise_ns2);

/* The coefficient of variation, without the part that is due to sampling. NaN below two steps. */
double phase_timing_cv(const struct phase_timing *timing);

bool phase_timing_recurs_at(const struct phase_timing *timing, uint64_t index);
