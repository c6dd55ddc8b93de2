/* SPDX-License-Identifier: MIT */
#include "analysis/health/exertion.h"
#include "util/clock.h"
#include <math.h>

#define RECENT_NS (1.0 * NS_PER_S)

/* Of a core. One stray sample at the lowest rate stays below it. */
#define WORK_SHARE 0.3

/* It is stuck if it spins for this much of its time, and has this much of a core. */
#define SPIN_SHARE 0.8
#define SPINNER_SHARE 0.05

/* Of its steps. What is less may still be all the time that it waits for a device. */
#define BLOCKED_SHARE 0.12
#define BLOCKED_SHARE_DEVICE 0.02

static double kept_after(uint64_t span_ns)
{
	return exp(-(double)span_ns / RECENT_NS);
}

void exertion_sample(struct exertion *exertion, const struct sample *sample)
{
	double kept = kept_after(less_by(sample->time_ns, exertion->sampled_ns));
	bool idles = sample->spinning && !sample->for_device; /* a device may be working for it */

	exertion->work_ns = kept * exertion->work_ns + !idles * sample->weight_ns;
	exertion->spin_ns = kept * exertion->spin_ns + idles * sample->weight_ns;
	exertion->sampled_ns = sample->time_ns;
}

void exertion_step(struct exertion *exertion, const struct step *step)
{
	uint64_t span_ns = step->end_ns - step->start_ns;
	double kept = kept_after(span_ns);

	exertion->steps_ns = kept * exertion->steps_ns + (double)span_ns;
	exertion->blocked_ns =
		kept * exertion->blocked_ns +
		(double)(step->usage ? less_by(step->usage->blocked_ns, step->usage->stopped_ns)
	                             : 0);
}

void exertion_describe(const struct exertion *exertion, uint64_t now_ns,
                       struct condition *condition)
{
	double kept = kept_after(less_by(now_ns, exertion->sampled_ns));

	if (condition->overdue_ns)
		return;

	condition->stuck =
		exertion->spin_ns > SPIN_SHARE * (exertion->spin_ns + exertion->work_ns) &&
		kept * exertion->spin_ns > SPINNER_SHARE * RECENT_NS;
	condition->works = !condition->stuck && kept * exertion->work_ns > WORK_SHARE * RECENT_NS;
	condition->waits =
		exertion->blocked_ns >
		(exertion->has_device ? BLOCKED_SHARE_DEVICE : BLOCKED_SHARE) * exertion->steps_ns;
}
