/* SPDX-License-Identifier: MIT */
#include "../memory/stage.h"
#include "analysis/phase/fold.h"
#include "test.h"
#include "util/hash.h"
#include <math.h>

#define SEEDS 5

START_TEST(five_samples_a_step_place_four_phases)
{
	PLAY(result, stage_solver, .seed = _i, .boundary = _i / 10.0, .rate_hz = 100);

	ck_assert_double_ge(result.agreement, 0.93);
	ck_assert_double_ge(result.next_phase_hits, 0.95);
	ck_assert_double_ge(result.phase_list_hits, 0.95);
	ck_assert_uint_eq(phases_count(result.phases), 4);
	ck_assert_double_eq_tol(stage_phase(&result, "f2")->iteration_ns, 8e6, 0.6e6);
	ck_assert_double_eq_tol(stage_phase(&result, "f2")->share, 8 / 52.0, 0.01);
	ck_assert_double_le(stage_phase(&result, "f3")->cv, 0.12);
}
END_TEST

START_TEST(steps_without_samples_follow_the_shape)
{
	PLAY(result, stage_solver, .rate_hz = 5);

	ck_assert_double_ge(result.agreement, 0.9);
}
END_TEST

START_TEST(ids_outlast_a_moved_boundary)
{
	PLAY(result, stage_solver, .seed = _i, .boundary = _i / 5.0 + 0.1, .move_at = 170,
	     .steps = 600);

	ck_assert_double_ge(result.agreement, 0.93);
	ck_assert_uint_eq(phases_count(result.phases), 4);
}
END_TEST

START_TEST(a_rebuild_is_a_phase_and_is_foreseen)
{
	PLAY(result, stage_dynamics, .seed = _i, .steps = 400, .rate_hz = 400);

	ck_assert_double_ge(result.agreement, 0.93);
	ck_assert_double_ge(result.phase_list_hits, 0.97);
	ck_assert_double_eq_tol(stage_phase(&result, "f1")->iteration_ns, 3e6, 0.3e6);
	ck_assert_double_eq_tol(stage_phase(&result, "f2")->iteration_ns, 20e6, 1e6);
}
END_TEST

static struct stage_step rebuilding(uint64_t i)
{
	return (struct stage_step){ { { 1, .ms = i % 3 ? 1 : 20 }, { 0, .ms = 5 } } };
}

START_TEST(long_steps_do_not_prevail_among_sparse_samples)
{
	PLAY(result, rebuilding, .seed = _i, .steps = 9000, .rate_hz = 25);

	ck_assert_double_eq_tol(stage_phase(&result, "f0")->iteration_ns, 5e6, 0.4e6);
}
END_TEST

static struct stage_step inlined(uint64_t i)
{
	return (struct stage_step){
		{ { 0, 1, 15 }, { 0, 2, 10 }, { 0, 3, 5 }, { 1, 0, 10, .callee = 2 } }
	};
}

START_TEST(phases_are_times_of_the_step_not_functions)
{
	PLAY(result, inlined, .seed = _i);

	ck_assert_double_ge(result.agreement, 0.93);
	ck_assert_uint_eq(result.n_profile, 4);
	ck_assert_str_eq(stage_phase(&result, "f1, f2")->functions[1].name, "f2");
	ck_assert_double_eq_tol(stage_phase(&result, "f1, f2")->functions[1].share, 0.33, 0.05);
	ck_assert_int_eq(strncmp(result.profile[0].label, "f0+0x1", 6), 0);
}
END_TEST

static struct stage_step changing(uint64_t i)
{
	return (struct stage_step){ { { 0, .ms = 20 }, { i < 200 ? 1 : 2, .ms = 20 } } };
}

START_TEST(new_code_surprises_and_becomes_a_phase)
{
	PLAY(result, changing, .seed = _i, .steps = 400);

	ck_assert_double_ge(result.surprise, 0.05);
	ck_assert_double_ge(result.agreement, 0.9);
	ck_assert_double_ge(result.phase_list_hits, 0.85);
}
END_TEST

static struct stage_step napping(uint64_t i)
{
	return (struct stage_step){
		{ { 0, .ms = 20 }, { 1, .ms = 30, .asleep = true }, { 2, .ms = 10 } }
	};
}

START_TEST(sleep_is_charged_to_no_code)
{
	PLAY(result, napping, .seed = _i, .boundary = _i / 5.0, .rate_hz = 300);

	ck_assert_double_ge(result.agreement, 0.9);
	ck_assert_double_ge(result.phase_list_hits, 0.95);
	ck_assert_int_eq(stage_phase(&result, "blocked")->kind, PHASE_KIND_WAITING);
	ck_assert_double_eq_tol(stage_phase(&result, "blocked")->iteration_ns, 30e6, 0.5e6);
	ck_assert_double_eq_tol(stage_phase(&result, "f2")->iteration_ns, 10e6, 0.5e6);
}
END_TEST

/* Three passes of about half a second. */
static struct stage_step passes(uint64_t i)
{
	return (struct stage_step){
		{ { 0, .ms = 700, .callee = 3 }, { 1, .ms = 400 }, { 2, .ms = 500 } }
	};
}

START_TEST(windows_find_phases_without_a_loop)
{
	PLAY(result, passes, .seed = _i, .steps = 40, .rate_hz = 1000, .no_loop = true,
	     .branches = _i % 2);

	ck_assert_double_ge(result.agreement, 0.92);
	ck_assert_double_ge(result.next_phase_hits, 0.9);
	ck_assert_uint_le(phases_count(result.phases), 4);
}
END_TEST

START_TEST(long_steps_are_reported_once_and_by_their_parts)
{
	PLAY(result, passes, .seed = _i, .steps = 20, .windows_first = true);

	ck_assert_double_ge(result.agreement, 0.92);
	ck_assert_double_eq_tol(stage_phase(&result, "f1")->share, 0.25, 0.04);
	ck_assert_double_eq_tol(stage_phase(&result, "f1")->iteration_ns, 400e6, 30e6);
}
END_TEST

static struct stage_step endless_novelty(uint64_t i)
{
	return (struct stage_step){ { { i % STAGE_KERNELS, i / STAGE_KERNELS % 16, 300 } } };
}

START_TEST(the_table_is_bounded_and_ids_are_not_reused)
{
	PLAY(result, endless_novelty, .steps = 128, .rate_hz = 1000, .no_loop = true,
	     .branches = true);

	ck_assert_uint_gt(phases_count(result.phases), PHASES_MAX);
	ck_assert_uint_eq(result.ids.phase, phases_count(result.phases));
	ck_assert_uint_le(result.n_profile, PHASES_MAX);
	ck_assert_double_ge(result.agreement, 0.8);
}
END_TEST

static struct stage_step brief(uint64_t i)
{
	return (struct stage_step){
		{ { 0, .ms = 1 }, { 1, .ms = 2 }, { 2, .ms = 0.5 }, { 3, .ms = 1.5 } }
	};
}

START_TEST(events_thin_out_in_fast_loops)
{
	PLAY(result, brief, .steps = 3000, .batch = _i ? 10 : 1, .rate_hz = 400);

	ck_assert_double_le(result.event_hz, 260);
	ck_assert_double_eq_tol(stage_phase(&result, "f2")->iteration_ns, 0.5e6, 0.06e6);
}
END_TEST

static struct stage_step kinds(uint64_t i)
{
	const struct instruction_mix triad = { 8, .scalar = 3, .adds = 2, .memory = 3 };
	const struct instruction_mix naive = { 7,         .scalar = 2, .multiplies = 1,
		                               .adds = 1, .memory = 2, .product = true };
	const struct instruction_mix tile = { 60,         .vector = 24, .multiplies = 24,
		                              .adds = 24, .memory = 14, .product = true };

	return (struct stage_step){ {
		{ 0, .ms = 10, .mix = triad, .arrays = { { 0, 16 }, { 32, 16 } } },
		{ 1, .ms = 10, .mix = { 9, .scalar = 1, .adds = 1, .memory = 1 },
		  .arrays = { { 64, 16, REGION_PATTERN_RANDOM } } },
		{ 2, .ms = 10, .mix = naive,
		  .arrays = { { 96, 0.5 }, { 100, 2, REGION_PATTERN_STRIDED } } },
		{ 3, .ms = 10, .mix = tile, .arrays = { { 110, 0.1, REGION_PATTERN_RANDOM } } },
		{ 4, .ms = 10, .spinning = true },
		{ 5, .ms = 10, .kernel_share = 0.9 },
		{ 6, .ms = 10, .mix = naive, .arrays = { { 128, 16 }, { 160, 16 } } },
	} };
}

START_TEST(kinds_follow_instructions_and_addresses)
{
	static const struct {
		const char *label;
		enum phase_kind kind;
		bool multiply;
	} expected[] = {
		{ "f0", PHASE_KIND_STREAMING, false }, { "f1", PHASE_KIND_IRREGULAR, false },
		{ "f2", PHASE_KIND_SCALAR, true },     { "f3", PHASE_KIND_VECTOR, true },
		{ "f4", PHASE_KIND_WAITING, false },   { "kernel: f5", PHASE_KIND_KERNEL, false },
		{ "f6", PHASE_KIND_STREAMING, false },
	};
	PLAY(result, kinds, .seed = _i);

	FOREACH(row, expected, ELEMENTSOF(expected)) {
		ck_assert_int_eq(stage_phase(&result, row->label)->kind, row->kind);
		ck_assert_int_eq(stage_phase(&result, row->label)->multiply, row->multiply);
	}
}
END_TEST

START_TEST(a_label_names_both_ways_of_an_even_fork)
{
	static const struct {
		uint64_t left, right;
		const char *label;
	} rows[] = {
		{ 12, 6, "train > left, right" },
		{ 9, 10, "train > right, left" },
		{ 20, 2, "train > left" },
	};
	const struct function home = { .name = "train", .named = true, .interpreted = true };
	const struct function functions[] = { { .name = "engine", .named = true },
		                              { .name = "left", .named = true },
		                              { .name = "right", .named = true } };
	struct call top = { &home, .home = &home, .first = &top }, calls[3];
	struct profile profile = {
		.functions = { { .function = &functions[1], rows[_i].left } },
		.calls = { { .call = &calls[1], rows[_i].left },
		           { .call = &calls[2], rows[_i].right } },
	};
	struct label label;

	for (size_t i = 0; i < ELEMENTSOF(calls); i++)
		calls[i] = (struct call){ &functions[i], i ? calls : &top, &home, &calls[i] };
	label = profile_label(&profile, NULL, 0);
	ck_assert_str_eq(label.text, rows[_i].label);
}
END_TEST

START_TEST(a_phase_keeps_its_founders_name_among_other_samples)
{
	static struct phase_table table;
	const struct function pool = { 1, .name = "pool", .interpreted = true };
	const struct function rest = { 2, .name = "rest", .interpreted = true };
	struct call calls[] = { { &rest, .home = &rest }, { &pool, .home = &pool } };
	struct phase phase = {
		.anchor_ip = fold_home_bits(&pool) | 0x1000,
		.profile.functions = { { .function = &rest, 9 } },
		.profile.calls = { { .call = &calls[0], 9 }, { .call = &calls[1], 8 } },
	};

	ck_assert_str_eq(phase_label(&table, &phase), "pool");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, five_samples_a_step_place_four_phases, 0, 10);
	tcase_add_test(tests, steps_without_samples_follow_the_shape);
	tcase_add_loop_test(tests, ids_outlast_a_moved_boundary, 0, SEEDS);
	tcase_add_loop_test(tests, a_rebuild_is_a_phase_and_is_foreseen, 0, SEEDS);
	tcase_add_loop_test(tests, long_steps_do_not_prevail_among_sparse_samples, 0, SEEDS);
	tcase_add_loop_test(tests, phases_are_times_of_the_step_not_functions, 0, SEEDS);
	tcase_add_loop_test(tests, new_code_surprises_and_becomes_a_phase, 0, SEEDS);
	tcase_add_loop_test(tests, sleep_is_charged_to_no_code, 0, SEEDS);
	tcase_add_loop_test(tests, windows_find_phases_without_a_loop, 0, SEEDS);
	tcase_add_loop_test(tests, long_steps_are_reported_once_and_by_their_parts, 0, SEEDS);
	tcase_add_loop_test(tests, a_label_names_both_ways_of_an_even_fork, 0, 3);
	tcase_add_test(tests, a_phase_keeps_its_founders_name_among_other_samples);
	tcase_add_test(tests, the_table_is_bounded_and_ids_are_not_reused);
	tcase_add_loop_test(tests, events_thin_out_in_fast_loops, 0, 2);
	tcase_add_loop_test(tests, kinds_follow_instructions_and_addresses, 0, SEEDS);
}
