/* SPDX-License-Identifier: MIT */
#pragma once

/* What the searches in samples and in waits both find. */

#include "util/macro.h"

#define RECURRENCE_ROUNDS_MIN 6

/* In nats: the evidence that every decision takes. Chance yields it once in 8,000 times. */
#define RECURRENCE_EVIDENCE 9.0F

/* The weight of the latest value in every running mean. */
#define RECURRENCE_SMOOTHING 0.1

struct recurrence {
	uint64_t generation; /* another value is another loop, or another place for the boundary */
	double period_ns;
	double confidence;     /* that its latest rounds were rounds of it */
	bool ambiguous;        /* the step may as well be a part of a round, or several */
	double wanted_rate_hz; /* the lowest at which it can be followed well */
};

/* `fit` is the chance that it was a round. A pause counts for little in the period. */
static inline void recurrence_add_round(struct recurrence *found, double length_ns, double fit)
{
	found->period_ns +=
		RECURRENCE_SMOOTHING * MIN(length_ns - found->period_ns, found->period_ns);
	found->confidence += RECURRENCE_SMOOTHING * (fit - found->confidence);
}
