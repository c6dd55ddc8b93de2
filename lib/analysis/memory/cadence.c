/* SPDX-License-Identifier: MIT */

/*
 * The level is the median of the last few durations. Each period predicts the level times the
 * median ratio of one, two and three periods ago, so one stray slow step is never repeated. All
 * periods are scored all the time, and one is used while it clearly beats the level alone.
 */

#include "analysis/memory/cadence.h"
#include "util/macro.h"
#include <math.h>

/* An error fades over a few of the longest periods. */
#define ERROR_GAIN (1.0F / 256)

/* On plain noise a period's error is about 1.1 times the level's. */
#define ADVANTAGE 0.9F

/* A step that lost its core may take any time, and should not drown the evidence. */
#define ERROR_MAX 1.0F

static double median_of_recent(const struct cadence *cadence)
{
	size_t n = MIN(cadence->n, CADENCE_RECENT);
	double sorted[CADENCE_RECENT] = { 0 };

	for (size_t i = 0; i < n; i++) {
		size_t j = i;

		for (; j > 0 && sorted[j - 1] > cadence->recent_ns[i]; j--)
			sorted[j] = sorted[j - 1];
		sorted[j] = cadence->recent_ns[i];
	}
	return sorted[n / 2];
}

/* `ahead` is below the period. */
static inline float seasonal_ratio(const struct cadence *cadence, unsigned period, unsigned ahead)
{
	const float *ratios = cadence->ratios;
	float a = ratios[period - 1 - ahead], b = ratios[2 * period - 1 - ahead];
	float c = ratios[3 * period - 1 - ahead];

	return MAX(MIN(a, b), MIN(MAX(a, b), c));
}

static void score_periods(struct cadence *cadence, float ratio)
{
	float *errors = cadence->errors;
	unsigned best = 0;

	for (unsigned period = 0; period <= CADENCE_PERIOD_MAX; period++) {
		float error = fabsf(ratio - (period ? seasonal_ratio(cadence, period, 0) : 1));

		errors[period] += ERROR_GAIN * (MIN(error, ERROR_MAX) - errors[period]);
		if (errors[period] < errors[best])
			best = period;
	}
	cadence->period = errors[best] < ADVANTAGE * errors[0] ? best : 0;
}

void cadence_add(struct cadence *cadence, double duration_ns)
{
	float ratio = cadence->level_ns > 0 ? duration_ns / cadence->level_ns : 1;

	/* Until a period has come round twice, it says the same as the level. */
	if (cadence->n == 0)
		FOREACH(past, cadence->ratios, CADENCE_HISTORY)
			*past = 1;
	score_periods(cadence, ratio);
	memmove(cadence->ratios + 1, cadence->ratios, sizeof(cadence->ratios) - sizeof(float));
	cadence->ratios[0] = ratio;
	cadence->recent_ns[cadence->n++ % CADENCE_RECENT] = duration_ns;
	cadence->level_ns = median_of_recent(cadence);
}

double cadence_predict(const struct cadence *cadence, uint64_t skipped)
{
	if (!cadence->period)
		return cadence->level_ns;
	return cadence->level_ns *
	       seasonal_ratio(cadence, cadence->period, skipped % cadence->period);
}
