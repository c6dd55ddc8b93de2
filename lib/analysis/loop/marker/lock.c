/* SPDX-License-Identifier: MIT */
#include "analysis/loop/marker/lock.h"
#include "analysis/loop/lineage.h"
#include "util/clock.h"
#include <math.h>

/*
 * An interval this much shorter than the period is held back; so many in a row mean a hot marker.
 * Steps that are still long get the wider factor: data that comes to be cached gains that much.
 */
#define HOT_FACTOR 8
#define HOT_FACTOR_LONG 100
#define HOT_INTERVALS 8

/* The pace follows about so many intervals: two bursts, as a machine's speed drifts in seconds. */
#define PACE_INTERVALS 24
#define NEW_PACE_FACTOR 4
#define NEW_PACE_INTERVALS 8

/* A burst begins while we and our readers are at work, which slows its first iterations. */
#define SETTLING_NS (3 * NS_PER_MS)
#define SETTLING_PERIODS 10

/* Waiting for a core is no part of an iteration, and nor is a sleep of so many periods. */
#define PAUSE_PERIODS 8

void lock_init(struct lock *lock, struct probe *probe, const struct verdict *verdict)
{
	*lock = (struct lock){
		.probe = probe,
		.verdict = *verdict,
		.next_hit = probe_oldest(probe),
		.pace_ns = verdict->period_ns,
	};

	/* A stride can only be counted from the last break on. */
	for (uint64_t i = lock->next_hit; verdict->stride > 1 && i < probe->n_hits; i++)
		if (probe_at(probe, i)->armed_ns)
			lock->next_hit = i;
}

void lock_done(struct lock *lock)
{
	probe_free(lock->probe);
	*lock = (struct lock){ 0 };
}

void lock_pause(struct lock *lock, uint64_t end_ns, const struct record_wait *wait)
{
	uint64_t duration_ns = wait->runqueue_ns;

	if ((double)wait->blocked_ns > PAUSE_PERIODS * lock->verdict.period_ns)
		duration_ns += wait->blocked_ns;
	if (duration_ns > 0)
		lock->pauses[lock->n_pauses++ % LOCK_PAUSES] =
			(struct pause){ end_ns, duration_ns };
}

static double running_ns(const struct lock *lock, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t paused_ns = 0;

	FOREACH(pause, lock->pauses, MIN(lock->n_pauses, LOCK_PAUSES))
		paused_ns += less_by(MIN(end_ns, pause->end_ns),
		                     MAX(start_ns, less_by(pause->end_ns, pause->duration_ns)));
	return (double)less_by(end_ns, start_ns + paused_ns);
}

/* How many of the intervals from the next on are far too short. */
static size_t count_hot(const struct lock *lock)
{
	uint64_t previous_ns = lock->last_ns;
	size_t n = 0;

	for (uint64_t i = lock->next_hit; i < lock->probe->n_hits && n < HOT_INTERVALS;
	     i += lock->verdict.stride, n++) {
		uint64_t time_ns = probe_at(lock->probe, i)->time_ns;
		uint64_t length_ns = time_ns - previous_ns;
		double factor = length_ns < BATCH_PERIOD_NS ? HOT_FACTOR : HOT_FACTOR_LONG;

		if ((double)length_ns * factor > lock->verdict.period_ns)
			break;
		previous_ns = time_ns;
	}
	return n;
}

/*
 * The iterations in a break are its length over the pace. Had the loop been running when the break
 * ended, the hit would have followed within a few periods; if not, that wait held one iteration.
 */
static uint64_t estimate_count(struct lock *lock, const struct hit *hit)
{
	uint64_t end_ns =
		MIN(hit->time_ns,
	            hit->armed_ns + (uint64_t)(PAUSE_PERIODS * lock->pace_ns) + NS_PER_MS);
	double count = running_ns(lock, lock->last_ns, end_ns) / lock->pace_ns + lock->remainder;
	double whole = fmax(round(count), 1);

	lock->remainder = fmax(count - whole, -0.5);
	return (uint64_t)whole;
}

static void update_pace(struct lock *lock, uint64_t end_ns, double hit_ns)
{
	double length_ns = running_ns(lock, lock->last_ns, end_ns);

	/* A run of far shorter intervals is a new pace, which the old one must not weigh down. */
	lock->n_short = length_ns * NEW_PACE_FACTOR < lock->pace_ns ? lock->n_short + 1 : 0;
	lock->pace_weight = lock->n_short == NEW_PACE_INTERVALS
	                            ? 1
	                            : fmin(lock->pace_weight + 1, PACE_INTERVALS);
	lock->pace_ns +=
		(fmax(length_ns - hit_ns, length_ns / 4 + 1) - lock->pace_ns) / lock->pace_weight;
}

bool lock_next_boundary(struct lock *lock, double hit_ns, struct boundary *ret)
{
	const struct probe *probe = lock->probe;
	unsigned stride = lock->verdict.stride;
	struct boundary boundary = { .count = 1, .exact = true };
	uint64_t settling_ns = MIN(SETTLING_NS, (uint64_t)(SETTLING_PERIODS * lock->pace_ns));
	const struct hit *hit;
	size_t n_hot;

	if (!probe || lock->hot || lock->out_of_step || lock->next_hit >= probe->n_hits)
		return false;

	n_hot = lock->chosen ? 0 : count_hot(lock);
	lock->hot = n_hot == HOT_INTERVALS;
	if (lock->hot || lock->next_hit + n_hot * stride >= probe->n_hits)
		return false;

	for (unsigned i = 0; stride > 1 && lock->last_ns && i < stride; i++)
		lock->out_of_step |= probe_at(probe, lock->next_hit - i)->armed_ns != 0;
	if (lock->out_of_step)
		return false;

	hit = probe_at(probe, lock->next_hit);
	if (!lock->last_ns)
		boundary.count = 0;
	else if (hit->armed_ns)
		boundary = (struct boundary){ .count = estimate_count(lock, hit) };
	else if (lock->last_ns > lock->armed_ns + settling_ns)
		update_pace(lock, hit->time_ns, hit_ns);

	lock->armed_ns = hit->armed_ns ?: lock->armed_ns;

	boundary.time_ns = lock->last_ns = hit->time_ns;
	lock->next_hit += stride;
	*ret = boundary;
	return true;
}
