/* SPDX-License-Identifier: MIT */
#include "analysis/health/slowdown.h"
#include "analysis/health/stall.h"
#include "test.h"
#include "util/clock.h"
#include "util/rng.h"

#define MS NS_PER_MS
#define SAMPLE_NS (20 * MS)
#define LEADER 7

static const struct function solve = { .code = 1, .name = "solve" };
static const struct function other = { .code = 2, .name = "other" };
static const struct function barrier = { .code = 3, .name = "barrier", .role = FUNCTION_SPIN };

struct doing {
	const struct function *function; /* NULL while off the core */
	bool sweeps;
	bool queued;
};

struct job {
	struct stall *stall;
	struct slowdown *slowdown;
	struct step step;
	bool no_addresses;
	uint64_t now_ns;
	uint64_t runqueue_ns;
	struct event events[8];
	size_t n_events;
};

static void on_event(void *context, struct event *event)
{
	struct job *job = context;

	ck_assert_uint_lt(job->n_events, ELEMENTSOF(job->events));
	job->events[job->n_events++] = *event;
}

static void job_done(struct job *job)
{
	stall_free(job->stall);
	slowdown_free(job->slowdown);
}

static void job_spend(struct job *job, struct doing activity, uint64_t span_ns)
{
	for (uint64_t end_ns = job->now_ns + span_ns; job->now_ns < end_ns;) {
		uint64_t slice_ns = MIN(SAMPLE_NS, end_ns - job->now_ns);
		struct record usage = { RECORD_USAGE, .tid = LEADER, .usage.has_thread = true };
		struct sample sample = {
			.function = activity.function,
			.weight_ns = slice_ns,
			.spinning = activity.function == &barrier,
			.n_accesses = 1,
			.accesses = { { .address = activity.sweeps ? job->now_ns : 0 } },
		};

		job->now_ns += slice_ns;
		usage.usage.runqueue_ns = job->runqueue_ns += activity.queued ? slice_ns : 1;
		stall_record(job->stall, &usage);
		if (activity.function)
			stall_sample(job->stall, &sample);
		stall_tick(job->stall, job->now_ns);
	}
}

static void job_steps(struct job *job, size_t count, uint64_t step_ns)
{
	for (size_t i = 0; i < count; i++) {
		struct sample sample = { .function = &solve };
		struct step step = job->step;

		job_spend(job, (struct doing){ &solve, .sweeps = !job->no_addresses }, step_ns);
		step.end_ns = job->now_ns;
		step.samples = &sample;
		step.n_samples = 1;
		stall_step(job->stall, &step);
		slowdown_step(job->slowdown, &step);
		job->step.index++;
		job->step.start_ns = job->now_ns;
	}
}

static void job_start(struct job *job, size_t count, uint64_t step_ns)
{
	struct event_sink sink = { on_event, job };

	job->stall = stall_new(&sink);
	job->slowdown = slowdown_new(&sink);
	job->step = (struct step){ .loop = 1, .count = 1, .leader = LEADER };
	job_steps(job, count, step_ns);
}

static const struct {
	struct doing activity;
	enum stall_cause cause;
} hangs[] = {
	{ { 0 }, STALL_BLOCKED },
	{ { .queued = true }, STALL_STARVED },
	{ { .function = &other }, STALL_SPINNING },
	{ { .function = &solve }, STALL_SPINNING },
	{ { &barrier, .sweeps = true }, STALL_SPINNING },
	{ { &solve, .sweeps = true }, STALL_RUNNING },
};

START_TEST(a_hang_is_told_once_within_3_s_with_its_cause)
{
	CLEANUP(job_done) struct job job = { 0 };
	const struct function *function = hangs[_i].activity.function;
	const struct event_stall *stall = &job.events[0].stall;

	job_start(&job, 20, 100 * MS);
	job_spend(&job, hangs[_i].activity, 10 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 1);
	ck_assert_int_eq(stall->state, ALERT_BEGAN);
	ck_assert_int_eq(stall->cause, hangs[_i].cause);
	ck_assert_pstr_eq(stall->label, function ? function->name : NULL);
	ck_assert_uint_eq(stall->index, 20);
	ck_assert_uint_eq(stall->usual_ns, 100 * MS);
	ck_assert_uint_le(stall->duration_ns, 3 * NS_PER_S);

	job_steps(&job, 20, 100 * MS);
	ck_assert_uint_eq(job.n_events, 2);
	ck_assert_int_eq(job.events[1].stall.state, ALERT_ENDED);
	ck_assert_uint_eq(job.events[1].stall.duration_ns, 10100 * MS);
}
END_TEST

START_TEST(a_stall_that_proves_to_be_a_freeze_is_called_that_until_the_thaw)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 20, 100 * MS);
	job_spend(&job, (struct doing){ 0 }, 3 * NS_PER_S);
	stall_record(job.stall,
	             &(struct record){ RECORD_HOLD, job.now_ns, .hold.activity = ACTIVITY_FROZEN });
	job_spend(&job, (struct doing){ 0 }, 60 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 3);
	ck_assert_int_eq(job.events[2].stall.state, ALERT_BEGAN);
	ck_assert_int_eq(job.events[2].stall.cause, STALL_FROZEN);

	stall_record(job.stall, &(struct record){ RECORD_HOLD, .time_ns = job.now_ns });
	job_steps(&job, 40, 100 * MS);
	ck_assert_uint_eq(job.n_events, 4);
	ck_assert_int_eq(job.events[3].stall.state, ALERT_ENDED);
}
END_TEST

START_TEST(long_steps_stall_within_five_of_them)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 5, 10 * NS_PER_S);
	job_spend(&job, (struct doing){ 0 }, 40 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 0);
	job_spend(&job, (struct doing){ 0 }, 10 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 1);
}
END_TEST

START_TEST(other_work_is_no_stall_until_it_stops)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 20, 100 * MS);
	job_spend(&job, (struct doing){ &other, .sweeps = true }, 21 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 0);
	job_spend(&job, (struct doing){ 0 }, 3 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 1);
}
END_TEST

START_TEST(the_unseen_steps_of_a_lost_loop_are_no_stall)
{
	CLEANUP(job_done) struct job job = { .no_addresses = !_i };

	job_start(&job, 20, 100 * MS);
	stall_loop_lost(job.stall);
	job_spend(&job, (struct doing){ &solve, .sweeps = _i }, 20 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 0);
}
END_TEST

START_TEST(spinning_in_the_code_of_a_lost_loop_is_a_stall)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 20, 100 * MS);
	stall_loop_lost(job.stall);
	job_spend(&job, (struct doing){ .function = &solve }, 3 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 1);
	ck_assert_int_eq(job.events[0].stall.cause, STALL_SPINNING);
}
END_TEST

START_TEST(a_checkpoint_becomes_routine)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 0, 0);
	for (int i = 0; i < 6; i++) {
		job_steps(&job, 200, 50 * MS);
		job_steps(&job, 1, 4 * NS_PER_S);
	}
	ck_assert_uint_eq(job.n_events, 2);

	job_steps(&job, 100, 50 * MS);
	job_spend(&job, (struct doing){ 0 }, 3 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 3);
}
END_TEST

START_TEST(a_stall_ends_when_the_process_takes_up_other_work)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 20, 100 * MS);
	job_spend(&job, (struct doing){ 0 }, 4 * NS_PER_S);
	job_spend(&job, (struct doing){ &other, .sweeps = true }, 60 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 2);
	ck_assert_int_eq(job.events[1].stall.state, ALERT_ENDED);
	ck_assert_uint_lt(job.events[1].stall.duration_ns, 9 * NS_PER_S);
}
END_TEST

START_TEST(a_stall_is_told_anew_when_waiting_turns_into_spinning)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 20, 100 * MS);
	job_spend(&job, (struct doing){ 0 }, 4 * NS_PER_S);
	job_spend(&job, (struct doing){ .function = &other }, 60 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 3);
	ck_assert_int_eq(job.events[2].stall.state, ALERT_BEGAN);
	ck_assert_int_eq(job.events[2].stall.cause, STALL_SPINNING);
}
END_TEST

START_TEST(a_stall_names_its_thread_and_the_longest_earlier_pause)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 20, 100 * MS);
	job_steps(&job, 1, 30 * NS_PER_S);
	job_steps(&job, 200, 100 * MS);
	job_spend(&job, (struct doing){ 0 }, 3 * NS_PER_S);
	ck_assert_uint_eq(job.n_events, 3);
	ck_assert_uint_eq(job.events[0].stall.longest_pause_ns, 100 * MS);
	ck_assert_uint_eq(job.events[2].stall.longest_pause_ns, 30 * NS_PER_S);
	ck_assert_uint_eq(job.events[2].stall.tid, LEADER);
}
END_TEST

START_TEST(a_lasting_slowdown_begins_and_ends)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 100, 100 * MS);
	job_steps(&job, 25, 150 * MS);
	ck_assert_uint_eq(job.n_events, 1);
	ck_assert_int_eq(job.events[0].type, EVENT_SLOWDOWN);
	ck_assert_uint_eq(job.events[0].slowdown.duration_ns, 150 * MS);
	ck_assert_uint_eq(job.events[0].slowdown.usual_ns, 100 * MS);

	job_steps(&job, 500, 150 * MS);
	job_steps(&job, 40, 100 * MS);
	ck_assert_uint_eq(job.n_events, 2);
	ck_assert_int_eq(job.events[1].slowdown.state, ALERT_ENDED);
}
END_TEST

START_TEST(a_slow_creep_is_a_slowdown)
{
	CLEANUP(job_done) struct job job = { 0 };

	job_start(&job, 0, 0);
	for (uint64_t i = 0; i < 50; i++)
		job_steps(&job, 100, (100 + i) * MS);
	ck_assert_uint_eq(job.n_events, 1);
}
END_TEST

START_TEST(uneven_steps_and_rebuilds_raise_nothing)
{
	CLEANUP(job_done) struct job job = { 0 };
	struct rng rng = { 1 };

	job_start(&job, 0, 0);
	for (int i = 1; i < 2000; i++)
		job_steps(&job, 1, (i % 10 ? 100 + rng_below(&rng, 100) : 900) * MS);
	ck_assert_uint_eq(job.n_events, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_stall_that_proves_to_be_a_freeze_is_called_that_until_the_thaw);
	tcase_add_loop_test(tests, a_hang_is_told_once_within_3_s_with_its_cause, 0,
	                    ELEMENTSOF(hangs));
	tcase_add_test(tests, long_steps_stall_within_five_of_them);
	tcase_add_test(tests, other_work_is_no_stall_until_it_stops);
	tcase_add_loop_test(tests, the_unseen_steps_of_a_lost_loop_are_no_stall, 0, 2);
	tcase_add_test(tests, spinning_in_the_code_of_a_lost_loop_is_a_stall);
	tcase_add_test(tests, a_checkpoint_becomes_routine);
	tcase_add_test(tests, a_stall_ends_when_the_process_takes_up_other_work);
	tcase_add_test(tests, a_stall_is_told_anew_when_waiting_turns_into_spinning);
	tcase_add_test(tests, a_stall_names_its_thread_and_the_longest_earlier_pause);
	tcase_add_test(tests, a_lasting_slowdown_begins_and_ends);
	tcase_add_test(tests, a_slow_creep_is_a_slowdown);
	tcase_add_test(tests, uneven_steps_and_rebuilds_raise_nothing);
}
