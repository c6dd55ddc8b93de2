/* SPDX-License-Identifier: MIT */
#include "../test.h"
#include "analysis/account/account.h"
#include "util/clock.h"
#include "util/rng.h"

#define PID 100
#define MS NS_PER_MS

/* Plays one thread's life into an account, as a live source would report it. */
struct life {
	struct account *account;
	pid_t tid;
	uint64_t now_ns;
	struct record_usage totals;
};

static void life_done(struct life *life)
{
	account_free(life->account);
}

static void give(struct life *life, struct record record)
{
	record.time_ns = life->now_ns;
	record.pid = PID;
	record.tid = life->tid;
	account_record(life->account, &record);
}

static void report(struct life *life)
{
	give(life, (struct record){ RECORD_USAGE, .usage = life->totals });
}

static struct life life_begin(struct account *account, pid_t tid)
{
	struct life life = { account ?: account_new(ACCOUNTING_EXACT), tid, .now_ns = NS_PER_S };

	/* Totals may start from anywhere. */
	life.totals = (struct record_usage){
		.has_thread = true,
		.user_ns = 5000 * MS,
		.runqueue_ns = 70 * MS,
		.has_process = tid == PID,
		.cpu_ns = 9000 * MS,
	};
	report(&life);
	return life;
}

static void run(struct life *life, uint64_t user_ns, uint64_t system_ns)
{
	life->now_ns += user_ns + system_ns;
	life->totals.user_ns += user_ns;
	life->totals.system_ns += system_ns;
	life->totals.cpu_ns += user_ns + system_ns;
}

static void run_sampled(struct life *life, uint64_t run_ns, bool spinning)
{
	for (uint64_t i = 0; i < run_ns / MS; i++) {
		run(life, MS, 0);
		report(life);
		account_sample(life->account, &(struct sample){ .time_ns = life->now_ns,
		                                                .tid = life->tid,
		                                                .weight_ns = MS,
		                                                .spinning = spinning });
	}
}

static void wait_for(struct life *life, uint64_t blocked_ns, uint64_t runqueue_ns, bool reported)
{
	life->now_ns += blocked_ns + runqueue_ns;
	life->totals.runqueue_ns += runqueue_ns;
	if (reported)
		give(life, (struct record){ RECORD_WAIT,
		                            .wait = { blocked_ns, .runqueue_ns = runqueue_ns } });
}

static struct event_usage span(struct life *life, uint64_t start_ns, uint64_t end_ns)
{
	struct event_usage usage;

	ck_assert(account_span(life->account, life->tid, start_ns, end_ns, &usage));
	ck_assert_uint_eq(usage.user_ns + usage.system_ns + usage.runqueue_ns + usage.blocked_ns,
	                  end_ns - start_ns);
	return usage;
}

#define assert_near(value, expected) ck_assert_double_eq_tol(value, expected, NS_PER_US)

START_TEST(each_wait_falls_in_the_step_that_held_it)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	struct rng rng = { 1 };

	run_sampled(&life, 2 * MS, false);
	for (int step = 0; step < 200; step++) {
		uint64_t start_ns = life.now_ns, blocked_ns = rng_below(&rng, 30 * MS);
		uint64_t runqueue_ns = rng_below(&rng, 8 * MS), tail_ns = rng_below(&rng, 9 * MS);
		struct event_usage usage;

		run_sampled(&life, 3 * MS, false);
		wait_for(&life, blocked_ns, runqueue_ns, true);
		run(&life, tail_ns, 0); /* the step ends after the latest totals */
		usage = span(&life, start_ns, life.now_ns);
		ck_assert_int_eq(usage.accounting, ACCOUNTING_EXACT);
		assert_near(usage.blocked_ns, blocked_ns);
		assert_near(usage.runqueue_ns, runqueue_ns);
		assert_near(usage.user_ns, 3 * MS + tail_ns);
	}
}
END_TEST

START_TEST(waits_too_short_to_report_come_from_the_totals)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	struct event_usage usage;

	for (int i = 1; i <= 1000; i++) {
		run(&life, 40 * NS_PER_US, 10 * NS_PER_US);
		wait_for(&life, 30 * NS_PER_US, 20 * NS_PER_US, false);
		if (i % 100 == 0)
			report(&life);
	}
	usage = span(&life, NS_PER_S + 15 * MS, NS_PER_S + 65 * MS);
	assert_near(usage.user_ns, 20 * MS);
	assert_near(usage.system_ns, 5 * MS);
	assert_near(usage.blocked_ns, 15 * MS);
	assert_near(usage.runqueue_ns, 10 * MS);
}
END_TEST

START_TEST(counts_after_the_latest_totals_are_late_and_not_lost)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	uint64_t bytes = 0;

	for (int step = 0; step < 11; step++) {
		uint64_t start_ns = life.now_ns;
		struct event_usage usage;

		run_sampled(&life, 10 * MS, false);
		run(&life, MS / 2, 0);
		life.totals.write_bytes += 4096;
		usage = span(&life, start_ns, life.now_ns);
		bytes += usage.write_bytes;
		assert_near(usage.cpu_ns, life.now_ns - start_ns);
	}
	ck_assert_uint_eq(bytes, 10 * 4096);
}
END_TEST

/* Two busy threads are sampled every 20 ms, one just after the other. */
START_TEST(steps_between_the_samples_of_a_team_get_its_cpu_time)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	struct record_usage other = { .has_process = true };

	for (uint64_t ms = 1; ms <= 2000; ms++) {
		run(&life, MS, 0);
		if (ms % 20 == 0) {
			report(&life);
			account_sample(life.account, &(struct sample){ .time_ns = life.now_ns,
			                                               .tid = PID,
			                                               .weight_ns = 20 * MS });
		} else if (ms % 20 == 1) {
			other.cpu_ns = (life.totals.cpu_ns += 20 * MS) - MS;
			give(&life, (struct record){ RECORD_USAGE, .usage = other });
		}
		if (ms % 5 == 0 && ms > 500)
			ck_assert_double_eq_tol(
				span(&life, life.now_ns - 5 * MS, life.now_ns).cpu_ns, 10 * MS,
				MS / 2);
	}
}
END_TEST

START_TEST(nothing_is_claimed_across_a_gap_or_without_totals)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	struct event_usage usage;

	run_sampled(&life, 10 * MS, false);
	give(&life, (struct record){ RECORD_GAP, .gap = { GAP_LOST, 10 } });
	run(&life, 9 * MS, 0);
	ck_assert(!account_span(life.account, PID, NS_PER_S, life.now_ns, &usage));
	run_sampled(&life, MS, false);
	run_sampled(&life, 10 * MS, false);

	span(&life, NS_PER_S, NS_PER_S + 10 * MS);
	ck_assert(!account_span(life.account, PID, NS_PER_S + 5 * MS, NS_PER_S + 15 * MS, &usage));
	span(&life, NS_PER_S + 20 * MS, NS_PER_S + 30 * MS);
	ck_assert(!account_span(life.account, PID + 1, NS_PER_S, NS_PER_S + 10 * MS, &usage));
	ck_assert(
		!account_span(life.account, PID, life.now_ns, life.now_ns + 5 * NS_PER_S, &usage));
	ck_assert(!account_span(life.account, PID, NS_PER_S / 4, NS_PER_S / 2, &usage));
}
END_TEST

START_TEST(a_long_step_keeps_its_sums_and_is_called_coarse)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	struct event_usage usage;

	for (int i = 0; i < 30000; i++) {
		wait_for(&life, MS, 2 * MS, true);
		run_sampled(&life, MS, false);
	}
	usage = span(&life, NS_PER_S, life.now_ns);
	ck_assert_int_eq(usage.accounting, ACCOUNTING_COARSE);
	assert_near(usage.user_ns, 30000 * MS);
	assert_near(usage.runqueue_ns, 60000 * MS);
	ck_assert_int_eq(span(&life, life.now_ns - 400 * MS, life.now_ns).accounting,
	                 ACCOUNTING_EXACT);
}
END_TEST

START_TEST(spinning_is_told_from_work_also_in_threads_that_have_ended)
{
	CLEANUP(life_done) struct life leader = life_begin(NULL, PID);
	struct life helper = life_begin(leader.account, PID + 1);
	struct life idler = life_begin(leader.account, PID + 2);
	struct event_status status = { 0 };

	run_sampled(&leader, 100 * MS, false);
	run_sampled(&helper, 30 * MS, false);
	run_sampled(&helper, 60 * MS, true);
	run_sampled(&idler, 2 * MS, false);
	assert_near(span(&helper, NS_PER_S, helper.now_ns).spin_ns, 60 * MS);
	assert_near(span(&helper, NS_PER_S + 40 * MS, helper.now_ns).spin_ns, 50 * MS);
	assert_near(span(&leader, NS_PER_S, leader.now_ns).spin_ns, 0);
	give(&helper, (struct record){ .type = RECORD_EXIT });

	account_status(leader.account, &status);
	ck_assert_uint_eq(status.cpu_ns, 100 * MS);
	ck_assert_uint_eq(status.thread_count, 2);
	ck_assert_uint_eq(status.n_threads, 3);
	ck_assert_uint_eq(status.threads[0].tid, PID);
	ck_assert_uint_eq(status.threads[1].work_ns, 30 * MS);
	ck_assert_uint_eq(status.threads[1].spin_ns, 60 * MS);
	ck_assert_uint_eq(status.threads[1].blocked_ns, 0);
	ck_assert_uint_eq(status.threads[2].blocked_ns, 98 * MS);
}
END_TEST

/* Four threads use up a quota in 30 ms of each 100, and the count is read in the next period. */
START_TEST(throttling_goes_to_the_steps_that_waited_and_fits_into_them)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	uint64_t start_ns = life.now_ns;

	for (int period = 0; period < 20; period++) {
		run_sampled(&life, 30 * MS, false);
		wait_for(&life, 0, 70 * MS, true);
		report(&life);
		life.totals.throttled_ns += 280 * MS;
	}
	run_sampled(&life, 30 * MS, false);

	for (int step = 0; step < 40; step++) {
		uint64_t end_ns = start_ns + (step % 2 ? 80 : 20) * MS;
		struct event_usage usage;

		ck_assert(account_span(life.account, PID, start_ns, end_ns, &usage));
		ck_assert_uint_eq(usage.throttled_ns, step % 2 ? 70 * MS : 0);
		start_ns = end_ns;
	}
}
END_TEST

START_TEST(a_stop_belongs_to_the_step_in_which_it_was_seen)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID);
	uint64_t start_ns = life.now_ns;
	struct event_usage usage;

	run_sampled(&life, 5 * MS, false);
	life.now_ns += 2000 * MS;
	give(&life, (struct record){ RECORD_HOLD, .hold = { ACTIVITY_STOPPED, 0 } });
	ck_assert_int_eq(account_hold(life.account), ACTIVITY_STOPPED);
	life.now_ns -= 2000 * MS;
	wait_for(&life, 9000 * MS, 0, true);
	run_sampled(&life, 10 * MS, false);
	wait_for(&life, 20 * MS, 0, true);
	run_sampled(&life, 5 * MS, false);
	give(&life, (struct record){ .type = RECORD_HOLD });

	ck_assert(account_span(life.account, PID, start_ns, start_ns + 9010 * MS, &usage));
	ck_assert_uint_eq(usage.stopped_ns, 9000 * MS);
	ck_assert(account_span(life.account, PID, start_ns + 9010 * MS, life.now_ns, &usage));
	ck_assert_uint_eq(usage.blocked_ns, 20 * MS);
	ck_assert_uint_eq(usage.stopped_ns, 0);
}
END_TEST

START_TEST(what_an_exiting_thread_reports_does_not_undo_its_work)
{
	CLEANUP(life_done) struct life life = life_begin(NULL, PID + _i);
	struct event_status status = { 0 };

	run_sampled(&life, 50 * MS, false);
	give(&life, (struct record){ .type = RECORD_EXIT });
	life.totals = (struct record_usage){ .has_thread = true };
	run(&life, MS, 0);
	report(&life);

	account_status(life.account, &status);
	ck_assert_uint_eq(status.n_threads, 1);
	ck_assert_uint_eq(status.threads->work_ns, 50 * MS);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, what_an_exiting_thread_reports_does_not_undo_its_work, 0, 2);
	tcase_add_test(tests, throttling_goes_to_the_steps_that_waited_and_fits_into_them);
	tcase_add_test(tests, a_stop_belongs_to_the_step_in_which_it_was_seen);
	tcase_add_test(tests, each_wait_falls_in_the_step_that_held_it);
	tcase_add_test(tests, waits_too_short_to_report_come_from_the_totals);
	tcase_add_test(tests, counts_after_the_latest_totals_are_late_and_not_lost);
	tcase_add_test(tests, steps_between_the_samples_of_a_team_get_its_cpu_time);
	tcase_add_test(tests, nothing_is_claimed_across_a_gap_or_without_totals);
	tcase_add_test(tests, a_long_step_keeps_its_sums_and_is_called_coarse);
	tcase_add_test(tests, spinning_is_told_from_work_also_in_threads_that_have_ended);
}
