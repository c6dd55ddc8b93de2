/* SPDX-License-Identifier: MIT */
#include "analysis/apply/timing.h"
#include "stats/stats.h"
#include "util/clock.h"
#include <math.h>

/* Long enough to average over scheduler slices and over steps that alternate. */
#define BLOCK_STEPS 2
#define BLOCK_NS (100 * NS_PER_MS)

#define CONFIDENCE 0.9

uint64_t timing_block_steps(uint64_t step_ns)
{
	return MAX(howmany(BLOCK_NS, step_ns + 1), BLOCK_STEPS);
}

void timing_add(struct timing *timing, const struct step *step)
{
	timing->open_steps += step->count;
	timing->open_ns += step->end_ns - step->start_ns;
}

bool timing_is_full(const struct timing *timing)
{
	return timing->open_steps >= BLOCK_STEPS && timing->open_ns >= BLOCK_NS;
}

bool timing_close(struct timing *timing)
{
	if (timing->open_ns == 0 || timing->open_steps == 0)
		return false;

	timing->logs[timing->blocks++ % TIMING_BLOCKS_MAX] =
		log((double)timing->open_ns / (double)timing->open_steps);
	timing->open_steps = timing->open_ns = 0;
	return true;
}

bool timing_take(struct timing *timing, const struct step *step)
{
	timing_add(timing, step);
	return timing_is_full(timing) && timing_close(timing);
}

static struct moments summarise(const struct timing *timing)
{
	struct moments moments = { 0 };

	for (size_t i = 0; i < MIN(timing->blocks, TIMING_BLOCKS_MAX); i++)
		moments_add(&moments, timing->logs[i]);
	return moments;
}

/* Wider than Welch's interval, as a trial looks at it again and again. */
struct speedup timing_compare(const struct timing *without, const struct timing *with)
{
	struct moments a = summarise(without), b = summarise(with);
	double difference = a.mean - b.mean;
	double margin =
		hypot(moments_margin(&a, NULL, CONFIDENCE), moments_margin(&b, NULL, CONFIDENCE));

	return (struct speedup){ exp(difference), exp(difference - margin),
		                 exp(difference + margin) };
}
