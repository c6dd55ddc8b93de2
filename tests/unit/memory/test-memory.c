/* SPDX-License-Identifier: MIT */
#include "analysis/memory/cadence.h"
#include "stage.h"
#include "test.h"
#include "util/radix.h"
#include "util/rng.h"

#define SEEDS 5

/* The array under test, beside a fixed one of 4 MiB that takes half the step. */
static struct stage_step beside_fixed(struct stage_array array)
{
	return (struct stage_step){ {
		{ 0, .ms = 20, .arrays = { { 100000, 4 } } },
		{ 1, .ms = 20, .arrays = { array } },
	} };
}

#define SCRIPT(name, ...)                                                 \
	static struct stage_step name(uint64_t i)                         \
	{                                                                 \
		return beside_fixed((struct stage_array){ __VA_ARGS__ }); \
	}                                                                 \
	struct swallow_semicolon

SCRIPT(two_abutting, i % 2 * 32, 32);
SCRIPT(three_apart, i % 3 * 100, 32);
SCRIPT(five_shuffled, (i * 2 + (i % 5 == 1) * 2 + (i % 5 == 2) * 3) % 5 * 32, 32);
SCRIPT(backwards, (11 - i % 12) * 32, 32);
SCRIPT(long_lap, i % 50 * 16, 16);
SCRIPT(overlapping, i % 20 * 8, 32);
SCRIPT(with_gaps, i % 40 * 64, 16);
SCRIPT(ring, i * 27.3, 32, .ring_mib = 300);
SCRIPT(random_window, i % 9 * 32, 32, REGION_PATTERN_RANDOM);
SCRIPT(onwards, i * 32, 32);
SCRIPT(downwards, 90000 - i * 32, 32);
SCRIPT(creeping, i * 0.5, 32);
SCRIPT(growing, 0, 4 + i * 0.5);
SCRIPT(growing_down, 1000 - i * 0.5, 4 + i * 0.5);
SCRIPT(shrinking, 0, 200 - i * 0.5);
SCRIPT(terabyte, 200000, 1 << 20, REGION_PATTERN_RANDOM);
SCRIPT(anywhere, hash_u64(i) % 8 * 32, 32);
SCRIPT(relocating, i < 200 ? 0 : 500, 32);

static const struct {
	struct stage_step (*script)(uint64_t);
	enum region_motion motion;
} motions[] = {
	{ two_abutting, REGION_MOTION_ROTATING },  { three_apart, REGION_MOTION_ROTATING },
	{ five_shuffled, REGION_MOTION_ROTATING }, { backwards, REGION_MOTION_SLIDING },
	{ long_lap, REGION_MOTION_SLIDING },       { overlapping, REGION_MOTION_SLIDING },
	{ with_gaps, REGION_MOTION_SLIDING },      { ring, REGION_MOTION_SLIDING },
	{ random_window, REGION_MOTION_SLIDING },  { onwards, REGION_MOTION_SLIDING },
	{ downwards, REGION_MOTION_SLIDING },      { creeping, REGION_MOTION_SLIDING },
	{ growing, REGION_MOTION_GROWING },        { growing_down, REGION_MOTION_GROWING },
	{ shrinking, REGION_MOTION_GROWING },      { terabyte, REGION_MOTION_FIXED },
};

START_TEST(each_motion_is_followed)
{
	size_t row = _i / SEEDS;
	PLAY(result, motions[row].script, .seed = _i);
	struct stage_array next = motions[row].script(result.prediction.index).kernels[1].arrays[0];
	double middle = next.start_mib + next.size_mib / 2;

	ck_assert_double_ge(result.precision, 0.85);
	ck_assert_double_ge(result.recall, 0.9);
	ck_assert_int_eq(stage_region_at(&result, fmod(middle, next.ring_mib ?: INFINITY))->motion,
	                 motions[row].motion);
}
END_TEST

START_TEST(a_solver_is_predicted_wherever_the_boundary_lies)
{
	PLAY(result, stage_solver, .seed = _i, .boundary = _i / 20.0, .rate_hz = 100);

	ck_assert_double_ge(result.precision, 0.8);
	ck_assert_double_ge(result.recall, 0.9);
	ck_assert_double_ge(result.score.hit_rate, 0.85);
	ck_assert_double_le(result.score.baseline_hit_rate, result.score.hit_rate - 0.15);
}
END_TEST

START_TEST(regions_are_described)
{
	PLAY(result, stage_solver, .seed = _i);
	const struct event_region *written = stage_region_at(&result, 8);
	const struct event_region *table = stage_region_at(&result, 150);

	ck_assert_uint_eq(result.prediction.n_regions, 6);
	ck_assert_uint_lt(result.last_new_region, 60);
	ck_assert_double_eq_tol(result.prediction.coverage, 0.75, 0.06);
	ck_assert_double_eq_tol(result.score.predicted_bytes / (132.0 * MIB), 1, 0.15);
	ck_assert_double_le(result.surprise, 0.1);

	ck_assert_int_eq(written->access, REGION_ACCESS_WRITE);
	ck_assert_int_eq(written->pattern, REGION_PATTERN_STREAM);
	ck_assert_int_eq(table->access, REGION_ACCESS_READ);
	ck_assert_int_eq(table->pattern, REGION_PATTERN_RANDOM);
	ck_assert_int_eq(table->motion, REGION_MOTION_FIXED);
	ck_assert_ptr_nonnull(strstr(table->name, " MiB used by f2"));
	ck_assert_uint_eq(table->n_phases, 1);
	ck_assert_uint_eq(table->phases[0], stage_phase(&result, "f2")->phase);
	ck_assert_double_eq_tol(table->share, 8 / 72.0, 0.03);
	ck_assert_double_eq_tol(table->from, 26 / 52.0, 0.06);
	ck_assert_double_eq_tol(table->to, 34 / 52.0, 0.06);
	ck_assert_ptr_null(table->loads);
}
END_TEST

START_TEST(a_moved_boundary_loses_nothing)
{
	PLAY(result, stage_solver, .seed = _i, .boundary = _i / 10.0, .move_at = 140);

	ck_assert_double_ge(result.precision, 0.92);
	ck_assert_double_ge(result.recall, 0.95);
	ck_assert_uint_lt(result.last_new_region, 60);
}
END_TEST

START_TEST(an_early_move_of_the_boundary_hides_no_rotation)
{
	PLAY(result, stage_solver, .seed = _i, .boundary = _i / 10.0, .move_at = 10 + 3 * _i);

	ck_assert_double_ge(result.precision, 0.92);
	ck_assert_double_ge(result.recall, 0.95);
}
END_TEST

START_TEST(a_miscounted_step_is_recovered_from)
{
	PLAY(result, stage_solver, .seed = _i, .miscount_at = 200);

	ck_assert_double_ge(result.precision, 0.92);
	ck_assert_double_ge(result.recall, 0.95);
}
END_TEST

START_TEST(all_threads_feed_regions)
{
	PLAY(result, stage_solver, .threads = 16);

	ck_assert_double_ge(result.precision, 0.95);
	ck_assert_double_ge(result.recall, 0.95);
}
END_TEST

START_TEST(a_batch_is_predicted_whole)
{
	PLAY(result, onwards, .steps = 1200, .batch = 8);

	ck_assert_double_ge(result.precision, 0.8);
	ck_assert_double_ge(result.score.hit_rate, 0.9);
}
END_TEST

START_TEST(no_motion_is_seen_in_chance)
{
	PLAY(result, anywhere, .seed = _i);

	ck_assert_double_ge(result.recall, 0.97);
	ck_assert_int_eq(stage_region_at(&result, 100)->motion, REGION_MOTION_FIXED);
}
END_TEST

START_TEST(abandoned_memory_gives_way)
{
	PLAY(result, relocating, .seed = _i, .steps = 400);

	ck_assert_double_ge(result.surprise, 0.15);
	ck_assert_double_ge(result.recall, 0.9);
	ck_assert_uint_eq(result.prediction.n_regions, 2);
}
END_TEST

static struct stage_step abutting_kinds(uint64_t i)
{
	return (struct stage_step){ {
		{ 0, .ms = 15, .kernel_share = 0.5, .arrays = { { 0, 16, .write = true } } },
		{ 1, .ms = 15, .arrays = { { 16 + i % 7 * 16, 16 } } },
		{ 2, .ms = 15, .arrays = { { 128, 16, REGION_PATTERN_STRIDED } } },
	} };
}

START_TEST(abutting_arrays_are_told_apart)
{
	PLAY(result, abutting_kinds, .seed = _i);

	ck_assert_double_ge(result.precision, 0.95);
	ck_assert_double_ge(result.recall, 0.95);
	ck_assert_int_eq(stage_region_at(&result, 8)->motion, REGION_MOTION_FRESH);
	ck_assert_int_eq(stage_region_at(&result, 136)->pattern, REGION_PATTERN_STRIDED);
}
END_TEST

static struct stage_step scattered(uint64_t i)
{
	return beside_fixed(
		(struct stage_array){ hash_u64(i) % 300 * 10, 0.01, REGION_PATTERN_RANDOM });
}

START_TEST(many_small_objects_fit_in_one_prediction)
{
	PLAY(result, scattered, .steps = 1000);

	ck_assert_uint_le(result.prediction.n_regions, PREDICTION_REGIONS_MAX);
	ck_assert_double_eq_tol(stage_region_at(&result, 100002)->share, 0.5, 0.25);
}
END_TEST

START_TEST(hardware_tells_latency_and_level)
{
	PLAY(result, stage_solver, .precise = true);
	const struct event_region *table = stage_region_at(&result, 150);

	ck_assert_double_ge(result.recall, 0.95);
	ck_assert_double_eq(table->loads->latency_cycles, 300);
	FOREACH(region, result.prediction.regions, result.prediction.n_regions)
		ck_assert(!region->loads == !(region->access & REGION_ACCESS_READ));
	ck_assert_double_eq(table->loads->ram_share, 1);
	ck_assert_double_eq(stage_region_at(&result, 30)->loads->ram_share, 0);
}
END_TEST

START_TEST(the_slow_step_and_its_memory_are_predicted)
{
	PLAY(result, stage_dynamics, .seed = _i, .steps = 400);

	ck_assert_double_le(result.duration_error, 0.06);
	ck_assert_double_ge(result.precision, 0.93);
	ck_assert_double_ge(result.recall, 0.93);
}
END_TEST

START_TEST(stray_slow_steps_are_not_predicted)
{
	struct cadence cadence = { 0 };
	struct rng rng = { _i };
	int false_alarms = 0;

	for (int i = 0; i < 2000; i++) {
		false_alarms += i > 20 && cadence_predict(&cadence, 0) > 150;
		cadence_add(&cadence, 0, (rng_below(&rng, 20) ? 100 : 300) + 5 * rng_normal(&rng));
	}
	ck_assert_int_le(false_alarms, 2);
}
END_TEST

START_TEST(touches_sort_by_address_and_keep_their_order)
{
	struct rng rng = { 1 };
	uint64_t items[1000][2];

	for (size_t i = 0; i < ELEMENTSOF(items); i++) {
		items[i][0] = hash_u64(rng_below(&rng, 300));
		items[i][1] = i;
	}
	ck_assert_int_eq(radix_sort(items, ELEMENTSOF(items), sizeof(*items)), 0);
	for (size_t i = 1; i < ELEMENTSOF(items); i++)
		ck_assert_int_lt(COMPARE(items[i - 1][0], items[i][0])
		                         ?: COMPARE(items[i - 1][1], items[i][1]),
		                 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_motion_is_followed, 0, SEEDS * ELEMENTSOF(motions));
	tcase_add_loop_test(tests, a_solver_is_predicted_wherever_the_boundary_lies, 0, 20);
	tcase_add_loop_test(tests, regions_are_described, 0, SEEDS);
	tcase_add_loop_test(tests, a_moved_boundary_loses_nothing, 0, 10);
	tcase_add_loop_test(tests, an_early_move_of_the_boundary_hides_no_rotation, 0, 10);
	tcase_add_loop_test(tests, a_miscounted_step_is_recovered_from, 0, SEEDS);
	tcase_add_test(tests, touches_sort_by_address_and_keep_their_order);
	tcase_add_test(tests, all_threads_feed_regions);
	tcase_add_test(tests, a_batch_is_predicted_whole);
	tcase_add_loop_test(tests, no_motion_is_seen_in_chance, 0, SEEDS);
	tcase_add_loop_test(tests, abandoned_memory_gives_way, 0, SEEDS);
	tcase_add_loop_test(tests, abutting_arrays_are_told_apart, 0, SEEDS);
	tcase_add_test(tests, many_small_objects_fit_in_one_prediction);
	tcase_add_test(tests, hardware_tells_latency_and_level);
	tcase_add_loop_test(tests, the_slow_step_and_its_memory_are_predicted, 0, SEEDS);
	tcase_add_loop_test(tests, stray_slow_steps_are_not_predicted, 0, SEEDS);
}
