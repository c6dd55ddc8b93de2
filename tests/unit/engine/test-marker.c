/* SPDX-License-Identifier: MIT */

/* Which loop the engine reports, and how well, where it may set breakpoints. _i is the seed. */

#include "sim/programs.h"
#include "test.h"
#include "watch.h"
#include <limits.h>

#define US NS_PER_US
#define MS NS_PER_MS
#define S NS_PER_S
#define FOREVER UINT_MAX
#define SEEDS 3

#define WATCH(seconds, ...)                                                                    \
	CLEANUP(watch_done)                                                                    \
	struct watch watch = {                                                                 \
		.config = { .seed = _i, .jitter = 0.05, .limit_ns = (seconds)*S, __VA_ARGS__ } \
	}

/* clang-format off */
static const struct sim_call one_kernel = { .name = "main", .calls = SIM_CALLS(
	{ .name = "update", .repeat = FOREVER, .step = true, .work_ns = 30 * MS,
	  .arrays = { { .size = 256 * MIB, .random = true } } }) };

static const struct sim_call fast = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "sweep", .work_ns = 70 * US }, { .name = "accept", .work_ns = 50 * US }) }) };

static const struct sim_call fast_then_stuck[] = { { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "sweep", .work_ns = 120 * US },
		{ .name = "spin", .after = 40000, .work_ns = 100 * S }) }) },
	{ .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .counted = true, .calls = SIM_CALLS(
		{ .name = "sweep", .work_ns = 120 * US },
		{ .name = "spin", .after = 40000, .work_ns = 100 * S }) }) } };

static const struct sim_call tiles = { .name = "main", .calls = SIM_CALLS(
	{ .name = "step", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "tile", .repeat = 400, .work_ns = 200 * US,
		  .arrays = { { .size = MIB, .stride = MIB, .places = 400 } } }) }) };

static const struct sim_call k_points = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .spread = 0.2, .calls = SIM_CALLS(
		{ .name = "bands", .calls = SIM_CALLS(
			{ .name = "k_point", .repeat = 18, .calls = SIM_CALLS(
				{ .name = "apply", .work_ns = 30 * MS },
				{ .name = "rotate", .work_ns = 13 * MS }) }) },
		{ .name = "density", .work_ns = 230 * MS }) }) };

static const struct sim_call transforms = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .spread = 0.2, .calls = SIM_CALLS(
		{ .name = "bands", .calls = SIM_CALLS(
			{ .name = "band", .repeat = 200, .calls = SIM_CALLS(
				{ .name = "transform", .work_ns = 800 * US },
				{ .name = "multiply", .work_ns = 300 * US }) }) },
		{ .name = "density", .calls = SIM_CALLS(
			{ .name = "transform", .repeat = 60, .work_ns = 800 * US },
			{ .name = "mix", .work_ns = 32 * MS }) }) }) };

static const struct sim_call tight_kernels[] = {
	{ .name = "main", .calls = SIM_CALLS(
		{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
			{ .name = "sweep", .work_ns = 20 * MS, .tight = true },
			{ .name = "accept", .work_ns = 10 * MS, .tight = true }) }) },
	{ .name = "main", .calls = SIM_CALLS(
		{ .name = "update", .repeat = FOREVER, .step = true, .work_ns = 30 * MS,
		  .tight = true }) },
	{ .name = "main", .calls = SIM_CALLS(
		{ .name = "", .repeat = FOREVER, .step = true, .work_ns = 30 * MS, .tight = true }) },
};

static const struct sim_call two_solves = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "solve", .calls = SIM_CALLS(
			{ .name = "assemble", .work_ns = 2 * MS },
			{ .name = "iterate", .work_ns = 14 * MS, .spread = 0.1 }) },
		{ .name = "solve", .calls = SIM_CALLS(
			{ .name = "assemble", .work_ns = 2 * MS },
			{ .name = "iterate", .work_ns = 32 * MS, .spread = 0.1 }) }) }) };

static const struct sim_call epochs = { .name = "main", .calls = SIM_CALLS(
	{ .name = "epoch", .repeat = FOREVER, .epoch = true, .calls = SIM_CALLS(
		{ .name = "batch", .repeat = 25, .step = true, .calls = SIM_CALLS(
			{ .name = "forward", .work_ns = 8 * MS },
			{ .name = "backward", .work_ns = 12 * MS }) },
		{ .name = "shuffle", .work_ns = 30 * MS }) }) };

static const struct sim_call few_repeats = { .name = "main", .calls = SIM_CALLS(
	{ .name = "trial", .repeat = 19, .counted = true, .calls = SIM_CALLS(
		{ .name = "advance", .repeat = 40, .step = true, .work_ns = 20 * MS }) }) };

static const struct sim_call train_and_validate = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = 10, .epoch = true, .calls = SIM_CALLS(
		{ .name = "train", .repeat = 40, .step = true, .work_ns = 30 * MS },
		{ .name = "validate", .repeat = 40, .step = true, .work_ns = 10 * MS }) }) };

static const struct sim_call full_batch = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .epoch = true, .step = true, .calls = SIM_CALLS(
		{ .name = "layer", .repeat = 12, .work_ns = 10 * MS },
		{ .name = "backward", .work_ns = 250 * MS }) }) };

static const struct sim_call tenfold = { .name = "main", .calls = SIM_CALLS(
	{ .name = "step", .repeat = FOREVER, .step = true, .spread = 0.82, .work_ns = 20 * MS }) };

static const struct sim_call counted_fast = { .name = "main", .calls = SIM_CALLS(
	{ .name = "sweep", .repeat = 1000000, .counted = true, .step = true, .spread = 0.5,
	  .work_ns = 200 * US }) };

static const struct sim_call miscounted[] = {
	{ .name = "main", .calls = SIM_CALLS(
		{ .name = "sweep", .repeat = 5000, .counted = true, .unreadable_from = 200,
		  .step = true, .work_ns = 20 * MS }) },
	{ .name = "main", .calls = SIM_CALLS(
		{ .name = "sweep", .repeat = 5000, .counted = true, .doubles_from = 200,
		  .step = true, .work_ns = 20 * MS }) },
};

static const struct sim_call counted_slow = { .name = "main", .calls = SIM_CALLS(
	{ .name = "sweep", .repeat = 5000, .counted = true, .step = true, .work_ns = 20 * MS }) };

static const struct sim_call script = { .name = "main", .calls = SIM_CALLS(
	{ .name = "line", .repeat = FOREVER, .calls = SIM_CALLS(
		{ .name = "parse", .work_ns = 20 * MS, .spread = 0.5 },
		{ .name = "advance", .every = 12, .repeat = FOREVER, .step = true,
		  .work_ns = 30 * MS }) }) };

static const struct sim_call turning_hot = { .name = "main", .calls = SIM_CALLS(
	{ .name = "solve", .repeat = FOREVER, .step = true, .work_ns = 2 * US, .calls = SIM_CALLS(
		{ .name = "relax", .until = 300, .work_ns = 30 * MS }) }) };

static const struct sim_call cache_misses = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "train", .work_ns = 20 * MS }, { .name = "update", .work_ns = 10 * MS },
		{ .name = "fetch", .chance = 0.05, .work_ns = 200 * MS, .spread = 0.9 }) }) };

static const struct sim_call hanging = { .name = "main", .calls = SIM_CALLS(
	{ .name = "solve", .repeat = FOREVER, .step = true, .work_ns = 30 * MS, .calls = SIM_CALLS(
		{ .name = "poll", .every = 200, .repeat = FOREVER, .work_ns = 200 * US,
		  .sleep_ns = 10 * MS }) }) };

static const struct sim_call refining = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "solve", .until = 400, .work_ns = 20 * MS },
		{ .name = "solve", .after = 400, .work_ns = 2 * S }) }) };

static const struct sim_call warming = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "solve", .until = 30, .work_ns = 300 * MS },
		{ .name = "solve", .after = 30, .work_ns = 10 * MS }) }) };

static const struct sim_call minutes = { .name = "main", .calls = SIM_CALLS(
	{ .name = "step", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "assemble", .work_ns = 25 * S }, { .name = "factor", .work_ns = 50 * S },
		{ .name = "solve", .work_ns = 15 * S }) }) };

static const struct sim_call stages_in_a_cycle = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "fluid", .calls = SIM_CALLS(
			{ .name = "relax", .repeat = 200, .work_ns = 30 * MS }) },
		{ .name = "solid", .calls = SIM_CALLS(
			{ .name = "contact", .repeat = 100, .work_ns = 50 * MS }) }) }) };

static const struct sim_call state_machine = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .in_turn = true, .calls = SIM_CALLS(
		{ .name = "precondition", .step = true, .work_ns = 4 * MS },
		{ .name = "multiply", .work_ns = 18 * MS },
		{ .name = "test", .work_ns = 8 * MS }) }) };

static const struct sim_call two_loaders = { .name = "main", .calls = SIM_CALLS(
	{ .name = "", .repeat = FOREVER, .step = true, .calls = SIM_CALLS(
		{ .name = "fetch", .every = 2, .sleep_ns = 150 * MS, .spread = 0.5 },
		{ .name = "learn", .work_ns = 4 * MS }) }) };
/* clang-format on */

static const struct watched_loop *assert_exact(const struct watch *watch, double period_ns)
{
	const struct watched_loop *loop = watch_main_loop(watch);

	ck_assert_int_eq(loop->found.method, LOOP_METHOD_MARKER);
	ck_assert_double_eq_tol((double)watch->summary.period_ns, period_ns, 0.2 * period_ns);
	ck_assert_uint_ge(loop->exact_iterations + 1, loop->iterations);
	return loop;
}

static void assert_locks(struct watch *watch, const struct sim_call *program, double period_ns)
{
	watch_run(watch, program);
	ck_assert_uint_le(assert_exact(watch, period_ns)->first_reported_ns,
	                  watch->truth.steps.times_ns[0] + S);
	ck_assert_double_ge(truth_found(&watch->truth), 0.98);
	ck_assert_double_ge(truth_in_step(&watch->truth), 0.9);
}

static const struct watched_loop *child_of(const struct watch *watch, uint64_t parent)
{
	FOREACH(loop, watch->loops, WATCH_LOOPS_MAX)
		if (loop->parent == parent)
			return loop;
	ck_abort_msg("no child loop was reported");
}

START_TEST(locks_on_a_solver)
{
	WATCH(15);
	assert_locks(&watch, &sim_solver, 40 * MS);
}
END_TEST

START_TEST(follows_steps_that_vary_twofold)
{
	WATCH(15);
	assert_locks(&watch, &sim_uneven, 40 * MS);
}
END_TEST

START_TEST(follows_through_pauses)
{
	WATCH(30, .pause_every_ns = 5 * S, .pause_ns = S);
	watch_run(&watch, &sim_solver);
	assert_exact(&watch, 40 * MS);
	ck_assert_double_ge(truth_found(&watch.truth), 0.98);
}
END_TEST

START_TEST(finds_a_step_that_samples_cannot_show)
{
	WATCH(15);
	assert_locks(&watch, &one_kernel, 30 * MS);
}
END_TEST

START_TEST(finds_a_loop_without_calls)
{
	WATCH(15);
	assert_locks(&watch, &sim_inlined, 30 * MS);
}
END_TEST

START_TEST(a_rebuild_cycle_is_no_loop)
{
	WATCH(15);
	assert_locks(&watch, &sim_dynamics, 20 * MS);
	ck_assert_uint_eq(watch.n_loops, 1);
}
END_TEST

START_TEST(a_step_may_take_several_rounds_of_a_state_machine)
{
	WATCH(15);
	watch_run(&watch, &state_machine);
	assert_exact(&watch, 30 * MS);
	ck_assert_uint_eq(watch.n_loops, 1);
	ck_assert_double_ge(truth_found(&watch.truth), 0.98);
}
END_TEST

START_TEST(steps_that_wait_for_their_data_are_alike_in_their_work)
{
	WATCH(30);
	watch_run(&watch, &two_loaders);
	ck_assert_int_eq(watch_main_loop(&watch)->found.method, LOOP_METHOD_MARKER);
	ck_assert_uint_ge(watch.summary.iterations, watch.totals.steps * 9 / 10);
	ck_assert_uint_le(watch.summary.iterations, watch.totals.steps);
}
END_TEST

START_TEST(follows_steps_that_vary_tenfold)
{
	WATCH(15);
	watch_run(&watch, &tenfold);
	ck_assert_double_ge(truth_found(&watch.truth), 0.98);
}
END_TEST

START_TEST(a_loop_of_few_rounds_only_repeats_the_job)
{
	WATCH(15);
	assert_locks(&watch, &few_repeats, 20 * MS);
}
END_TEST

START_TEST(an_epoch_without_batches_is_the_step)
{
	WATCH(30);
	watch_run(&watch, &full_batch);
	assert_exact(&watch, 370 * MS);
}
END_TEST

START_TEST(training_and_validation_take_turns)
{
	WATCH(20);
	watch_run(&watch, &train_and_validate);
	ck_assert_uint_eq(watch.n_loops, 3);
	for (size_t id = 2; id <= 3; id++) {
		ck_assert_uint_ge(watch.loops[id].iterations, 350);
		ck_assert_uint_le(watch.loops[id].iterations, 400);
		ck_assert_uint_ge(watch.loops[id].predicted, 200);
	}
	ck_assert_uint_eq(watch.summary.main_loop, 2);
	ck_assert_uint_eq(watch.n_events[EVENT_SLOWDOWN], 0);
}
END_TEST

START_TEST(the_lines_of_a_script_are_no_steps)
{
	WATCH(15);
	assert_locks(&watch, &script, 30 * MS);
	ck_assert_double_ge(watch_main_loop(&watch)->confidence, 0.9);
}
END_TEST

START_TEST(the_programs_count_gives_done_and_total)
{
	WATCH(10);
	watch_run(&watch, &counted_slow);
	ck_assert_uint_eq(watch_main_loop(&watch)->total, 5000);
	ck_assert_uint_eq(watch_main_loop(&watch)->done, watch.totals.steps - 1);
}
END_TEST

START_TEST(a_counter_that_stops_agreeing_is_dropped)
{
	FOREACH(program, miscounted, ELEMENTSOF(miscounted)) {
		WATCH(15);
		watch_run(&watch, program);

		const struct watched_loop *loop = watch_main_loop(&watch);

		ck_assert_uint_eq(loop->total, 0);
		ck_assert_uint_ge(loop->done, 190);
		ck_assert_uint_le(loop->done, 400);
		ck_assert_uint_eq(loop->done - loop->first_done, loop->iterations_with_done);
	}
}
END_TEST

START_TEST(a_fast_loop_is_counted_by_reading)
{
	WATCH(10);
	watch_run(&watch, &counted_fast);

	const struct watched_loop *loop = watch_main_loop(&watch);

	ck_assert_uint_ge(loop->done, watch.totals.steps * 95 / 100);
	ck_assert_uint_eq(loop->done - loop->first_done, loop->iterations_with_done);
}
END_TEST

START_TEST(an_epoch_is_the_parent)
{
	WATCH(15);
	assert_locks(&watch, &epochs, 20 * MS);
	ck_assert_uint_ne(watch_main_loop(&watch)->parent, 0);
}
END_TEST

START_TEST(levels_are_the_child)
{
	WATCH(15);
	assert_locks(&watch, &sim_nested, 100 * MS);
	ck_assert_double_eq_tol((double)child_of(&watch, watch.summary.main_loop)->found.period_ns,
	                        10 * MS, 2 * MS);
}
END_TEST

START_TEST(k_points_are_not_the_step)
{
	WATCH(24);
	watch_run(&watch, &k_points);
	assert_exact(&watch, S);
	ck_assert_double_ge(truth_found(&watch.truth), 0.9);
}
END_TEST

START_TEST(a_cycle_too_fast_for_its_samples_is_not_the_step)
{
	WATCH(12);
	watch_run(&watch, &transforms);
	assert_exact(&watch, 300 * MS);
	ck_assert_double_ge(truth_found(&watch.truth), 0.9);
}
END_TEST

START_TEST(a_short_and_a_long_solve_make_one_step)
{
	WATCH(10);
	assert_locks(&watch, &two_solves, 50 * MS);
}
END_TEST

START_TEST(no_marker_shares_a_cache_line_with_hot_code)
{
	FOREACH(program, tight_kernels, ELEMENTSOF(tight_kernels)) {
		WATCH(8);
		assert_locks(&watch, program, 30 * MS);
		ck_assert_uint_eq(watch.totals.slowed_ns, 0);
	}
}
END_TEST

START_TEST(a_doubted_loop_stands_while_no_slower_one_is_found)
{
	WATCH(60);
	watch_run(&watch, &cache_misses);
	assert_exact(&watch, 30 * MS);
	ck_assert_uint_ge(watch.summary.iterations, watch.totals.steps * 8 / 10);
}
END_TEST

START_TEST(polling_is_a_stall_and_no_new_loop)
{
	WATCH(120);
	watch_run(&watch, &hanging);
	ck_assert_uint_eq(watch.main_loop, 1);
	ck_assert_uint_eq(watch.n_events[EVENT_STALL], 1);
}
END_TEST

START_TEST(the_period_follows_steps_that_grow_a_hundredfold)
{
	WATCH(90);
	watch_run(&watch, &refining);
	assert_exact(&watch, 2 * S);
}
END_TEST

START_TEST(one_loop_goes_on_when_its_steps_shrink_thirtyfold)
{
	WATCH(20);
	watch_run(&watch, &warming);
	ck_assert_uint_eq(watch.n_loops, 1);
	ck_assert_double_eq_tol((double)watch.summary.period_ns, 10 * MS, 2 * MS);
	ck_assert_uint_ge(watch.summary.iterations, watch.totals.steps - 10);
}
END_TEST

START_TEST(tiles_are_not_the_step)
{
	WATCH(15);
	assert_locks(&watch, &tiles, 80 * MS);
}
END_TEST

START_TEST(follows_loops_in_turn)
{
	uint64_t iterations[2] = { 0 };

	WATCH(20);
	watch_run(&watch, &sim_in_turn);
	FOREACH(loop, watch.loops, WATCH_LOOPS_MAX)
		if (loop->found.main)
			iterations[loop->found.period_ns > 50 * MS] += loop->iterations;
	ck_assert_uint_ge(iterations[0], 170);
	ck_assert_uint_le(iterations[0], 200);
	ck_assert_uint_ge(iterations[1], 85);
	ck_assert_uint_le(iterations[1], 100);
}
END_TEST

START_TEST(loops_that_keep_coming_back_make_a_slower_one)
{
	WATCH(240);
	watch_run(&watch, &stages_in_a_cycle);
	assert_exact(&watch, 11 * S);
}
END_TEST

START_TEST(finds_steps_of_minutes)
{
	WATCH(1500);
	watch_run(&watch, &minutes);
	ck_assert_uint_ge(assert_exact(&watch, 90 * S)->iterations, watch.totals.steps / 2);
}
END_TEST

START_TEST(counts_fast_steps_from_bursts_within_the_budget)
{
	WATCH(12);
	watch.hit_ns = 2 * US; /* the simulator's hits take no time */
	watch_run(&watch, &fast);
	ck_assert_uint_le(watch.summary.iterations, watch.totals.steps * 103 / 100);
	ck_assert_uint_ge(watch.summary.iterations, watch.totals.steps * 9 / 10);
	ck_assert_uint_lt(watch_main_loop(&watch)->exact_iterations, watch.totals.steps / 10);
	ck_assert_uint_lt(watch.n_events[EVENT_ITERATION], 12 * 250);
	ck_assert_double_le(watch.overhead, JOB_BUDGET_DEFAULT);
}
END_TEST

START_TEST(a_hang_adds_no_steps_to_a_fast_loop)
{
	WATCH(12);
	watch.hit_ns = 2 * US;
	watch_run(&watch, &fast_then_stuck[_i % 2]);
	ck_assert_uint_le(watch.summary.iterations, watch.totals.steps * 105 / 100);
	ck_assert_uint_ge(watch.summary.iterations, watch.totals.steps * 8 / 10);
}
END_TEST

START_TEST(a_marker_that_turns_hot_is_dropped)
{
	WATCH(20);
	watch_run(&watch, &turning_hot);
	ck_assert_str_eq(watch_main_loop(&watch)->lost_reason, "its rounds are too short to count");
	ck_assert_uint_le(watch.summary.iterations, 300 + MARKER_HITS_MAX);
	ck_assert_uint_lt(watch.totals.hits, 2000);
}
END_TEST

START_TEST(no_loop_is_reported_where_there_is_none)
{
	WATCH(60);
	watch_run(&watch, &sim_no_loop);
	ck_assert_uint_eq(watch.n_loops, 0);
	ck_assert_int_eq(watch.summary.activity, ACTIVITY_NO_LOOP);
	ck_assert_double_le(watch.overhead, JOB_BUDGET_DEFAULT);
}
END_TEST

START_TEST(the_users_marker_is_not_doubted)
{
	WATCH(10);
	strcpy(watch.options.marker, "histogram");
	watch_run(&watch, &sim_nested);
	ck_assert_str_eq(watch_main_loop(&watch)->marker, "histogram");
	ck_assert_uint_ge(watch.summary.iterations, 6 * (watch.totals.steps - 2));
}
END_TEST

void add_tests(TCase *tests)
{
	const TTest *all[] = {
		locks_on_a_solver,
		follows_steps_that_vary_twofold,
		follows_through_pauses,
		finds_a_step_that_samples_cannot_show,
		finds_a_loop_without_calls,
		a_rebuild_cycle_is_no_loop,
		a_step_may_take_several_rounds_of_a_state_machine,
		steps_that_wait_for_their_data_are_alike_in_their_work,
		follows_steps_that_vary_tenfold,
		a_loop_of_few_rounds_only_repeats_the_job,
		an_epoch_without_batches_is_the_step,
		training_and_validation_take_turns,
		the_lines_of_a_script_are_no_steps,
		the_programs_count_gives_done_and_total,
		a_counter_that_stops_agreeing_is_dropped,
		a_fast_loop_is_counted_by_reading,
		an_epoch_is_the_parent,
		levels_are_the_child,
		k_points_are_not_the_step,
		a_cycle_too_fast_for_its_samples_is_not_the_step,
		a_short_and_a_long_solve_make_one_step,
		no_marker_shares_a_cache_line_with_hot_code,
		a_doubted_loop_stands_while_no_slower_one_is_found,
		polling_is_a_stall_and_no_new_loop,
		the_period_follows_steps_that_grow_a_hundredfold,
		one_loop_goes_on_when_its_steps_shrink_thirtyfold,
		tiles_are_not_the_step,
		follows_loops_in_turn,
		loops_that_keep_coming_back_make_a_slower_one,
		finds_steps_of_minutes,
		counts_fast_steps_from_bursts_within_the_budget,
		a_hang_adds_no_steps_to_a_fast_loop,
		a_marker_that_turns_hot_is_dropped,
		no_loop_is_reported_where_there_is_none,
		the_users_marker_is_not_doubted,
	};

	FOREACH(test, all, ELEMENTSOF(all))
		tcase_add_loop_test(tests, *test, 0, SEEDS);
}
