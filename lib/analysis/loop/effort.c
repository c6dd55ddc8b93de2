/* SPDX-License-Identifier: MIT */
#include "analysis/loop/effort.h"
#include "analysis/loop/lineage.h"
#include "analysis/loop/marker/probe.h"
#include "util/clock.h"
#include <math.h>

#define EAGER_NS (1500 * NS_PER_MS)
#define EAGER_HZ 600.0
#define PATIENT_NS (12 * NS_PER_S)
#define PATIENT_HZ 250.0
#define SLOWEST_HZ 10.0

/* Samples that are enough to judge a trial by. */
#define TRIAL_SAMPLES 100
#define TRIAL_HZ_MAX 500.0

/* The sampled detector needs dense samples: it gets a spell of them each time the search doubles.
 */
#define DENSE_HZ 1200.0
#define DENSE_NS (2500 * NS_PER_MS)
#define DENSE_EVERY_MAX_NS (120 * NS_PER_S)

#define SEARCH_MIN_NS (600 * NS_PER_MS)
#define SEARCH_MAX_NS (30 * NS_PER_S)
#define SEARCH_AFTER_MARKERS_NS (2 * NS_PER_S)
#define SEARCH_THRIFT_NS (8 * NS_PER_S)

#define TICK_NS (30 * NS_PER_MS)

void effort_init(struct effort *effort, bool markers)
{
	*effort = (struct effort){
		.markers = markers,
		.dense_ns = markers ? PATIENT_NS : 0,
		.next_search_ns = markers ? SEARCH_AFTER_MARKERS_NS : SEARCH_MIN_NS,
	};
}

void effort_without_markers(struct effort *effort)
{
	if (effort->markers)
		effort->dense_ns = MIN(effort->dense_ns, effort->spent_ns);
	effort->markers = false;
}

void effort_sample(struct effort *effort, const struct sample *sample)
{
	effort->spent_ns += sample->weight_ns;
	if (sample->function->start == 0)
		effort->boundless_ns += sample->weight_ns;
	if (effort->spent_ns > EAGER_NS && 2 * effort->boundless_ns > effort->spent_ns)
		effort_without_markers(effort);
}

static uint64_t stage_ns(const struct effort *effort)
{
	return effort->spent_ns - effort->stage_began_ns;
}

/* A program that never stops moving on makes us eager ever more rarely. */
void effort_new_stage(struct effort *effort)
{
	if (4 * stage_ns(effort) >= effort->spent_ns)
		effort->stage_began_ns = effort->spent_ns;
}

void effort_hold(struct effort *effort)
{
	effort->dense_ns = effort->spent_ns + SEARCH_MIN_NS;
	effort->next_search_ns = effort->spent_ns + SEARCH_MIN_NS;
}

bool effort_search_due(struct effort *effort, bool thrifty)
{
	uint64_t spent_ns = effort->spent_ns;

	/* The first spell is followed by another at once: the first is often spent on start-up. */
	if (spent_ns >= effort->dense_ns + DENSE_NS)
		effort->dense_ns =
			spent_ns +
			(spent_ns > 2 * DENSE_NS ? MIN(spent_ns, DENSE_EVERY_MAX_NS) : 0);
	else if (spent_ns < effort->next_search_ns + (thrifty ? SEARCH_THRIFT_NS : 0))
		return false;

	effort->next_search_ns =
		spent_ns + CLAMP(stage_ns(effort) / 4, SEARCH_MIN_NS, SEARCH_MAX_NS);
	return true;
}

double effort_marker_rate_hz(const struct effort *effort, double promising_ns)
{
	double rate_hz = EAGER_HZ;

	/* A very fast trial is judged by the samples within the hits of its log. */
	if (promising_ns > 0 && promising_ns < BATCH_PERIOD_NS)
		return fmax(TRIAL_SAMPLES * 1e9 / (PROBE_LOG * promising_ns), PATIENT_HZ);

	if (stage_ns(effort) > EAGER_NS)
		rate_hz = PATIENT_HZ * fmin(1, (double)PATIENT_NS / (double)stage_ns(effort));
	if (promising_ns > 0)
		rate_hz = fmax(rate_hz, fmin(TRIAL_SAMPLES * 1e9 / promising_ns, TRIAL_HZ_MAX));
	return fmax(rate_hz, SLOWEST_HZ);
}

double effort_dense_rate_hz(const struct effort *effort)
{
	return effort->spent_ns >= effort->dense_ns ? DENSE_HZ : 0;
}

bool effort_learning(const struct effort *effort)
{
	return stage_ns(effort) < PATIENT_NS || effort_dense_rate_hz(effort) > 0;
}

bool effort_exhausted(const struct effort *effort)
{
	return effort->spent_ns > PATIENT_NS;
}

uint64_t effort_tick_ns(double rate_hz)
{
	return (uint64_t)(TICK_NS * fmax(PATIENT_HZ / rate_hz, 1));
}
