/* SPDX-License-Identifier: MIT */

/*
 * A step may hold several waits, so one class of them has to mark it. Waits differ in their length
 * and in that of the run before them, and each clear gap among either divides them into two
 * classes. A step ends as the thread wakes from a wait of the marking class.
 *
 * The jitter of a class is the mean of |log(a / b)| over its successive intervals a and b. Events
 * at random times have a jitter of log 4. A class stands if its jitter is surely under
 * JITTER_MAX. The one that marks the step has the most evidence against random times, which is
 * about log(log 4 / jitter) for each interval: several steps give fewer intervals than one does,
 * and the unlike parts of a step give more jitter.
 */

#include "analysis/loop/sampled/waits.h"
#include "stats/stats.h"
#include <float.h>
#include <math.h>

#define WAITS_KEPT 256

/* Admits steps that vary twofold. */
#define JITTER_MAX 0.4

/* The least ratio between the lengths of two classes. */
#define CLASS_GAP 1.2

enum feature {
	FEATURE_BLOCKED,
	FEATURE_RUN,
	FEATURES,
};

struct wait {
	uint64_t woken_ns;
	double features_ns[FEATURES];
};

struct class
{
	enum feature feature;
	double low_ns;
	double high_ns;
};

struct rhythm {
	struct class class;
	uint64_t first; /* its first wait after any set-up */
	double period_ns;
	double shortest_ns; /* of its waits */
	double n_rounds;
	double evidence; /* 0 unless it stands */
};

struct waits {
	struct wait kept[WAITS_KEPT];
	uint64_t count;
	uint64_t n_stale; /* these belong to a cycle that has ended */
	uint64_t resumed_ns;
	const char *reason;

	bool following;
	struct rhythm rhythm;
	struct recurrence found;
	uint64_t round_end_ns;
	uint64_t n_released; /* the count just after the last wait that ended a regular round */
	uint64_t n_taken;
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

/* A wait that is far shorter than any that the search saw, as for a page fault, marks nothing. */
static bool rhythm_has(const struct rhythm *rhythm, const struct wait *wait)
{
	double value_ns = wait->features_ns[rhythm->class.feature];

	return value_ns >= rhythm->class.low_ns && value_ns < rhythm->class.high_ns &&
	       wait->features_ns[FEATURE_BLOCKED] >= JITTER_MAX * rhythm->shortest_ns;
}

static double jitter_of(double a_ns, double b_ns)
{
	return fmin(fabs(log(a_ns / b_ns)), log(4));
}

/* The log-likelihood ratio of normal changes of their own size against those of JITTER_MAX. */
static bool is_steady(const struct moments *jitter)
{
	double ratio = jitter->mean / JITTER_MAX;

	return jitter->count >= RECURRENCE_ROUNDS_MIN && ratio < 1 &&
	       jitter->count * ((ratio * ratio - 1) / 2 - log(ratio)) > RECURRENCE_EVIDENCE;
}

static void waits_follow(struct waits *waits, uint64_t index)
{
	const struct wait *wait = waits_at(waits, index);

	if (rhythm_has(&waits->rhythm, wait)) {
		double length_ns = less_by(wait->woken_ns, waits->round_end_ns);
		bool regular = jitter_of(length_ns, waits->found.period_ns) <= JITTER_MAX;

		recurrence_add_round(&waits->found, length_ns, regular);
		waits->round_end_ns = wait->woken_ns;
		if (regular)
			waits->n_released = index + 1;
	}
	if (waits->found.confidence < 0.5 || index >= waits->n_released + WAITS_KEPT / 2) {
		waits->following = false;
		waits->n_stale = index;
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
		waits_follow(waits, waits->count - 1);
}

/* From the end of one wait to the end of the last. */
static double waits_span_ns(const struct waits *waits, uint64_t first)
{
	return less_by(waits_at(waits, waits->count - 1)->woken_ns,
	               waits_at(waits, first)->woken_ns);
}

static struct rhythm waits_rhythm(const struct waits *waits, uint64_t first, struct class class)
{
	struct rhythm rhythm = { .class = class };
	double lengths_ns[WAITS_KEPT], shortest_ns = INFINITY;
	struct moments jitter = { 0 };
	uint64_t members[WAITS_KEPT];
	size_t n = 0, start = 0;

	for (uint64_t i = first; i < waits->count; i++)
		if (rhythm_has(&rhythm, waits_at(waits, i)))
			members[n++] = i;
	for (size_t i = 1; i < n; i++) {
		const struct wait *wait = waits_at(waits, members[i]);

		lengths_ns[i] = less_by(wait->woken_ns, waits_at(waits, members[i - 1])->woken_ns);
		shortest_ns = fmin(shortest_ns, wait->features_ns[FEATURE_BLOCKED]);
		if (i > 1)
			moments_add(&jitter, jitter_of(lengths_ns[i], lengths_ns[i - 1]));
	}
	if (!is_steady(&jitter))
		return rhythm;

	while (jitter_of(lengths_ns[start + 1], lengths_ns[start + 2]) > JITTER_MAX)
		start++;
	rhythm.first = members[start];
	rhythm.shortest_ns = shortest_ns;
	rhythm.n_rounds = n - 1;
	rhythm.period_ns = stats_median(lengths_ns + 1, n - 1);

	/* Its rounds must fill most of the time. */
	if (2 * rhythm.n_rounds * rhythm.period_ns > waits_span_ns(waits, first))
		rhythm.evidence = jitter.count * log(log(4) / (jitter.mean + FLT_EPSILON));
	return rhythm;
}

static void waits_consider(struct waits *waits, uint64_t first, struct class class)
{
	struct rhythm rhythm = waits_rhythm(waits, first, class), *best = &waits->rhythm;

	if (rhythm.evidence > 0 && best->evidence > 0 &&
	    jitter_of(rhythm.n_rounds, best->n_rounds) > JITTER_MAX)
		waits->found.ambiguous = true;
	if (rhythm.evidence > best->evidence)
		*best = rhythm;
}

static void waits_choose(struct waits *waits, uint64_t first)
{
	size_t n = waits->count - first;
	double values_ns[WAITS_KEPT];

	waits->rhythm.evidence = 0;
	waits->found.ambiguous = false;
	waits_consider(waits, first, (struct class){ .high_ns = INFINITY });
	for (enum feature feature = 0; feature < FEATURES; feature++) {
		for (size_t i = 0; i < n; i++)
			values_ns[i] = waits_at(waits, first + i)->features_ns[feature];
		stats_sort(values_ns, n);

		for (size_t i = n - 1; i > 0; i--) {
			double gap_ns = sqrt(values_ns[i] * values_ns[i - 1]);

			if (values_ns[i] <= CLASS_GAP * values_ns[i - 1])
				continue;
			waits_consider(waits, first, (struct class){ feature, gap_ns, INFINITY });
			waits_consider(waits, first, (struct class){ feature, 0, gap_ns });
		}
	}
}

static bool waits_prevail(const struct waits *waits, uint64_t first)
{
	double blocked_ns = 0;

	for (uint64_t i = first + 1; i < waits->count; i++)
		blocked_ns += waits_at(waits, i)->features_ns[FEATURE_BLOCKED];
	return 2 * blocked_ns > waits_span_ns(waits, first);
}

/* Follows the waits of the past. */
static void waits_begin(struct waits *waits)
{
	uint64_t first = waits->rhythm.first;

	waits->following = true;
	waits->found.period_ns = waits->rhythm.period_ns;
	waits->found.confidence = 1;
	waits->round_end_ns = waits_at(waits, first)->woken_ns;
	waits->n_released = first + 1;
	for (uint64_t i = first + 1; waits->following && i < waits->count; i++)
		waits_follow(waits, i);

	if (waits->following) {
		waits->found.generation++;
		waits->n_taken = MAX(waits->n_taken, first);
	}
}

void waits_search(struct waits *waits)
{
	size_t kept = MIN(waits->count - waits->n_stale, WAITS_KEPT);

	if (!waits->following)
		waits->reason = NULL;

	/* The later half may be free of a set-up that spoils the whole. */
	for (size_t n = kept; !waits->following && n > 1 && n >= kept / 2; n /= 2) {
		if (!waits_prevail(waits, waits->count - n))
			continue;

		waits->reason = kept > RECURRENCE_ROUNDS_MIN
		                        ? "it mostly waits, in no steady pattern"
		                        : "it mostly waits, and has seldom woken so far";
		waits_choose(waits, waits->count - n);
		if (waits->rhythm.evidence > 0)
			waits_begin(waits);
	}
}

const struct recurrence *waits_loop(const struct waits *waits)
{
	return waits->following ? &waits->found : NULL;
}

const char *waits_reason(const struct waits *waits)
{
	return waits->reason;
}

bool waits_next_boundary(struct waits *waits, uint64_t *ret_ns)
{
	waits->n_taken = MAX(waits->n_taken, less_by(waits->count, WAITS_KEPT));
	while (waits->following && waits->n_taken < waits->n_released) {
		const struct wait *wait = waits_at(waits, waits->n_taken++);

		if (rhythm_has(&waits->rhythm, wait)) {
			*ret_ns = wait->woken_ns;
			return true;
		}
	}
	return false;
}
