/* SPDX-License-Identifier: MIT */
#include "insight/forecast/trial.h"
#include "insight/pace.h"
#include "stats/stats.h"
#include "util/clock.h"

/* Neighbouring steps are not independent, but the means of a few long batches nearly are. */
#define BATCHES 8
#define STEPS_MIN 4

/* A contender runs until its interval is this narrow, relative to its mean... */
#define PRECISION 0.02

/* ...and over at least this span. The demand eases as time passes, so that noise has an end. */
#define SPAN_MIN_NS (0.5 * NS_PER_S)
#define EASING_NS (1.0 * NS_PER_S)
#define EASING_STEPS 10

/* A setting that is surely this much slower than the best needs no more digits. */
#define LOSER_FACTOR 1.1

/* A step far below the best may be that of an inner loop. The outer one gets time to be found. */
#define SUSPECT_FACTOR 0.6
#define SUSPECT_SPAN_NS (3.0 * NS_PER_S)

static double mean_margin(const struct pace *pace)
{
	size_t n_batches = MIN(pace->n_steps, BATCHES);
	struct moments means = { 0 };

	for (size_t batch = 0, i = 0; batch < n_batches; batch++) {
		struct blend blend = { 0 };

		while (i < (batch + 1) * pace->n_steps / n_batches)
			blend_add(&blend, &pace->steps[i++]);
		moments_add(&means, blend.ns / blend.iterations);
	}
	return moments_margin(&means, NULL, INTERVAL_CONFIDENCE);
}

int trial_read(const struct run_loop *loop, double rival_ns, bool suspect,
               struct trial_reading *ret)
{
	double mean_ns, margin_ns, span_ns, easing;
	struct pace pace;
	int r;

	*ret = (struct trial_reading){ .step_ns = { NAN, NAN, NAN } };
	if (loop->n_steps < STEPS_MIN || loop->total_ns == 0)
		return 0;
	r = pace_measure(loop, 0, &pace);
	if (r < 0)
		return r;

	mean_ns = pace.mean.ns;
	margin_ns = mean_margin(&pace);
	span_ns = mean_ns * pace.mean.iterations;
	easing = fmin(span_ns / EASING_NS, pace.mean.iterations / EASING_STEPS);
	ret->step_ns =
		(struct estimate){ mean_ns, fmax(mean_ns - margin_ns, 0), mean_ns + margin_ns };
	ret->iterations = loop->iterations;
	if ((suspect || run_loop_is_in_doubt(loop)) && span_ns < SUSPECT_SPAN_NS)
		return 0;
	ret->enough = suspect || ret->step_ns.low > LOSER_FACTOR * rival_ns ||
	              (span_ns >= (mean_ns >= SUSPECT_FACTOR * rival_ns ? SPAN_MIN_NS
	                                                                : SUSPECT_SPAN_NS) &&
	               margin_ns <= PRECISION * fmax(easing, 1) * mean_ns);
	return 0;
}
