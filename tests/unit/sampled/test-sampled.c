/* SPDX-License-Identifier: MIT */
#include "analysis/loop/sampled/sampled.h"
#include "sim/programs.h"
#include "sim/truth.h"
#include "test.h"

#define LEARNING_RATE_HZ 2000
#define CALM_RATE_HZ 10

/* Drives the detector as the engine does. */
struct watch {
	struct sim *sim;
	struct sampled *sampled;
	struct truth truth;
	double following_rate_hz; /* 0 for the rate that it wants */
	uint64_t search_interval_ns;
	uint64_t search_ns;
	uint64_t found_ns;
	uint64_t generations;
	uint64_t delay_max_ns;
};

static void watch_done(struct watch *watch)
{
	sim_free(watch->sim);
	sampled_free(watch->sampled);
	truth_done(&watch->truth);
}

static void on_sample(void *context, const struct sample *sample, const struct stack *stack)
{
	struct watch *watch = context;
	uint64_t boundary_ns;

	sampled_add(watch->sampled, sample);
	while (sampled_next_boundary(watch->sampled, &boundary_ns)) {
		truth_add_boundary(&watch->truth, boundary_ns);
		if (boundary_ns > watch->found_ns)
			watch->delay_max_ns =
				MAX(watch->delay_max_ns, sample->time_ns - boundary_ns);
	}
}

static void on_record(void *context, const struct record *record)
{
	if (record->type == RECORD_GAP)
		sampled_gap(((struct watch *)context)->sampled);
}

static void on_step(void *context, const struct sim_call *call, uint64_t time_ns)
{
	truth_add_step(&((struct watch *)context)->truth, time_ns);
}

static uint64_t on_tick(void *context, uint64_t now_ns)
{
	struct watch *watch = context;
	struct control *control = sim_control(watch->sim);
	const struct recurrence *loop;

	if (!sampled_loop(watch->sampled) && now_ns >= watch->search_ns) {
		sampled_search(watch->sampled);
		watch->search_interval_ns = MAX(watch->search_interval_ns * 5 / 4, NS_PER_S / 2);
		watch->search_ns = now_ns + watch->search_interval_ns;
	}

	loop = sampled_loop(watch->sampled);
	if (loop && loop->generation != watch->generations) {
		watch->generations = loop->generation;
		watch->found_ns = now_ns;
		watch->search_interval_ns = 0;
	}
	if (loop)
		control->set_rate(
			control,
			watch->following_rate_hz ?: MAX(loop->wanted_rate_hz, CALM_RATE_HZ), false);
	return now_ns + 100 * NS_PER_MS;
}

static void watch_run(struct watch *watch, const struct sim_call *program, struct sim_config config)
{
	config.rate_hz = config.rate_hz ?: LEARNING_RATE_HZ;
	config.jitter = 0.05;
	watch->sim = sim_new(program, &config);
	watch->sampled = sampled_new();
	sim_run(watch->sim, &(struct sim_observer){ .context = watch,
	                                            .sample = on_sample,
	                                            .record = on_record,
	                                            .tick = on_tick,
	                                            .step = on_step });
}

static const struct {
	const struct sim_call *program;
	struct sim_config config;
} steady[] = {
	{ &sim_solver, { .limit_ns = 20 * NS_PER_S } },
	{ &sim_solver, { .limit_ns = 20 * NS_PER_S, .no_addresses = true } },
	{ &sim_solver, { .limit_ns = 5 * NS_PER_S, .time_scale = 0.25 } },
	{ &sim_solver,
	  { .limit_ns = 20 * NS_PER_S,
	    .pause_every_ns = NS_PER_S / 5,
	    .pause_ns = 4 * NS_PER_MS } },
	{ &sim_solver,
	  { .limit_ns = 20 * NS_PER_S, .pause_every_ns = 5 * NS_PER_S, .pause_ns = NS_PER_S } },
	{ &sim_solver,
	  { .limit_ns = 20 * NS_PER_S, .loss_every_ns = NS_PER_S, .loss_ns = 10 * NS_PER_MS } },
	{ &sim_solver, { .limit_ns = 3600 * NS_PER_S, .time_scale = 3000, .rate_hz = 20 } },
	{ &sim_uneven, { .limit_ns = 20 * NS_PER_S } },
	{ &sim_drifting, { .limit_ns = 60 * NS_PER_S } },
	{ &sim_dynamics, { .limit_ns = 20 * NS_PER_S } },
	{ &sim_nested, { .limit_ns = 20 * NS_PER_S } },
	{ &sim_inlined, { .limit_ns = 20 * NS_PER_S } },
};

START_TEST(each_step_gets_one_boundary_at_one_place)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, steady[_i].program, steady[_i].config);
	ck_assert_uint_eq(watch.generations, 1);
	ck_assert_double_ge(truth_found(&watch.truth), 0.98);
	ck_assert_double_ge(truth_in_step(&watch.truth), 0.85);
	ck_assert_double_ge(sampled_loop(watch.sampled)->confidence, 0.9);
}
END_TEST

START_TEST(the_boundary_keeps_its_place_through_a_long_run)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, &sim_dynamics, (struct sim_config){ .limit_ns = 400 * NS_PER_S });
	ck_assert_double_ge(truth_found(&watch.truth), 0.99);
	ck_assert_double_ge(truth_in_step(&watch.truth), 0.85);
}
END_TEST

START_TEST(boundaries_are_final_within_half_a_step)
{
	CLEANUP(watch_done) struct watch watch = { .following_rate_hz = 1000 };

	watch_run(&watch, &sim_solver, (struct sim_config){ .limit_ns = 10 * NS_PER_S });
	ck_assert_uint_le(watch.found_ns - SIM_START_NS, 2 * NS_PER_S);
	ck_assert_uint_le(watch.delay_max_ns, 20 * NS_PER_MS);
	ck_assert_double_eq_tol(sampled_loop(watch.sampled)->period_ns, 40e6, 1e6);
}
END_TEST

START_TEST(five_samples_a_step_keep_the_count)
{
	CLEANUP(watch_done) struct watch watch = { .following_rate_hz = 125 };

	watch_run(&watch, &sim_solver, (struct sim_config){ .limit_ns = 30 * NS_PER_S });
	ck_assert_uint_eq(watch.generations, 1);
	ck_assert_double_ge(truth_found(&watch.truth), 0.98);
}
END_TEST

START_TEST(one_sample_a_step_loses_the_loop)
{
	CLEANUP(watch_done) struct watch watch = { .following_rate_hz = 25 };

	watch_run(&watch, &sim_solver, (struct sim_config){ .limit_ns = 30 * NS_PER_S });
	ck_assert_uint_eq(watch.generations, 1);
	ck_assert_ptr_null(sampled_loop(watch.sampled));
	ck_assert_uint_le(watch.truth.boundaries.last_ns, watch.found_ns + NS_PER_S / 10);
}
END_TEST

START_TEST(loops_are_followed_in_turn)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, &sim_in_turn, (struct sim_config){ 0 });
	ck_assert_uint_eq(watch.generations, 2);
	ck_assert_double_eq_tol(sampled_loop(watch.sampled)->period_ns, 70e6, 3e6);
	ck_assert_double_eq_tol(watch.truth.boundaries.count, 300, 4);
}
END_TEST

/* Each of its parts is a loop that runs for long enough to be found first. */
static const struct sim_call two_solvers = {
	.name = "step",
	.repeat = 30,
	.step = true,
	.calls = SIM_CALLS({ .name = "pressure",
	                     .repeat = 100,
	                     .calls = SIM_CALLS({ .name = "multiply", .work_ns = 30 * NS_PER_MS },
	                                        { .name = "reduce", .work_ns = 20 * NS_PER_MS }) },
	                   { .name = "transport",
	                     .repeat = 50,
	                     .calls = SIM_CALLS({ .name = "flux", .work_ns = 60 * NS_PER_MS },
	                                        { .name = "limit", .work_ns = 40 * NS_PER_MS }) }),
};

START_TEST(inner_loops_give_way_to_the_step_that_holds_them)
{
	CLEANUP(watch_done) struct watch watch = { .following_rate_hz = 400 };

	watch_run(&watch, &two_solvers, (struct sim_config){ .rate_hz = 400 });
	ck_assert_double_eq_tol(sampled_loop(watch.sampled)->period_ns, 10e9, 0.5e9);
}
END_TEST

static const struct sim_call ends_within_a_kernel = {
	.name = "main",
	.calls = SIM_CALLS({ .name = "step",
	                     .repeat = 200,
	                     .step = true,
	                     .calls = SIM_CALLS({ .name = "multiply", .work_ns = 30 * NS_PER_MS },
	                                        { .name = "reduce", .work_ns = 20 * NS_PER_MS }) },
	                   { .name = "multiply", .work_ns = 5 * NS_PER_S }),
};

START_TEST(a_loop_that_has_ended_is_not_found_again)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, &ends_within_a_kernel, (struct sim_config){ 0 });
	ck_assert_uint_eq(watch.generations, 1);
	ck_assert_ptr_null(sampled_loop(watch.sampled));
	ck_assert_double_eq_tol(watch.truth.boundaries.count, 200, 3);
}
END_TEST

START_TEST(work_in_no_order_is_no_loop)
{
	CLEANUP(watch_done) struct watch watch = { 0 };

	watch_run(&watch, &sim_no_loop,
	          (struct sim_config){
			  .seed = _i, .limit_ns = 15 * NS_PER_S, .no_addresses = _i % 2 });
	ck_assert_uint_eq(watch.generations, 0);
	ck_assert_ptr_nonnull(strstr(sampled_reason(watch.sampled), "steady"));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_step_gets_one_boundary_at_one_place, 0, ELEMENTSOF(steady));
	tcase_add_test(tests, the_boundary_keeps_its_place_through_a_long_run);
	tcase_add_test(tests, boundaries_are_final_within_half_a_step);
	tcase_add_test(tests, five_samples_a_step_keep_the_count);
	tcase_add_test(tests, one_sample_a_step_loses_the_loop);
	tcase_add_test(tests, loops_are_followed_in_turn);
	tcase_add_test(tests, inner_loops_give_way_to_the_step_that_holds_them);
	tcase_add_test(tests, a_loop_that_has_ended_is_not_found_again);
	tcase_add_loop_test(tests, work_in_no_order_is_no_loop, 0, 4);
}
