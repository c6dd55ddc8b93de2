/* SPDX-License-Identifier: MIT */
#include "insight/slow.h"
#include "stats/rhythm.h"
#include "stats/stats.h"
#include "util/array.h"
#include <errno.h>
#include <math.h>

/* A routine needs this many steps, at distances within this share of each other. */
#define ROUTINE_STEPS_MIN 4
#define ROUTINE_TOLERANCE 0.25

/* A step is an ordinary case of its pattern up to this multiple of the pattern's median. */
#define ROUTINE_SIZE_MAX 2.5

struct occurrence {
	uint64_t index;
	float ns;
	uint32_t count;
};

static bool is_slow(const struct baseline *baseline, const struct run_step *step)
{
	return run_step_ns(step) > baseline->pace.median_ns + baseline->threshold_ns;
}

/* One function's loops may be several phases, and a step's few samples may favour any of them. */
static bool is_same_code(const struct run_phase *a, const struct run_phase *b)
{
	const struct event_phase_profile *p = a ? a->profile : NULL, *q = b ? b->profile : NULL;

	return a == b || (p && q && p->n_functions > 0 && q->n_functions > 0 &&
	                  p->functions->name && streq(p->functions->name, q->functions->name));
}

struct pattern *slow_steps_pattern(const struct slow_steps *slow, const struct reason *reason)
{
	FOREACH(pattern, slow->patterns, slow->n_patterns)
		if (pattern->reason.cause == reason->cause &&
		    is_same_code(pattern->reason.phase, reason->phase) &&
		    pattern->reason.lagging.process == reason->lagging.process)
			return pattern;
	return NULL;
}

static int add_occurrence(struct slow_steps *slow, const struct run_step *step,
                          const struct reason *reason)
{
	struct pattern *pattern = slow_steps_pattern(slow, reason);

	if (pattern) {
		pattern->reason.amount += reason->amount;
		pattern->reason.samples += reason->samples;
		pattern->reason.measured &= reason->measured;
	} else {
		if (ARRAY_RESERVE(slow->patterns, slow->patterns_capacity, slow->n_patterns + 1) <
		    0)
			return -ENOMEM;
		pattern = &slow->patterns[slow->n_patterns++];
		*pattern = (struct pattern){ .reason = *reason };
	}
	if (ARRAY_RESERVE(pattern->occurrences, pattern->capacity, pattern->n_steps + 1) < 0)
		return -ENOMEM;
	pattern->occurrences[pattern->n_steps++] =
		(struct occurrence){ step->index, reason->ns, step->count };
	pattern->total_ns += reason->ns * step->count;
	return 0;
}

/*
 * What others do to the program is never routine, however regular. A phase of its own is routine
 * even at uneven distances, as neighbour rebuilds come, if it recurs through the run.
 */
static bool is_routine(const struct pattern *pattern, const struct pace *pace, bool regular)
{
	const struct occurrence *first = pattern->occurrences, *last = first + pattern->n_steps - 1;
	enum cause cause = pattern->reason.cause;

	if (pattern->n_steps < ROUTINE_STEPS_MIN || pattern->every < 2 * first->count ||
	    cause == CAUSE_RUNQUEUE || cause == CAUSE_THROTTLING || cause == CAUSE_LAGGING ||
	    cause == CAUSE_STOPPED)
		return false;
	return regular ||
	       (cause == CAUSE_EXTRA_PHASE && pattern->n_steps >= 2 * ROUTINE_STEPS_MIN &&
	        last->index - first->index >= pace->mean.iterations / 2);
}

static int finish_pattern(struct pattern *pattern, const struct pace *pace)
{
	size_t n = pattern->n_steps;
	CLEANUP(freep) double *ns = calloc(n, sizeof(*ns));
	CLEANUP(freep) uint64_t *indexes = calloc(n, sizeof(*indexes));
	struct rhythm rhythm;

	if (!ns || !indexes)
		return -ENOMEM;

	for (size_t i = 0; i < n; i++) {
		ns[i] = pattern->occurrences[i].ns;
		indexes[i] = pattern->occurrences[i].index;
	}
	pattern->reason.ns = stats_median(ns, n);
	pattern->reason.amount /= (double)n;

	rhythm = rhythm_find(indexes, n, indexes[n - 1], ROUTINE_TOLERANCE);
	pattern->every =
		rhythm.every ?: (double)less_by(indexes[n - 1], indexes[0]) / (double)(n - 1);
	pattern->routine = is_routine(pattern, pace, rhythm.every > 0);
	return 0;
}

static int compare_patterns(const void *a, const void *b)
{
	return COMPARE(((const struct pattern *)b)->total_ns,
	               ((const struct pattern *)a)->total_ns);
}

static int find_patterns(struct slow_steps *slow)
{
	struct baseline *baseline = &slow->baseline;
	struct reason reasons[CAUSE_KINDS];

	FOREACH(step, baseline->pace.steps, baseline->pace.n_steps) {
		size_t n = is_slow(baseline, step) ? baseline_compare(baseline, step, reasons) : 0;

		for (size_t i = 0; i < n && (i == 0 || reasons[i].ns >= baseline->threshold_ns);
		     i++)
			if (add_occurrence(slow, step, &reasons[i]) < 0)
				return -ENOMEM;
		if (n > 0)
			slow_steps_pattern(slow, reasons)->n_led++;
	}
	FOREACH(pattern, slow->patterns, slow->n_patterns)
		if (finish_pattern(pattern, &baseline->pace) < 0)
			return -ENOMEM;
	if (slow->n_patterns > 1)
		qsort(slow->patterns, slow->n_patterns, sizeof(struct pattern), compare_patterns);
	return 0;
}

int slow_steps_init(struct slow_steps *slow, const struct run *run,
                    const struct run_process *process, const struct run_loop *loop)
{
	struct verdict verdict;

	*slow = (struct slow_steps){ 0 };
	if (baseline_init(&slow->baseline, run, process, loop) < 0 || find_patterns(slow) < 0)
		return -ENOMEM;

	FOREACH(step, slow->baseline.pace.steps, slow->baseline.pace.n_steps) {
		if (!is_slow(&slow->baseline, step))
			continue;
		slow_steps_judge(slow, step, &verdict);
		slow->n_slow++;
		slow->n_routine += verdict.routine != NULL;
	}
	return 0;
}

void slow_steps_done(struct slow_steps *slow)
{
	FOREACH(pattern, slow->patterns, slow->n_patterns)
		free(pattern->occurrences);
	free(slow->patterns);
	baseline_done(&slow->baseline);
	*slow = (struct slow_steps){ 0 };
}

/* Routine reasons account for a step if no other reason would have made it slow by itself. */
static const struct pattern *find_routine(const struct slow_steps *slow,
                                          const struct verdict *verdict)
{
	const struct pattern *routine = NULL;

	FOREACH(reason, verdict->reasons, verdict->n_reasons) {
		const struct pattern *pattern = slow_steps_pattern(slow, reason);

		if (pattern && pattern->routine &&
		    reason->ns <= ROUTINE_SIZE_MAX * pattern->reason.ns)
			routine = routine ?: pattern;
		else if (!routine || reason->ns >= slow->baseline.threshold_ns)
			return NULL;
	}
	return routine;
}

void slow_steps_judge(struct slow_steps *slow, const struct run_step *step, struct verdict *ret)
{
	struct baseline *baseline = &slow->baseline;

	ret->step = step;
	ret->extra_ns = run_step_ns(step) - baseline->pace.median_ns;
	ret->slow = is_slow(baseline, step);
	ret->warmup = step < baseline->pace.steps;
	ret->n_reasons = baseline_compare(baseline, step, ret->reasons);
	ret->routine = ret->slow ? find_routine(slow, ret) : NULL;
}

int verdict_compare(const void *left, const void *right)
{
	const struct verdict *a = left, *b = right;

	return COMPARE(b->extra_ns, a->extra_ns) ?: COMPARE(a->step, b->step);
}

static void sift_down(struct verdict *heap, size_t n)
{
	for (size_t at = 0, child; (child = 2 * at + 1) < n; at = child) {
		struct verdict moved = heap[at];

		child += child + 1 < n && heap[child + 1].extra_ns < heap[child].extra_ns;
		if (moved.extra_ns <= heap[child].extra_ns)
			break;
		heap[at] = heap[child];
		heap[child] = moved;
	}
}

size_t slow_steps_worst(struct slow_steps *slow, enum slow_choice choice, struct verdict *ret,
                        size_t n)
{
	const struct baseline *baseline = &slow->baseline;
	struct verdict verdict;
	size_t found = 0;

	/* `ret` is a heap with the mildest step on top, and starts full of steps that were not
	 * slow. */
	FOREACH(entry, ret, n)
		*entry = (struct verdict){ 0 };
	FOREACH(step, baseline->loop->steps, n > 0 ? baseline->loop->n_steps : 0) {
		if (!is_slow(baseline, step) ||
		    run_step_ns(step) - baseline->pace.median_ns <= ret->extra_ns)
			continue;
		slow_steps_judge(slow, step, &verdict);
		if (choice == (verdict.routine ? SLOW_UNUSUAL : SLOW_ROUTINE))
			continue;
		ret[0] = verdict;
		sift_down(ret, n);
		found++;
	}
	qsort(ret, n, sizeof(*ret), verdict_compare);
	return MIN(found, n);
}
