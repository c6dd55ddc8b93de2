/* SPDX-License-Identifier: MIT */
#include "target/track.h"
#include "test.h"
#include "util/clock.h"

static struct track track;
static struct nest nest;
static struct progress progress;

static void begin(bool late)
{
	track = (struct track){ .proven = true, .late = late };
	nest = (struct nest){ .n_levels = 1 };
}

/* One more hit, and a reading. */
static bool hit(int64_t round, int64_t end)
{
	nest.hits++;
	nest.time_ns += NS_PER_S;
	nest.levels[0].reading =
		(struct reading){ round, end, .from_start = true, .has_end = true };
	return track_update(&track, &nest, &progress);
}

/* Returns whether the last of them was answered. */
static bool run(int64_t first, int64_t stop, int64_t end)
{
	bool answered = false;

	for (int64_t round = first; round < stop; round++)
		answered = hit(round, end);
	return answered;
}

START_TEST(waits_for_the_counter_to_agree)
{
	begin(_i);
	ck_assert(!run(40, 42, 100));
	ck_assert(hit(42, 100));
	ck_assert_uint_eq(progress.rounds, 42);
	ck_assert_uint_eq(progress.time_ns, _i ? 0 : nest.time_ns);
}

START_TEST(drops_a_counter_that_stops)
{
	begin(_i);
	ck_assert(run(0, 10, 100));
	hit(9, 100);
	for (int i = 0; i < 200; i++)
		ck_assert(!hit(9, 100));
}

START_TEST(takes_a_longer_second_run_for_the_job)
{
	begin(_i);
	ck_assert(run(0, 20, 20));
	ck_assert(run(0, 5, 100));
	ck_assert(progress.from_start);
	ck_assert_uint_eq(progress.rounds, 24);
	ck_assert_uint_eq(progress.total, 120);
}

START_TEST(gives_no_total_for_runs_that_repeat)
{
	begin(_i);
	run(0, 20, 20);
	ck_assert(run(0, 5, 20));
	ck_assert_uint_eq(progress.rounds, 24);
	ck_assert_uint_eq(progress.total, 0);
	ck_assert_uint_eq(progress.rounds_per_entry, 20);
}

START_TEST(gives_no_total_for_an_end_that_is_put_off)
{
	begin(_i);
	run(0, 20, 20);
	ck_assert(run(20, 30, 40));
	ck_assert_uint_eq(progress.rounds, 29);
	ck_assert_uint_eq(progress.total, 0);
}

START_TEST(falls_silent_after_a_run_that_ended_early)
{
	begin(_i);
	ck_assert(run(0, 12, 100));
	for (int64_t round = 0; round < 100; round++)
		ck_assert(!hit(round, 100));
}

START_TEST(sees_from_the_hits_that_a_run_is_not_the_first)
{
	begin(_i);
	nest.hits = 50;
	ck_assert(run(10, 20, 100));
	ck_assert(!progress.from_start);
	ck_assert_uint_eq(progress.total, 0);
}

START_TEST(ignores_a_frame_that_has_been_left)
{
	begin(true);
	run(0, 10, 100);
	nest.callers = 1;
	ck_assert(!hit(77, 100));
}

START_TEST(keeps_an_address_to_itself)
{
	begin(false);
	for (int64_t i = 0; i < 5; i++) {
		nest.hits++;
		nest.levels[0].reading.round = INT64_C(0x7f0012345678) + i;
		ck_assert(track_update(&track, &nest, &progress) == (i >= 2));
	}
	ck_assert_uint_eq(progress.rounds, 4);
	ck_assert(!progress.from_start);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, waits_for_the_counter_to_agree, 0, 2);
	tcase_add_loop_test(tests, drops_a_counter_that_stops, 0, 2);
	tcase_add_loop_test(tests, takes_a_longer_second_run_for_the_job, 0, 2);
	tcase_add_loop_test(tests, gives_no_total_for_runs_that_repeat, 0, 2);
	tcase_add_loop_test(tests, gives_no_total_for_an_end_that_is_put_off, 0, 2);
	tcase_add_loop_test(tests, falls_silent_after_a_run_that_ended_early, 0, 2);
	tcase_add_loop_test(tests, sees_from_the_hits_that_a_run_is_not_the_first, 0, 2);
	tcase_add_test(tests, ignores_a_frame_that_has_been_left);
	tcase_add_test(tests, keeps_an_address_to_itself);
}
