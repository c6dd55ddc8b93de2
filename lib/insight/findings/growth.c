/* SPDX-License-Identifier: MIT */

/*
 * Steps also lengthen when the machine slows down, but then all their code does. So growth must be
 * steady, and either very large or seen to be one call's: its samples come later in the run than
 * the others do.
 */

#include "insight/findings/rules.h"
#include "stats/stats.h"
#include "util/clock.h"

#define BLOCKS 8
#define BLOCK_STEPS_MIN 4
#define BLOCK_STEPS_MAX 256
#define SPAN_MIN_NS (3 * NS_PER_S)

/* Of the 28 pairs of blocks, so many may be out of order. One jump is at most this of the rise. */
#define INVERSIONS_MAX 4
#define JUMP_MAX 0.6

#define FACTOR_MIN 1.3
#define FACTOR_ALONE_MIN 2.0
#define ERRORS_MIN 3

static double block_ns(const struct pace *pace, size_t block)
{
	const struct run_step *steps;
	size_t n = pace_block(pace, block, BLOCKS, &steps), taken = MIN(n, BLOCK_STEPS_MAX);
	double own_ns[BLOCK_STEPS_MAX];

	for (size_t i = 0; i < taken; i++) {
		const struct run_step *step = &steps[i * n / taken];

		own_ns[i] = run_step_ns(step) - step->usage[USAGE_RUNQUEUE_NS];
	}
	return stats_median(own_ns, taken);
}

static bool rises_steadily(const double *ns)
{
	size_t inversions = 0;

	for (size_t i = 1; i < BLOCKS; i++) {
		if (ns[i] - ns[i - 1] > JUMP_MAX * (ns[BLOCKS - 1] - ns[0]))
			return false;
		for (size_t k = 0; k < i; k++)
			inversions += ns[k] > ns[i];
	}
	return inversions <= INVERSIONS_MAX;
}

/* By how many standard errors a call's samples are later than the rest. */
static double lateness(const struct event_calls *calls, const struct event_call *call)
{
	double cpu_ns[2] = { 0 }, late_ns[2] = { 0 };
	bool within[RUN_CALLS_MAX];

	for (size_t i = 0; i < calls->n_calls; i++) {
		const struct event_call *other = &calls->calls[i];

		within[i] = other == call || (other->parent >= 0 && within[other->parent]);
		cpu_ns[within[i]] += (double)other->cpu_ns;
		late_ns[within[i]] += (double)other->late_ns;
	}

	/* A place in the run is uniform from 0 to 1, and so has a variance of 1/12. */
	return (late_ns[true] / cpu_ns[true] - late_ns[false] / cpu_ns[false]) /
	       sqrt((double)calls->sample_ns / 12 * (1 / cpu_ns[true] + 1 / cpu_ns[false]));
}

/* Sets whether the growth is that of the call or of one of its callers alone. */
static const struct event_call *find_grower(const struct event_calls *calls, bool *ret_alone)
{
	double weights[RUN_CALLS_MAX] = { 0 };
	const struct event_call *grower;

	for (size_t i = 0; calls && i < calls->n_calls; i++)
		weights[i] = (double)calls->calls[i].late_ns - (double)calls->calls[i].cpu_ns / 2;
	grower = calls && calls->sample_ns ? calls_blame(calls, weights, NULL) : NULL;

	*ret_alone = false;
	for (const struct event_call *call = grower; call;
	     call = call->parent >= 0 ? &calls->calls[call->parent] : NULL)
		*ret_alone |= lateness(calls, call) >= ERRORS_MIN;
	return grower;
}

bool find_growing_work(const struct study *study, struct finding *finding)
{
	const struct pace *pace = &study->slow.baseline.pace;
	size_t n = pace->n_steps / BLOCKS;
	const struct event_call *grower;
	double ns[BLOCKS], factor;
	bool alone;

	if (n < BLOCK_STEPS_MIN ||
	    pace->steps[pace->n_steps - 1].end_ns < pace->steps->start_ns + SPAN_MIN_NS)
		return false;

	for (size_t i = 0; i < BLOCKS; i++)
		ns[i] = block_ns(pace, i);
	factor = ns[BLOCKS - 1] / ns[0];
	if (!(factor >= FACTOR_MIN) || !rises_steadily(ns))
		return false;

	grower = find_grower(calls_of(study), &alone);
	if (!alone && factor < FACTOR_ALONE_MIN)
		return false;

	where_of_call(calls_of(study), grower, &finding->where);
	finding->share = 1 - ns[0] / stats_mean(ns, BLOCKS);
	finding->measured = true;
	SET(finding->title, "Steps grow longer and longer");
	SET(finding->evidence, "They have risen steadily from %s to %s%s%.120s.",
	    format_duration(ns[0]).text, format_duration(ns[BLOCKS - 1]).text,
	    !grower ? ""
	    : alone ? ". The time that grows is that of "
	            : ", and most of the rise is in ",
	    grower ? culprit_of(&finding->where) : "");
	SET(finding->setting, "keep a running result, or only the latest entries");
	finding->advice = "Look for something that each step adds to, and then copies, searches or "
			  "sums from its start.";
	return true;
}
