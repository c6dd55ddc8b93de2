/* SPDX-License-Identifier: MIT */
#pragma once

#include <math.h>

/* Every interval is meant to hold the truth nine times in ten. */
#define INTERVAL_CONFIDENCE 0.9
#define INTERVAL_LOW 0.05
#define INTERVAL_HIGH 0.95
#define INTERVAL_DEVIATIONS 1.6449 /* of a normal distribution */

struct estimate {
	double value;
	double low;
	double high;
};

/* A normal distribution. */
struct belief {
	double mean;
	double deviation;
};

static inline double normal_below(double z)
{
	return erfc(-z * M_SQRT1_2) / 2;
}

/* From a belief about the logarithm. */
static inline struct estimate estimate_from_log(struct belief log)
{
	double margin = INTERVAL_DEVIATIONS * log.deviation;

	return (struct estimate){ exp(log.mean), exp(log.mean - margin), exp(log.mean + margin) };
}
