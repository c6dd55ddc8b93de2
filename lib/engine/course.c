/* SPDX-License-Identifier: MIT */
#include "engine/course.h"
#include "util/clock.h"
#include <math.h>

/* Predictions run at most so many events ahead of the last step. */
#define PREDICTIONS_AHEAD_MAX 32

/* One that does not change stands for this time, and this part of the steps so far, at most. */
#define STEADY_NS (2 * NS_PER_S)
#define STEADY_PART 4

struct course *course_new(struct job_ids *ids, struct image *image, const struct reads *reads,
                          const struct origins *origins, const struct event_sink *sink)
{
	struct course *course = malloc(sizeof(*course));

	if (!course)
		return NULL;

	*course = (struct course){
		.image = image,
		.phases = phases_new(ids, sink),
		.memory = memory_new(ids, image, origins),
		.reads = reads,
		.order = order_new(),
		.slowdown = slowdown_new(sink),
		.pressure = pressure_new(sink),
	};
	if (course->phases && course->memory && course->order && course->slowdown &&
	    course->pressure)
		return course;

	course_free(course);
	return NULL;
}

void course_free(struct course *course)
{
	if (!course)
		return;

	phases_free(course->phases);
	call_tree_done(&course->tree);
	memory_free(course->memory);
	order_free(course->order);
	slowdown_free(course->slowdown);
	pressure_free(course->pressure);
	free(course);
}

void course_step(struct course *course, const struct step *step,
                 const struct event_iteration *iteration)
{
	uint64_t lag = order_lag(course->order);

	course->loop = step->loop;
	slowdown_step(course->slowdown, step);
	pressure_step(course->pressure, step, iteration->phases, iteration->n_phases,
	              iteration->counters);
	call_tree_step(&course->tree, step, course->image);
	memory_step(course->memory, step);
	order_step(course->order, course->reads, step);

	/* The predictions that are out already are made anew. */
	if (order_lag(course->order) != lag)
		course->predicted_until = 0;
}

static uint64_t steady_for(const struct course *course, const struct line *line,
                           const struct event_prediction *first)
{
	uint64_t max = MIN(STEADY_NS / MAX(line->period_ns, 1), line->iterations / STEADY_PART);
	uint64_t phases[PHASES_MAX], n = 1;

	max = memory_steady_for(course->memory, first->index, max);
	while (n < max &&
	       phases_expect(course->phases, first->index + n, phases) == first->n_phases &&
	       memcmp(phases, first->phases, first->n_phases * sizeof(*phases)) == 0)
		n++;
	return n;
}

bool course_predict(struct course *course, const struct line *line, uint64_t ahead, bool each,
                    uint64_t phases[static PHASES_MAX], struct event_prediction *ret)
{
	bool batched = line_is_batched(line) || ahead > PREDICTIONS_AHEAD_MAX;

	if (course->loop != line->told.loop)
		return false;
	if (course->predicted_loop != course->loop || course->predicted_until < line->iterations)
		course->predicted_until = line->iterations;
	course->predicted_loop = course->loop;
	if (course->predicted_until > line->iterations + ahead)
		return false;

	*ret = (struct event_prediction){
		.loop = course->loop,
		.index = course->predicted_until,
		.valid_for = batched ? 2 * ahead + 1 : 1,
		.phases = phases,
		.n_phases = phases_expect(course->phases, course->predicted_until, phases),
	};
	if (!each && !order_moves(course->order))
		ret->valid_for = MAX(ret->valid_for, steady_for(course, line, ret));
	memory_predict(course->memory, ret);
	order_predict(course->order, course->reads, ret);
	course->predicted_until += ret->valid_for;
	return true;
}

double course_surprise(const struct course *course)
{
	return fmax(memory_surprise(course->memory), phases_surprise(course->phases));
}

uint64_t course_tick_ns(const struct course *course, const struct line *line, bool prefetches)
{
	bool moves = order_moves(course->order) || (prefetches && memory_moves(course->memory));

	if (!moves || line_is_batched(line))
		return UINT64_MAX;
	return PREDICTIONS_AHEAD_MAX / 2 * line->period_ns;
}
