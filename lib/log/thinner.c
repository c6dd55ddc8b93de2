/* SPDX-License-Identifier: MIT */

/*
 * A process's first steps and phases pass as they are, so that a short job loses none, and a long
 * one shows what its steps are like. After those, steps are added up until the next flush, but for
 * any that is much longer than the long ones before it.
 *
 * Events that only bring a state up to date pass ever more rarely as the job ages. The latest of
 * each type is held back until then, and passes before its process ends.
 */

#include "log/thinner.h"
#include "event/write.h"
#include "log/group.h"
#include "stats/stats.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/text.h"

#define FIRST_STEPS 4096
#define FIRST_PHASES 4096

/* An exception is so many times the median of the recent steps, and their longest few. */
#define RECENT_STEPS 128
#define OVER_MEDIAN 1.5
#define OVER_LONGEST 1.25
#define LONGEST_QUANTILE 0.98

/* On a busy machine, exceptions would be the rule. */
#define EXCEPTION_EVERY_NS (4 * NS_PER_S)
#define EXCEPTION_BURST 256

#define UPDATE_AGE_PART 64
#define UPDATE_EVERY_MAX_NS (120 * NS_PER_S)

struct series {
	struct group group;
	uint64_t shape; /* of the latest `loop` event */
	uint64_t told_ns;
	double recent_ns[RECENT_STEPS];
	uint64_t n_recent;
	double exception_ns; /* 0 until there are enough */
};

struct update {
	uint64_t told_ns;
	struct buffer held;
};

struct subject {
	struct map series; /* by loop */
	struct update updates[EVENT_END];
	enum activity activity;
	uint64_t n_steps;
	uint64_t n_phases;
	uint64_t exceptions_ns; /* until when the exceptions so far are paid for */
};

static void subject_done(struct subject *subject)
{
	map_done(&subject->series);
	FOREACH(update, subject->updates, ELEMENTSOF(subject->updates))
		buffer_done(&update->held);
}

void thinner_done(struct thinner *thinner)
{
	MAP_FOREACH(struct subject, subject, &thinner->processes)
		subject_done(subject);
	map_done(&thinner->processes);
	event_parser_done(&thinner->parser);
	*thinner = (struct thinner){ .sink = thinner->sink };
}

static void pass(struct thinner *thinner, const struct event *event)
{
	struct event copy = *event;

	copy.job_id = thinner->job_id;
	copy.seq = thinner->seq++;
	if (copy.type == EVENT_START)
		copy.start.thinned = true;
	event_emit(&thinner->sink, &copy);
}

static void pass_group(void *thinner, struct event *event)
{
	pass(thinner, event);
}

static void close_group(struct thinner *thinner, struct subject *subject, struct series *series)
{
	group_close(&series->group, map_key(subject), &(struct event_sink){ pass_group, thinner });
}

static void close_groups(struct thinner *thinner, struct subject *subject)
{
	MAP_FOREACH(struct series, series, &subject->series)
		close_group(thinner, subject, series);
}

void thinner_flush(struct thinner *thinner)
{
	MAP_FOREACH(struct subject, subject, &thinner->processes)
		close_groups(thinner, subject);
}

static void release(struct thinner *thinner, struct subject *subject)
{
	struct event event;

	close_groups(thinner, subject);
	FOREACH(update, subject->updates, ELEMENTSOF(subject->updates)) {
		struct buffer *held = &update->held;

		if (held->size > 0 &&
		    event_parse(&thinner->parser, held->data, held->size, &event, NULL) == 0)
			pass(thinner, &event);
		held->size = 0;
	}
}

static bool is_due(const struct thinner *thinner, uint64_t *told_ns, uint64_t now_ns)
{
	uint64_t every_ns = less_by(now_ns, thinner->first_ns) / UPDATE_AGE_PART;

	if (*told_ns && now_ns < *told_ns + MIN(every_ns, UPDATE_EVERY_MAX_NS))
		return false;
	*told_ns = now_ns;
	return true;
}

static bool holds_update(struct thinner *thinner, struct subject *subject,
                         const struct event *event)
{
	struct update *update = &subject->updates[event->type];

	update->held.size = 0;
	if (event->type == EVENT_STATUS && event->status.activity != subject->activity) {
		subject->activity = event->status.activity;
		update->told_ns = 0;
	}
	return !is_due(thinner, &update->told_ns, event->time_ns) &&
	       event_write(event, &update->held) == 0;
}

/* All but the figures that drift. */
static uint64_t shape_of(const struct event_loop *loop)
{
	const uint64_t values[] = { loop->state, loop->parent,         loop->replaces,
		                    loop->main,  loop->method,         loop->code,
		                    loop->total, loop->total_is_limit, loop->confidence < 0.5 };
	uint64_t shape = 0;

	FOREACH(value, values, ELEMENTSOF(values))
		shape = hash_pair(shape, *value);
	return shape;
}

static bool drops_loop(struct thinner *thinner, struct subject *subject, const struct event *event)
{
	struct series *series = map_ensure(&subject->series, event->loop.loop);
	uint64_t shape = shape_of(&event->loop);

	if (series && !is_due(thinner, &series->told_ns, event->time_ns) && series->shape == shape)
		return true;

	close_groups(thinner, subject);
	if (series)
		series->shape = shape;
	if (event->loop.state == LOOP_LOST)
		map_remove(&subject->series, event->loop.loop);
	return false;
}

static bool is_exception(struct subject *subject, struct series *series, const struct event *event)
{
	const struct event_iteration *step = &event->iteration;
	double ns = (double)less_by(step->end_ns, step->start_ns) / (double)MAX(step->count, 1);
	uint64_t paid_ns = MAX(subject->exceptions_ns, event->time_ns) + EXCEPTION_EVERY_NS;
	bool stands_out = series->exception_ns > 0 && ns > series->exception_ns;

	series->recent_ns[series->n_recent++] = ns;
	if (series->n_recent == RECENT_STEPS) {
		double median_ns = stats_median(series->recent_ns, RECENT_STEPS);
		double longest_ns =
			stats_quantile(series->recent_ns, RECENT_STEPS, LONGEST_QUANTILE);

		series->exception_ns = MAX(OVER_MEDIAN * median_ns, OVER_LONGEST * longest_ns);
		series->n_recent = 0;
	}

	if (!stands_out ||
	    (paid_ns > event->time_ns + EXCEPTION_BURST * EXCEPTION_EVERY_NS && ns < NS_PER_S))
		return false;
	subject->exceptions_ns = paid_ns;
	return true;
}

static bool holds_step(struct thinner *thinner, struct subject *subject, const struct event *event)
{
	struct series *series = map_ensure(&subject->series, event->iteration.loop);
	bool single;

	if (!series)
		return false;

	single = is_exception(subject, series, event);
	single |= subject->n_steps++ < FIRST_STEPS;
	if (!single && group_add(&series->group, event))
		return true;
	close_group(thinner, subject, series);
	return !single && group_add(&series->group, event);
}

static bool holds(struct thinner *thinner, struct subject *subject, const struct event *event)
{
	subject->series.value_size = sizeof(struct series);
	switch (event->type) {
	case EVENT_ITERATION:
		return holds_step(thinner, subject, event);
	case EVENT_PHASE:
		return subject->n_phases++ >= FIRST_PHASES;
	case EVENT_LOOP:
		return drops_loop(thinner, subject, event);
	case EVENT_DEVICE:
	case EVENT_FOOTPRINT:
	case EVENT_MEMORY:
	case EVENT_PREDICTION:
	case EVENT_SOURCE:
	case EVENT_STATUS:
	case EVENT_SUPPLY:
		return holds_update(thinner, subject, event);
	case EVENT_SLOWDOWN:
	case EVENT_STALL:
		release(thinner, subject);
		return false;
	default:
		return false;
	}
}

static void forget(struct thinner *thinner, uint64_t pid)
{
	struct subject *subject = map_find(&thinner->processes, pid);

	if (!subject)
		return;
	release(thinner, subject);
	subject_done(subject);
	map_remove(&thinner->processes, pid);
}

void thinner_add(struct thinner *thinner, const struct event *event)
{
	struct subject *subject = NULL;

	if (event->type == EVENT_UNKNOWN)
		return;

	if (event->type == EVENT_START || event->type == EVENT_END)
		MAP_FOREACH(struct subject, each, &thinner->processes)
			release(thinner, each);
	if (event->type == EVENT_START) {
		thinner_done(thinner);
		text_copy(thinner->job_id, sizeof(thinner->job_id), event->job_id);
		thinner->first_ns = event->time_ns;
	}

	thinner->processes.value_size = sizeof(*subject);
	if (event->type == EVENT_PROCESS || event->type == EVENT_SUMMARY)
		forget(thinner, event->pid);
	else
		subject = map_ensure(&thinner->processes, event->pid);
	if (!subject || !holds(thinner, subject, event))
		pass(thinner, event);
}
