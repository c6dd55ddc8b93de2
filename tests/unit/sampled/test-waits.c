/* SPDX-License-Identifier: MIT */
#include "analysis/loop/sampled/waits.h"
#include "sim/programs.h"
#include "sim/truth.h"
#include "test.h"

#define MS NS_PER_MS

struct watch {
	struct waits *waits;
	struct truth truth;
};

static void watch_done(struct watch *watch)
{
	waits_free(watch->waits);
	truth_done(&watch->truth);
}

static void on_record(void *context, const struct record *record)
{
	struct watch *watch = context;
	uint64_t boundary_ns;

	if (record->type == RECORD_WAIT)
		waits_add(watch->waits, record);
	while (waits_next_boundary(watch->waits, &boundary_ns))
		truth_add_boundary(&watch->truth, boundary_ns);
}

static void on_step(void *context, const struct sim_call *call, uint64_t time_ns)
{
	truth_add_step(&((struct watch *)context)->truth, time_ns);
}

static uint64_t on_tick(void *context, uint64_t now_ns)
{
	waits_search(((struct watch *)context)->waits);
	return now_ns + NS_PER_S;
}

static void watch_run(struct watch *watch, const struct sim_call *program, uint64_t seed)
{
	struct sim_config config = {
		.seed = seed,
		.jitter = 0.05,
		.limit_ns = 30 * NS_PER_S,
		.pause_every_ns = 20 * MS,
		.pause_ns = MS,
	};
	CLEANUP(sim_freep) struct sim *sim = sim_new(program, &config);

	watch->waits = waits_new();
	sim_run(sim, &(struct sim_observer){ watch, .record = on_record, .tick = on_tick,
	                                     .step = on_step });
}

/* clang-format off */
#define WAIT(work_ms, sleep_ms, ...) \
	{ .name = "wait", .work_ns = (work_ms) * MS, .sleep_ns = (sleep_ms) * MS, __VA_ARGS__ }
#define STEPS(...) \
	&(const struct sim_call){ .name = "step", .repeat = 1000, .step = true, __VA_ARGS__ }

static const struct sim_call *const steady[] = {
	&sim_sleeper,
	STEPS(.work_ns = MS, .sleep_ns = 100 * MS),
	STEPS(.work_ns = MS, .sleep_ns = 100 * MS, .spread = 0.33),
	STEPS(.calls = SIM_CALLS(WAIT(1, 40), WAIT(1, 60))),
	STEPS(.calls = SIM_CALLS(WAIT(1, 40), WAIT(1, 40), WAIT(1, 15))),
	STEPS(.calls = SIM_CALLS(WAIT(1, 40), WAIT(15, 40))),
	STEPS(.calls = SIM_CALLS(WAIT(1, 90), WAIT(1, 3, .chance = 0.5))),
	STEPS(.calls = SIM_CALLS(WAIT(1, 90), WAIT(1, 2, .every = 25))),
};

static const struct sim_call server = {
	.name = "serve", .repeat = 100000, .pick = true, .spread = 0.9, .calls = SIM_CALLS(
		WAIT(1, 3, .spread = 0.9), WAIT(1, 30, .spread = 0.9), WAIT(2, 150, .spread = 0.9)),
};

static const struct sim_call steps_then_server = {
	.name = "main", .calls = SIM_CALLS(
		WAIT(1, 100, .repeat = 50),
		{ .name = "", .repeat = 100000, .calls = SIM_CALLS(
			WAIT(1, 10, .spread = 0.99), WAIT(1, 400, .chance = 0.3, .spread = 0.99)) }),
};

static const struct sim_call *const busy = STEPS(.work_ns = 90 * MS, .sleep_ns = 10 * MS);
/* clang-format on */

START_TEST(one_wait_marks_each_step)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, steady[_i], 1);
	ck_assert_uint_eq(waits_loop(watch.waits)->generation, 1);
	ck_assert_double_eq_tol(waits_loop(watch.waits)->period_ns, 100e6, 15e6);
	ck_assert_double_ge(truth_found(&watch.truth), 0.98);
	ck_assert_double_eq_tol(watch.truth.boundaries.count, watch.truth.steps.count, 3);
}
END_TEST

START_TEST(random_waits_are_no_loop)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, &server, _i);
	ck_assert_uint_eq(watch.truth.boundaries.count, 0);
	ck_assert_str_eq(waits_reason(watch.waits), "it mostly waits, in no steady pattern");
}
END_TEST

START_TEST(a_loop_ends_with_its_pattern)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, &steps_then_server, 1);
	ck_assert_ptr_null(waits_loop(watch.waits));
	ck_assert_double_eq_tol(watch.truth.boundaries.count, 50, 10);
}
END_TEST

START_TEST(a_busy_thread_is_left_to_the_samples)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, busy, 1);
	ck_assert_ptr_null(waits_loop(watch.waits));
	ck_assert_ptr_null(waits_reason(watch.waits));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, one_wait_marks_each_step, 0, ELEMENTSOF(steady));
	tcase_add_loop_test(tests, random_waits_are_no_loop, 0, 10);
	tcase_add_test(tests, a_loop_ends_with_its_pattern);
	tcase_add_test(tests, a_busy_thread_is_left_to_the_samples);
}
