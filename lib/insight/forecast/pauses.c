/* SPDX-License-Identifier: MIT */

/*
 * Three kinds of time are taken out of the steps. A stop is gone for good. The pause of an outer
 * level is counted once for each round to come, which a mean over steps gets wrong until many have
 * passed. And a long idle time that came once or twice may be a suspension that nobody saw, or a
 * habit of the program: it is left out of the forecast and kept in its upper bound.
 */

#include "insight/forecast/pauses.h"
#include "insight/forecast/outlook.h"
#include "stats/stats.h"
#include "util/clock.h"
#include <errno.h>

/* Idle time is long at both of these, and a habit when it has come so often. */
#define LONG_NS (500 * NS_PER_MS)
#define LONG_STEPS 5
#define HABIT_COUNT 3

/* A step that moves this much waits for a disk, as a checkpoint does, and is not idle. */
#define CHECKPOINT_BYTES MIB

/* If the log shows the ends of fewer rounds than this share, all stay part of the pace. */
#define ROUNDS_SEEN_MIN 0.75

/* How far the mean pause may be off, before their scatter says more. */
#define ROUND_DOUBT 0.25

struct work {
	const struct run_process *process;
	const struct run_step *steps;
	size_t n;
	double usual_ns;
	double *cost_ns;
	bool *ends_round;
};

static double excess_ns(const struct work *work, size_t i)
{
	return work->cost_ns[i] - work->usual_ns * work->steps[i].count;
}

static double gap_ns(const struct work *work, size_t i)
{
	return outlook_cost_ns(work->steps, i) -
	       (double)(work->steps[i].end_ns - work->steps[i].start_ns);
}

/* A loop may be lost during a stop, which then lies between two steps. */
static bool is_gap_a_stop(const struct work *work, size_t i)
{
	FOREACH(alert, work->process->alerts, work->process->n_alerts) {
		const struct event *event = &alert->event;

		if (event->type == EVENT_STALL && event->stall.state == ALERT_BEGAN &&
		    (event->stall.cause == STALL_STOPPED || event->stall.cause == STALL_FROZEN) &&
		    event->time_ns > work->steps[i - 1].end_ns &&
		    event->time_ns < work->steps[i].start_ns)
			return true;
	}
	return false;
}

static void take_stops(struct pauses *pauses, struct work *work)
{
	for (size_t i = 0; i < work->n; i++) {
		double ns = (double)work->steps[i].stopped_ns * work->steps[i].count;

		if (gap_ns(work, i) >= LONG_NS && is_gap_a_stop(work, i))
			ns += gap_ns(work, i);
		work->cost_ns[i] = outlook_cost_ns(work->steps, i) - ns;
		pauses->stopped_ns += ns;
	}
}

/* A round ends in a gap, or else within a step or just before the next: the longer of the two. */
static void mark_rounds(struct work *work, const struct run_loop *outer)
{
	size_t i = 0;

	FOREACH(round, outer->steps, outer->n_steps) {
		while (i < work->n && work->steps[i].end_ns < round->end_ns)
			i++;
		if (i < work->n && round->end_ns > work->steps[0].start_ns)
			work->ends_round[i + (i + 1 < work->n &&
			                      excess_ns(work, i + 1) > excess_ns(work, i))] = true;
	}
	for (i = 1; i < work->n; i++)
		work->ends_round[i] |= MIN(gap_ns(work, i), excess_ns(work, i)) > work->usual_ns;
}

/* The index of the first step after the pause. */
static double round_start(const struct work *work, size_t i)
{
	const struct run_step *step = &work->steps[i];

	return (double)step->index + (2 * gap_ns(work, i) > excess_ns(work, i) ? 0 : step->count);
}

/* Other loops that run in the pause show how much of it has passed, and say how long they take. */
static double measure_turns(struct pauses *pauses, const struct run_process *process,
                            const struct run_loop *loop, const struct run_loop *outer)
{
	uint64_t end_ns = loop->steps[loop->n_steps - 1].end_ns;
	double round_ns = 0;

	FOREACH(item, process->loops, process->n_loops) {
		const struct run_loop *other = *item;

		if (other == loop || other->main_ns == 0 || other->parent != loop->parent)
			continue;
		pauses->elapsed_ns = fmax(pauses->elapsed_ns, less_by(other->main_end_ns, end_ns));
		if (outer->about->total)
			round_ns += (double)other->total_ns / other->iterations *
			            other->about->total / outer->about->total;
	}
	return fmax(round_ns, pauses->elapsed_ns);
}

static void take_rounds(struct pauses *pauses, struct work *work, const struct run_loop *loop,
                        const struct run_loop *outer, uint64_t done)
{
	const struct run_step *last = &work->steps[work->n - 1];
	double end = (double)last->index + last->count, first_start = NAN, last_start = NAN;
	double guess_ns = measure_turns(pauses, work->process, loop, outer), steps = 0, doubt_ns;
	struct moments seen = { 0 };

	mark_rounds(work, outer);
	for (size_t i = 0; i < work->n; i++) {
		if (!work->ends_round[i])
			continue;
		moments_add(&seen, fmax(excess_ns(work, i), 0));
		last_start = round_start(work, i);
		first_start = fmin(first_start, last_start);
	}

	if (loop->about->total && outer->about->total && !loop->about->total_is_limit)
		steps = (double)loop->about->total / outer->about->total;
	else if (seen.count > 1)
		steps = (last_start - first_start) / (seen.count - 1);
	else if (seen.count == 1)
		steps = fmax(last_start - work->steps[0].index, end - last_start);
	else if (pauses->elapsed_ns > 0)
		steps = end;
	pauses->unseen =
		seen.count == 0 && guess_ns == 0 && outer->n_steps == 0 && outer->about->total > 1;
	if (!(steps >= 1) ||
	    seen.count < ROUNDS_SEEN_MIN * ((end - work->steps[0].index) / steps - 2))
		return;

	for (size_t i = 0; i < work->n; i++)
		work->cost_ns[i] -= work->ends_round[i] ? fmax(excess_ns(work, i), 0) : 0;
	guess_ns = seen.count > 0 ? seen.mean : guess_ns;
	doubt_ns = fmax(ROUND_DOUBT * guess_ns / sqrt(fmax(seen.count, 1)),
	                moments_margin(&seen, NULL, INTERVAL_CONFIDENCE));
	pauses->round_ns =
		(struct estimate){ guess_ns, fmax(guess_ns - doubt_ns, 0), guess_ns + doubt_ns };
	pauses->round_steps = steps;
	pauses->place = pauses->elapsed_ns > 0 ? steps
	                : done                 ? fmod((double)done - 1, steps) + 1
	                                       : fmin(end - fmax(last_start, 0), steps);
	if (last_start == end)
		pauses->place = 0;
}

static double long_idle_ns(const struct work *work, size_t i)
{
	const struct run_step *step = &work->steps[i];
	double bytes =
		(step->usage[USAGE_READ_BYTES] + step->usage[USAGE_WRITE_BYTES]) * step->count;
	double ns = excess_ns(work, i);

	if (run_step_is_accounted(step))
		ns = fmin(ns,
		          gap_ns(work, i) + (bytes < CHECKPOINT_BYTES
		                                     ? step->usage[USAGE_BLOCKED_NS] * step->count
		                                     : 0));
	return ns >= MAX(LONG_NS, LONG_STEPS * work->usual_ns) ? ns : 0;
}

static void take_rare(struct pauses *pauses, struct work *work, double iterations)
{
	size_t count = 0;

	for (size_t i = 0; i < work->n; i++)
		count += long_idle_ns(work, i) > 0;
	for (size_t i = 0; i < work->n && count < HABIT_COUNT; i++) {
		double ns = long_idle_ns(work, i);

		work->cost_ns[i] -= ns;
		pauses->rare_ns += ns / iterations;
	}
}

int pauses_init(struct pauses *pauses, const struct run_process *process,
                const struct run_loop *loop, const struct pace *pace, uint64_t done)
{
	const struct run_loop *outer =
		loop->parent ? run_process_loop(process, loop->parent) : NULL;
	CLEANUP(freep) double *cost_ns = calloc(pace->n_steps, sizeof(*cost_ns));
	CLEANUP(freep) bool *ends_round = calloc(pace->n_steps, sizeof(*ends_round));
	struct work work = { process,         pace->steps, pace->n_steps,
		             pace->median_ns, cost_ns,     ends_round };
	uint64_t now_ns = 0;

	*pauses = (struct pauses){ calloc(work.n, sizeof(*pauses->steps)), .n_steps = work.n };
	if (!cost_ns || !ends_round || !pauses->steps)
		return -ENOMEM;

	take_stops(pauses, &work);
	/* Around a loop that was not read from the code, the parent is a mere rhythm. */
	if (outer && outer != loop && (loop->about->code || loop->about->total))
		take_rounds(pauses, &work, loop, outer, done);
	take_rare(pauses, &work, pace->mean.iterations);

	for (size_t i = 0; i < work.n; i++) {
		pauses->steps[i] = work.steps[i];
		pauses->steps[i].start_ns = now_ns;
		pauses->steps[i].end_ns = now_ns += (uint64_t)CLAMP(cost_ns[i], 1, 0x1p62);
	}
	pauses->step_ns = (double)now_ns / pace->mean.iterations;
	return 0;
}

void pauses_done(struct pauses *pauses)
{
	free(TAKE_PTR(pauses->steps));
}

struct estimate pauses_time(const struct pauses *pauses, double steps)
{
	double ahead = fmax(steps, 0), elapsed_ns = pauses->elapsed_ns;
	/* A count may be off by one at the end of a round. */
	double rounds = pauses->round_steps > 0
	                        ? floor((pauses->place + ahead + 0.5) / pauses->round_steps)
	                        : 0;
	struct estimate each = pauses->round_ns;

	return (struct estimate){
		.value = fmax(rounds * each.value - fmin(elapsed_ns, each.value), 0),
		.low = fmax(rounds * each.low - fmin(elapsed_ns, each.low), 0),
		.high = fmax(rounds * each.high - fmin(elapsed_ns, each.high), 0) +
		        ahead * pauses->rare_ns,
	};
}
