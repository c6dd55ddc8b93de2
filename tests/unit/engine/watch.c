/* SPDX-License-Identifier: MIT */
#include "watch.h"
#include "event/write.h"
#include "util/text.h"
#include <check.h>
#include <malloc.h>
#include <stdio.h>

/* Check's own assertions write to a pipe each time that they pass. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

#define PREDICTIONS_KEPT 64

struct rig {
	struct watch *watch;
	struct engine *engine;
	struct costs costs;
	uint64_t seq;
	uint64_t last_ns; /* of the last main iteration */
	struct event predictions[PREDICTIONS_KEPT];
	size_t n_predictions;
};

static void on_loop(struct watch *watch, const struct event_loop *event)
{
	struct watched_loop *loop = &watch->loops[event->loop % WATCH_LOOPS_MAX];

	if (event->state == LOOP_FOUND) {
		REQUIRE(event->loop == ++watch->n_loops);
		*loop = (struct watched_loop){ .found = *event };
		loop->found.marker = loop->found.reason = NULL;
		loop->next_index = watch->loops[event->replaces % WATCH_LOOPS_MAX].next_index;
		text_copy(loop->marker, sizeof(loop->marker), event->marker);
	}

	/* In a very long run, a younger loop may have taken its place in the table. */
	REQUIRE(event->loop <= watch->n_loops);
	if (event->state == LOOP_LOST)
		text_copy(loop->lost_reason, sizeof(loop->lost_reason), event->reason);
	loop->parent = event->parent;
	loop->main = event->main && event->state != LOOP_LOST;
	loop->confidence = event->confidence;
	loop->total = event->total;

	REQUIRE(!loop->main || watch->main_loop == 0 || watch->main_loop == event->loop);
	if (loop->main || watch->main_loop == event->loop)
		watch->main_loop = loop->main ? event->loop : 0;
}

static bool was_predicted(const struct rig *rig, const struct event_iteration *iteration)
{
	FOREACH(event, rig->predictions, MIN(rig->n_predictions, PREDICTIONS_KEPT))
		if (event->prediction.loop == iteration->loop &&
		    iteration->index - event->prediction.index < event->prediction.valid_for &&
		    event->time_ns <= (iteration->start_ns + iteration->end_ns) / 2)
			return true;
	return false;
}

static void on_iteration(struct rig *rig, const struct event_iteration *event, uint64_t now_ns)
{
	struct watched_loop *loop = &rig->watch->loops[event->loop % WATCH_LOOPS_MAX];

	REQUIRE(loop->found.loop == event->loop && event->index == loop->next_index);
	REQUIRE(event->count > 0 && event->start_ns < event->end_ns && event->end_ns <= now_ns);
	loop->next_index += event->count;
	loop->iterations += event->count;
	loop->exact_iterations += event->exact * event->count;
	loop->predicted += was_predicted(rig, event) * event->count;
	if (event->done) {
		loop->iterations_with_done += loop->done ? event->count : 0;
		loop->first_done = loop->first_done ?: event->done;
		loop->done = event->done;
	}
	loop->first_reported_ns = loop->first_reported_ns ?: now_ns;

	for (uint64_t i = 1; i <= event->count && loop->main && !rig->watch->no_truth; i++) {
		uint64_t time_ns =
			event->start_ns + i * (event->end_ns - event->start_ns) / event->count;

		if (time_ns > rig->last_ns)
			truth_add_boundary(&rig->watch->truth, time_ns);
		rig->last_ns = MAX(rig->last_ns, time_ns);
	}
}

static void on_event(void *context, struct event *event)
{
	struct rig *rig = context;

	if (getenv("PHASED_TEST_EVENTS")) {
		CLEANUP(buffer_done) struct buffer line = { 0 };

		event_write(event, &line);
		fwrite(line.data, 1, line.size, stdout);
	}

	REQUIRE(event->seq == rig->seq++ && (event->type == EVENT_START) == (event->seq == 0));
	rig->watch->n_events[event->type]++;
	if (event->type == EVENT_LOOP)
		on_loop(rig->watch, &event->loop);
	else if (event->type == EVENT_ITERATION)
		on_iteration(rig, &event->iteration, event->time_ns);
	else if (event->type == EVENT_PREDICTION)
		rig->predictions[rig->n_predictions++ % PREDICTIONS_KEPT] = *event;
	else if (event->type == EVENT_SUMMARY)
		rig->watch->summary = event->status;
	else if (event->type == EVENT_END)
		rig->watch->overhead = event->end.overhead;
}

static uint64_t waking_marker;

static void on_marker_wake(struct control *control, uint64_t id, bool wake)
{
	waking_marker = wake ? id : 0;
}

static void on_sample(void *context, const struct sample *sample, const struct stack *stack)
{
	engine_sample(((struct rig *)context)->engine, SIM_PID, sample, stack);
}

static void on_record(void *context, const struct record *record)
{
	struct rig *rig = context;

	engine_record(rig->engine, record);
	if (record->type == RECORD_MARK && record->mark.marker == waking_marker)
		engine_tick(rig->engine, record->time_ns, &rig->costs);
}

static size_t heap_in_use(void)
{
	return mallinfo2().uordblks + mallinfo2().hblkhd;
}

static uint64_t on_tick(void *context, uint64_t now_ns)
{
	struct rig *rig = context;

	if (!rig->watch->heap_half_way && now_ns > SIM_START_NS + rig->watch->config.limit_ns / 2)
		rig->watch->heap_half_way = heap_in_use();
	return engine_tick(rig->engine, now_ns, &rig->costs);
}

static void on_step(void *context, const struct sim_call *call, uint64_t time_ns)
{
	struct watch *watch = ((struct rig *)context)->watch;

	if (!watch->no_truth)
		truth_add_step(&watch->truth, time_ns);
}

void watch_run(struct watch *watch, const struct sim_call *program)
{
	CLEANUP(sim_freep) struct sim *sim = NULL;
	struct rig rig = {
		.watch = watch,
		.costs = { .sample_ns = 20000,
		           .stack_sample_ns = 24000,
		           .hit_ns = watch->hit_ns ?: 12000 },
	};
	struct engine_config config = {
		.options = &watch->options,
		.job_id = "simulated",
		.pid = SIM_PID,
		.time_ns = SIM_START_NS,
		.sink = { on_event, &rig },
	};

	watch->options.budget = watch->options.budget ?: JOB_BUDGET_DEFAULT;
	watch->config.rate_hz = watch->config.rate_hz ?: 1000;
	sim = sim_new(program, &watch->config);
	config.control = sim_control(sim);
	config.control->marker_wake = on_marker_wake;
	waking_marker = 0;
	REQUIRE(engine_new(&config, &rig.engine) == 0);
	REQUIRE(engine_process(rig.engine, SIM_START_NS, SIM_PID,
	                       &(struct event_process){ .state = PROCESS_EXEC, .rank = -1 },
	                       sim_image(sim)) == 0);

	sim_run(sim, &(struct sim_observer){ &rig, on_sample, on_record, on_tick, on_step, NULL });

	watch->totals = *sim_totals(sim);
	watch->heap_at_end = heap_in_use();
	engine_finish(rig.engine, watch->totals.now_ns, "exit");
	engine_free(rig.engine);
	REQUIRE(watch->n_events[EVENT_SUMMARY] == 1 && watch->n_events[EVENT_END] == 1);
}

void watch_done(struct watch *watch)
{
	truth_done(&watch->truth);
}

const struct watched_loop *watch_main_loop(const struct watch *watch)
{
	ck_assert_uint_ne(watch->summary.main_loop, 0);
	return &watch->loops[watch->summary.main_loop % WATCH_LOOPS_MAX];
}
