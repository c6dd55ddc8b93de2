/* SPDX-License-Identifier: MIT */
#include "stats/rhythm.h"
#include "stats/stats.h"
#include "test.h"
#include "util/rng.h"

#define FIND(end, tolerance, ...)                \
	rhythm_find((uint64_t[]){ __VA_ARGS__ }, \
	            sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t), end, tolerance)

START_TEST(a_rhythm_outlasts_a_stray_and_a_miss)
{
	struct rhythm rhythm = FIND(170, 0, 7, 27, 47, 55, 67, 107, 127, 147, 167, 169);

	ck_assert_double_eq(rhythm.every, 20);
	ck_assert(rhythm_expects(&rhythm, 187, 0) && rhythm_expects(&rhythm, 207, 0));
	ck_assert(!rhythm_expects(&rhythm, 189, 0));
}
END_TEST

START_TEST(a_rough_rhythm_needs_a_tolerance)
{
	ck_assert_double_eq(FIND(502, 0, 0, 98, 203, 299, 405, 500).every, 0);
	ck_assert_double_eq(FIND(502, 0.1, 0, 98, 203, 299, 405, 500).every, 100);
}
END_TEST

START_TEST(a_rhythm_that_has_stopped_is_none)
{
	ck_assert_double_eq(FIND(50, 0, 10, 20, 30, 40).every, 10);
	ck_assert_double_eq(FIND(90, 0, 10, 20, 30, 40).every, 0);
}
END_TEST

START_TEST(chance_keeps_no_beat)
{
	struct rng rng = { 1 };
	int found = 0;

	for (int run = 0; run < 200; run++) {
		struct rhythm_history history = { 0 };

		for (uint64_t index = 0; index < 400; index++)
			if (rng_below(&rng, 10) == 0)
				rhythm_history_add(&history, index);
		found += rhythm_find(history.indexes, history.n, 400, 0.25).every > 0;
	}
	ck_assert_int_le(found, 10);
}
END_TEST

START_TEST(intervals_hold_the_truth_as_often_as_they_claim)
{
	struct rng rng = { 1 };
	int mean_held = 0, difference_held = 0;

	for (int run = 0; run < 1000; run++) {
		struct moments a = { 0 }, b = { 0 };

		for (int i = 0; i < 5; i++)
			moments_add(&a, 3 * rng_normal(&rng));
		for (int i = 0; i < 12; i++)
			moments_add(&b, rng_normal(&rng));
		mean_held += fabs(a.mean) <= moments_margin(&a, NULL, 0.9);
		difference_held += fabs(a.mean - b.mean) <= moments_margin(&a, &b, 0.9);
	}
	ck_assert_double_eq_tol(mean_held, 900, 30);
	ck_assert_double_eq_tol(difference_held, 900, 30);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_rhythm_outlasts_a_stray_and_a_miss);
	tcase_add_test(tests, a_rough_rhythm_needs_a_tolerance);
	tcase_add_test(tests, a_rhythm_that_has_stopped_is_none);
	tcase_add_test(tests, chance_keeps_no_beat);
	tcase_add_test(tests, intervals_hold_the_truth_as_often_as_they_claim);
}
