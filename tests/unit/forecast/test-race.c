/* SPDX-License-Identifier: MIT */
#include "client/public/race.h"
#include "test.h"
#include "util/fd.h"
#include "util/rng.h"
#include <errno.h>
#include <unistd.h>

#define VARIANTS 5
#define STEPS 1000

static const double alone[VARIANTS] = { 2, 1.3, 1.15, 1, 3 };
static const double crowded[VARIANTS] = { 2.1, 1.4, 1.7, 2, 5 };
static const double shifted[VARIANTS] = { 2, 0.8, 1.15, 1, 3 };

/* Returns the mean cost. One iteration in thirty is interrupted. */
static double drive(struct race *race, const double *costs, double unit_ns, size_t steps,
                    struct rng *rng)
{
	double sum = 0;

	for (size_t i = 0; i < steps; i++) {
		double cost = costs[race_current(race)], noise = exp(0.05 * rng_normal(rng));

		sum += cost;
		race_charge(race, unit_ns * (cost * noise + (rng_below(rng, 30) == 0)));
	}
	return sum / steps;
}

START_TEST(it_follows_the_fastest_variant)
{
	CLEANUP(race_freep) struct race *race = race_new(VARIANTS);
	struct rng rng = { _i };

	ck_assert_double_lt(drive(race, alone, 1e7, STEPS, &rng), 1.06);
	ck_assert_uint_eq(race_winner(race), 3);
	ck_assert_double_lt(drive(race, crowded, 1e7, STEPS, &rng), 1.07 * 1.4);
	ck_assert_uint_eq(race_winner(race), 1);
	ck_assert_double_lt(drive(race, alone, 1e7, STEPS, &rng), 1.1);
	ck_assert_uint_eq(race_winner(race), 3);
}
END_TEST

START_TEST(a_rival_that_got_faster_is_noticed)
{
	CLEANUP(race_freep) struct race *race = race_new(VARIANTS);
	struct rng rng = { 1 };

	drive(race, alone, 1e7, STEPS, &rng);
	drive(race, shifted, 1e7, STEPS, &rng);
	ck_assert_uint_eq(race_winner(race), 1);
}
END_TEST

START_TEST(a_restart_does_not_wait)
{
	CLEANUP(race_freep) struct race *race = race_new(VARIANTS);
	struct rng rng = { 1 };

	drive(race, alone, 1e7, 40, &rng);
	race_restart(race);
	drive(race, shifted, 1e7, 20, &rng);
	ck_assert_uint_eq(race_winner(race), 1);
}
END_TEST

START_TEST(microseconds_are_summed_into_visits)
{
	CLEANUP(race_freep) struct race *race = race_new(VARIANTS);
	struct rng rng = { 1 };

	ck_assert_double_lt(drive(race, alone, 1e4, 100 * STEPS, &rng), 1.05);
}
END_TEST

START_TEST(one_variant_always_wins)
{
	CLEANUP(race_freep) struct race *race = race_new(1);
	struct rng rng = { 1 };

	ck_assert_double_eq(drive(race, alone, 1e7, 100, &rng), alone[0]);
	ck_assert_ptr_null(race_new(0));
}
END_TEST

START_TEST(a_steady_machine_pays_little)
{
	struct rng rng = { 1 };
	double sum = 0;

	for (int i = 0; i < 20; i++) {
		CLEANUP(race_freep) struct race *race = race_new(VARIANTS);

		sum += drive(race, alone, 1e7, 5 * STEPS, &rng);
	}
	ck_assert_double_lt(sum / 20, 1.02);
}
END_TEST

/* Returns how many iterations went to others than the two that are ever best. */
static size_t drive_evenly(struct race *race, const double *costs, size_t steps)
{
	size_t others = 0;

	for (size_t i = 0; i < steps; i++) {
		others += race_current(race) != 1 && race_current(race) != 3;
		race_charge(race, 1e7 * costs[race_current(race)]);
	}
	return others;
}

START_TEST(a_known_pressure_needs_no_race)
{
	CLEANUP(race_freep) struct race *first = race_new(VARIANTS), *second = race_new(VARIANTS);
	char path[] = "/tmp/phased-costs-XXXXXX";
	CLEANUP(closep) int fd = mkstemp(path);

	ck_assert_int_ge(fd, 0);
	ck_assert_int_eq(costs_save(race_costs(first), path), -ENODATA);
	drive_evenly(first, crowded, 30);
	race_restart(first);
	drive_evenly(first, alone, 30);
	ck_assert_int_eq(costs_save(race_costs(first), path), 0);
	ck_assert_int_eq(costs_load(race_costs(second), path), 0);
	unlink(path);

	race_resume(second);
	ck_assert_uint_eq(race_current(second), 3);
	ck_assert_uint_eq(drive_evenly(second, alone, 10) + drive_evenly(second, crowded, 10), 0);
	ck_assert_uint_eq(race_winner(second), 1);
}
END_TEST

START_TEST(a_race_that_was_disturbed_is_soon_undone)
{
	static const double disturbed[VARIANTS] = { 4, 1.3, 3, 3, 5 };
	CLEANUP(race_freep) struct race *race = race_new(VARIANTS);

	drive_evenly(race, alone, 30);
	race_restart(race);
	drive_evenly(race, disturbed, VARIANTS);
	ck_assert_uint_eq(race_winner(race), 1);
	drive_evenly(race, alone, 30);
	ck_assert_uint_eq(race_winner(race), 3);
}
END_TEST

static const char *const bad_files[] = {
	"",
	"phased-picker 1 3\n1 2 3\n",
	"phased-picker 1 2\n1\n",
	"phased-picker 1 2\n1 2",
	"phased-picker 1 2\n1 -2\n",
	"phased-picker 1 2\n1 2\n0 0\n",
};

START_TEST(a_bad_file_changes_nothing)
{
	CLEANUP(costs_freep) struct costs *costs = costs_new(2);
	char path[] = "/tmp/phased-costs-XXXXXX";
	CLEANUP(closep) int fd = mkstemp(path);

	ck_assert_int_eq(fd_write_all(fd, bad_files[_i], strlen(bad_files[_i])), 0);
	ck_assert_int_eq(costs_load(costs, path), -EINVAL);
	unlink(path);
	ck_assert_int_eq(costs_load(costs, path), -ENOENT);
	ck_assert_ptr_null(costs_latest(costs));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, it_follows_the_fastest_variant, 0, 10);
	tcase_add_test(tests, a_rival_that_got_faster_is_noticed);
	tcase_add_test(tests, a_restart_does_not_wait);
	tcase_add_test(tests, microseconds_are_summed_into_visits);
	tcase_add_test(tests, one_variant_always_wins);
	tcase_add_test(tests, a_steady_machine_pays_little);
	tcase_add_test(tests, a_known_pressure_needs_no_race);
	tcase_add_test(tests, a_race_that_was_disturbed_is_soon_undone);
	tcase_add_loop_test(tests, a_bad_file_changes_nothing, 0, ELEMENTSOF(bad_files));
}
