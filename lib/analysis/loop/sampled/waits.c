/* SPDX-License-Identifier: MIT */

/*
 * A step may hold several waits, so one kind of them has to mark it. Waits differ in their length
 * and in that of the run before them. Each clear gap among either divides them into two kinds, and
 * the marking kind is the most frequent one that comes at regular times. A step ends as the thread
 * wakes from such a wait.
 */

#include "analysis/loop/sampled/waits.h"
#include "stats/stats.h"
#include <math.h>

#define WAITS_KEPT 256

/* A rhythm needs so many steps to be followed, but fewer to show that another is only its parts. */
#define STEPS_MIN 8
#define RIVAL_STEPS_MIN 3

/*
 * A step is regular within this share of the median, which admits steps that vary twofold. Few
 * steps must agree better, or random waits would pass.
 */
#define TOLERANCE 0.34
#define TOLERANCE_PER_STEP 0.012
#define REGULAR_SHARE_MIN 0.85

#define BLOCKED_SHARE_MIN 0.5

/* The least ratio between the lengths of two kinds. */
#define KIND_GAP 1.2

/* A wait under this share of the shortest that marked a step in the search marks none later. */
#define INCIDENTAL_SHARE 0.25

/* Steps that differ by less than this share are alike, whatever pattern the differences have. */
#define ALIKE 0.05

/* The weight of each step in the period and the confidence, and the confidence that ends a loop. */
#define STEP_GAIN 0.1
#define CONFIDENCE_MIN 0.5

/* Below this confidence, boundaries are held back until it recovers. */
#define CONFIDENCE_HOLD 0.7

enum feature {
	FEATURE_BLOCKED,
	FEATURE_RUN,
	FEATURES,
};

struct wait {
	uint64_t woken_ns;
	double features_ns[FEATURES];
};

struct kind {
	enum feature feature;
	double low_ns;
	double high_ns;
	double blocked_min_ns;
};

struct rhythm {
	struct kind kind;
	double period_ns;
	double scatter_ns; /* within which most steps lie of the period */
	double regular_share;
	size_t n_steps;
};

struct waits {
	struct wait kept[WAITS_KEPT];
	uint64_t count;
	uint64_t resumed_ns;
	const char *reason;

	bool following;
	struct kind kind;
	struct sampled_loop loop;
	uint64_t marked;  /* the count just after the last boundary that is final */
	uint64_t step_ns; /* when the last marking wait ended */
	uint64_t taken;   /* waits that waits_next_boundary() has passed */
};

struct waits *waits_new(void)
{
	return calloc(1, sizeof(struct waits));
}

void waits_free(struct waits *waits)
{
	free(waits);
}

static const struct wait *waits_at(const struct waits *waits, uint64_t index)
{
	return &waits->kept[index % WAITS_KEPT];
}

static bool kind_has(const struct kind *kind, const struct wait *wait)
{
	double value_ns = wait->features_ns[kind->feature];

	return value_ns >= kind->low_ns && value_ns < kind->high_ns &&
	       wait->features_ns[FEATURE_BLOCKED] >= kind->blocked_min_ns;
}

static bool is_regular(double step_ns, double period_ns)
{
	return fabs(step_ns - period_ns) <= TOLERANCE * period_ns;
}

static void waits_follow(struct waits *waits, const struct wait *wait)
{
	struct sampled_loop *loop = &waits->loop;

	if (kind_has(&waits->kind, wait)) {
		double step_ns = less_by(wait->woken_ns, waits->step_ns);

		loop->confidence +=
			STEP_GAIN * (is_regular(step_ns, loop->period_ns) - loop->confidence);
		loop->period_ns +=
			STEP_GAIN * (MIN(step_ns, 2 * loop->period_ns) - loop->period_ns);
		waits->step_ns = wait->woken_ns;
		if (loop->confidence >= CONFIDENCE_HOLD)
			waits->marked = waits->count;
	}
	if (loop->confidence < CONFIDENCE_MIN || waits->count - waits->marked > WAITS_KEPT / 4) {
		waits->following = false;
		waits->reason = "the waits no longer fit the loop";
	}
}

void waits_add(struct waits *waits, const struct record *record)
{
	uint64_t woken_ns = less_by(record->time_ns, record->wait.runqueue_ns);
	uint64_t slept_ns = less_by(woken_ns, record->wait.blocked_ns);
	struct wait *wait = &waits->kept[waits->count % WAITS_KEPT];

	if (record->wait.blocked_ns == 0) {
		waits->resumed_ns += waits->count ? record->wait.runqueue_ns : 0;
		return;
	}

	wait->woken_ns = woken_ns;
	wait->features_ns[FEATURE_BLOCKED] = record->wait.blocked_ns;
	wait->features_ns[FEATURE_RUN] = waits->count ? less_by(slept_ns, waits->resumed_ns) : 0;
	waits->resumed_ns = record->time_ns;
	waits->count++;
	if (waits->following)
		waits_follow(waits, wait);
}

/* The time from the end of one wait to the end of the last. */
static double waits_span_ns(const struct waits *waits, uint64_t first)
{
	return less_by(waits_at(waits, waits->count - 1)->woken_ns,
	               waits_at(waits, first)->woken_ns);
}

static bool waits_rhythm(const struct waits *waits, uint64_t first, struct kind kind,
                         struct rhythm *ret)
{
	double steps_ns[WAITS_KEPT], period_ns, regular = 0, usual_ns = 0;
	uint64_t previous_ns = 0;
	size_t n = 0;

	for (uint64_t i = first; i < waits->count; i++) {
		const struct wait *wait = waits_at(waits, i);

		if (!kind_has(&kind, wait))
			continue;
		if (previous_ns)
			steps_ns[n++] = less_by(wait->woken_ns, previous_ns);
		previous_ns = wait->woken_ns;
	}
	if (n < RIVAL_STEPS_MIN)
		return false;

	period_ns = stats_median(steps_ns, n);
	FOREACH(step_ns, steps_ns, n) {
		regular += is_regular(*step_ns, period_ns);
		usual_ns += MIN(*step_ns, (1 + TOLERANCE) * period_ns);
		*step_ns = fabs(*step_ns - period_ns);
	}
	stats_sort(steps_ns, n);
	*ret = (struct rhythm){
		.kind = kind,
		.period_ns = period_ns,
		.scatter_ns = stats_quantile(steps_ns, n, REGULAR_SHARE_MIN),
		.regular_share = regular / n,
		.n_steps = n,
	};
	return ret->scatter_ns <=
	               MIN(TOLERANCE, TOLERANCE_PER_STEP * MAX(n, STEPS_MIN)) * period_ns &&
	       usual_ns + period_ns >= REGULAR_SHARE_MIN * waits_span_ns(waits, first);
}

/* Several true steps scatter more than one does. The unlike parts of one step scatter less. */
static bool rhythm_beats(const struct rhythm *a, const struct rhythm *b)
{
	const struct rhythm *fast = a->period_ns < b->period_ns ? a : b, *slow = fast == a ? b : a;
	bool parts = fast->scatter_ns > MAX(ALIKE * fast->period_ns, 2 * slow->scatter_ns);

	return a == (parts ? slow : fast);
}

static void waits_consider(const struct waits *waits, uint64_t first, struct kind kind,
                           struct rhythm *best)
{
	struct rhythm rhythm;

	if (waits_rhythm(waits, first, kind, &rhythm) &&
	    (best->period_ns == 0 || rhythm_beats(&rhythm, best)))
		*best = rhythm;
}

/* It has no steps where there is none. */
static struct rhythm waits_best_rhythm(const struct waits *waits, uint64_t first)
{
	size_t n = waits->count - first;
	struct rhythm best = { 0 };
	double values_ns[WAITS_KEPT];

	waits_consider(waits, first, (struct kind){ .high_ns = INFINITY }, &best);
	for (enum feature feature = 0; feature < FEATURES; feature++) {
		for (size_t i = 0; i < n; i++)
			values_ns[i] = waits_at(waits, first + i)->features_ns[feature];
		stats_sort(values_ns, n);

		for (size_t i = n - 1; i > 0; i--) {
			double gap_ns = sqrt(values_ns[i] * values_ns[i - 1]);

			if (values_ns[i] <= KIND_GAP * values_ns[i - 1])
				continue;
			waits_consider(
				waits, first,
				(struct kind){ feature, .low_ns = gap_ns, .high_ns = INFINITY },
				&best);
			waits_consider(waits, first, (struct kind){ feature, .high_ns = gap_ns },
			               &best);
		}
	}
	return best;
}

static bool waits_prevail(const struct waits *waits, uint64_t first)
{
	double blocked_ns = 0;

	for (uint64_t i = first + 1; i < waits->count; i++)
		blocked_ns += waits_at(waits, i)->features_ns[FEATURE_BLOCKED];
	return blocked_ns > BLOCKED_SHARE_MIN * waits_span_ns(waits, first);
}

static double waits_shortest_ns(const struct waits *waits, uint64_t first, const struct kind *kind)
{
	double shortest_ns = INFINITY;

	for (uint64_t i = first; i < waits->count; i++)
		if (kind_has(kind, waits_at(waits, i)))
			shortest_ns =
				fmin(shortest_ns, waits_at(waits, i)->features_ns[FEATURE_BLOCKED]);
	return shortest_ns;
}

static void waits_begin(struct waits *waits, uint64_t first, const struct rhythm *rhythm)
{
	waits->following = true;
	waits->kind = rhythm->kind;
	waits->loop = (struct sampled_loop){
		.generation = waits->loop.generation + 1,
		.period_ns = rhythm->period_ns,
		.confidence = rhythm->regular_share,
	};
	waits->kind.blocked_min_ns =
		waits_shortest_ns(waits, first, &rhythm->kind) * INCIDENTAL_SHARE;
	waits->marked = waits->count;
	while (!kind_has(&waits->kind, waits_at(waits, waits->marked - 1)))
		waits->marked--;
	waits->step_ns = waits_at(waits, waits->marked - 1)->woken_ns;

	/* Waits that came before the first regular step belong to the set-up. */
	for (uint64_t i = first, start = i; i < waits->count; i++) {
		uint64_t step_ns = waits_at(waits, i)->woken_ns - waits_at(waits, start)->woken_ns;

		if (!kind_has(&waits->kind, waits_at(waits, i)))
			continue;
		if (is_regular(step_ns, rhythm->period_ns)) {
			waits->taken = MAX(waits->taken, start);
			break;
		}
		start = i;
	}
}

void waits_search(struct waits *waits)
{
	size_t kept = MIN(waits->count, WAITS_KEPT);

	if (waits->following)
		return;

	/* The later half may be free of a set-up that spoils the whole. */
	waits->reason = NULL;
	for (size_t n = kept; n > 1 && n >= kept / 2; n /= 2) {
		uint64_t first = waits->count - n;
		struct rhythm rhythm;

		if (!waits_prevail(waits, first))
			continue;

		rhythm = waits_best_rhythm(waits, first);
		if (rhythm.n_steps >= STEPS_MIN) {
			waits_begin(waits, first, &rhythm);
			return;
		}
		waits->reason = kept > STEPS_MIN ? "it mostly waits, in no steady pattern"
		                                 : "it mostly waits, and has seldom woken so far";
		if (rhythm.n_steps > 0)
			return;
	}
}

const struct sampled_loop *waits_loop(const struct waits *waits)
{
	return waits->following ? &waits->loop : NULL;
}

const char *waits_reason(const struct waits *waits)
{
	return waits->reason;
}

bool waits_next_boundary(struct waits *waits, uint64_t *ret_ns)
{
	waits->taken = MAX(waits->taken, less_by(waits->count, WAITS_KEPT));
	while (waits->following && waits->taken < waits->marked) {
		const struct wait *wait = waits_at(waits, waits->taken++);

		if (kind_has(&waits->kind, wait)) {
			*ret_ns = wait->woken_ns;
			return true;
		}
	}
	return false;
}
