/* SPDX-License-Identifier: MIT */

/* Seeded runs whose truth is known, held against what the analyses say of them. */

#include "insight/compare.h"
#include "insight/study.h"
#include "test.h"
#include "util/rng.h"
#include <math.h>

#define MS 1e6

enum {
	FORCES = 1,
	REBUILD,
};

struct writer {
	struct run run;
	struct rng rng;
	uint64_t seq;
	uint64_t now_ns;
	uint64_t index;
	uint64_t loop;
};

static void writer_done(struct writer *writer)
{
	run_done(&writer->run);
}

static void emit(struct writer *writer, struct event event)
{
	event.job_id = "job";
	event.pid = 1;
	event.seq = ++writer->seq;
	event.time_ns = writer->now_ns;
	if (run_add(&writer->run, &event) < 0)
		ck_abort();
}

/* Phase times come from one sample every 5 ms, as they do at 200 Hz. */
static void step(struct writer *writer, double forces_ns, double rebuild_ns, double runqueue_ns)
{
	double work_ns = forces_ns + rebuild_ns, samples[2] = { 0 };
	struct event_usage usage = { ACCOUNTING_EXACT, work_ns, .runqueue_ns = runqueue_ns };
	struct event_phase_time times[2];
	uint64_t start_ns = writer->now_ns;

	for (uint64_t at_ns = rng_below(&writer->rng, 5 * MS); at_ns < work_ns; at_ns += 5 * MS)
		samples[at_ns >= forces_ns]++;
	writer->now_ns += work_ns + runqueue_ns;
	for (int i = 0; i < 2; i++)
		times[i] = (struct event_phase_time){ FORCES + i,
			                              (work_ns + runqueue_ns) * samples[i] /
			                                      MAX(samples[0] + samples[1], 1) };
	emit(writer, (struct event){ EVENT_ITERATION,
	                             .iteration = { writer->loop, writer->index++, 1, start_ns,
	                                            writer->now_ns, .exact = true, .usage = &usage,
	                                            .phases = times, .n_phases = 2 } });
}

static const struct run_loop *main_loop(struct writer *writer)
{
	ck_assert_int_eq(run_settle(&writer->run), 0);
	return run_process_main_loop(run_lead(&writer->run));
}

START_TEST(rebuilds_and_preemptions_of_one_length_are_told_apart)
{
	CLEANUP(writer_done) struct writer writer = { .rng = { _i } };
	CLEANUP(slow_steps_done) struct slow_steps slow = { 0 };
	enum cause truth[600];
	const struct run_loop *loop;
	struct verdict verdict;

	emit(&writer, (struct event){ EVENT_SOURCE, .source.rate_hz = 200 });
	for (size_t i = 0, rebuild = 10; i < ELEMENTSOF(truth); i++) {
		truth[i] = i == rebuild                     ? CAUSE_EXTRA_PHASE
		           : rng_below(&writer.rng, 5) == 0 ? CAUSE_RUNQUEUE
		                                            : 0;
		rebuild += i == rebuild ? 6 + rng_below(&writer.rng, 14) : 0;
		step(&writer, (13 + 0.3 * rng_normal(&writer.rng)) * MS,
		     25 * MS * (truth[i] == CAUSE_EXTRA_PHASE),
		     25 * MS * (truth[i] == CAUSE_RUNQUEUE));
	}

	loop = main_loop(&writer);
	ck_assert_int_eq(slow_steps_init(&slow, &writer.run, run_lead(&writer.run), loop), 0);
	FOREACH(each, loop->steps, loop->n_steps) {
		slow_steps_judge(&slow, each, &verdict);
		ck_assert_int_eq(verdict.slow ? verdict.reasons[0].cause : 0, truth[each->index]);
		ck_assert_int_eq(verdict.routine != NULL, truth[each->index] == CAUSE_EXTRA_PHASE);
	}
}
END_TEST

START_TEST(an_outsize_case_of_a_routine_is_not_routine)
{
	CLEANUP(writer_done) struct writer writer = { 0 };
	CLEANUP(slow_steps_done) struct slow_steps slow = { 0 };
	struct verdict worst[3];

	for (int i = 1; i <= 200; i++)
		step(&writer, 20 * MS, i == 100 ? 400 * MS : i % 20 == 0 ? 30 * MS : 0, 0);
	ck_assert_int_eq(
		slow_steps_init(&slow, &writer.run, run_lead(&writer.run), main_loop(&writer)), 0);
	ck_assert_double_eq(slow.patterns[0].every, 20);
	ck_assert_uint_eq(slow_steps_worst(&slow, SLOW_UNUSUAL, worst, 3), 1);
	ck_assert_uint_eq(worst[0].step->index, 99);
}
END_TEST

START_TEST(warm_up_is_set_aside_and_drift_is_measured)
{
	CLEANUP(writer_done) struct writer writer = { .rng = { _i } };
	struct pace pace;

	for (int i = 0; i < 330; i++)
		step(&writer,
		     (i < 30 ? 40 : 20 + 0.01 * (i - 30) + 0.2 * rng_normal(&writer.rng)) * MS, 0,
		     0);
	ck_assert_int_eq(pace_measure(main_loop(&writer), 0, &pace), 0);
	ck_assert_uint_eq(pace.n_warmup, 30);
	ck_assert_double_eq_tol(pace.trend, 22.5 / 20.5 - 1, 0.01);
}
END_TEST

/* Each step's noise is for the most part that of the step before. */
static void write_correlated(struct writer *writer, double mean_ms)
{
	double noise = 0;

	for (int i = 0; i < 300; i++) {
		noise = 0.7 * noise + 0.5 * rng_normal(&writer->rng);
		step(writer, (mean_ms + noise) * MS, 0, 0);
	}
	main_loop(writer);
}

static struct comparison_side side_of(struct writer *writer)
{
	return (struct comparison_side){ .run = &writer->run,
		                         .process = run_lead(&writer->run),
		                         .loop = main_loop(writer) };
}

START_TEST(the_interval_of_a_change_holds_the_truth)
{
	int covered = 0;

	for (uint64_t seed = 0; seed < 100; seed++) {
		CLEANUP(writer_done)
		struct writer a = { .rng = { seed } }, b = { .rng = { seed + 1000 } };
		CLEANUP(comparison_done) struct comparison comparison = { 0 };

		write_correlated(&a, 20);
		write_correlated(&b, 21);
		ck_assert_int_eq(comparison_init(&comparison, side_of(&a), side_of(&b), NULL), 0);
		ck_assert_double_gt(comparison.step_ns.low, 0);
		covered += comparison.step_ns.low <= MS && comparison.step_ns.high >= MS;
	}
	ck_assert_int_ge(covered, 88);
}
END_TEST

START_TEST(a_loop_lives_on_in_the_one_that_replaces_it)
{
	CLEANUP(writer_done) struct writer writer = { .loop = 1 };

	emit(&writer, (struct event){ EVENT_LOOP, .loop = { 1, LOOP_FOUND, .main = true } });
	step(&writer, MS, 0, 0);
	emit(&writer,
	     (struct event){ EVENT_LOOP, .loop = { 2, LOOP_FOUND, .replaces = 1, .main = true } });
	emit(&writer, (struct event){ EVENT_LOOP, .loop = { 1, .state = LOOP_LOST } });
	emit(&writer, (struct event){ EVENT_LOOP, .loop = { 3, .state = LOOP_FOUND } });
	for (writer.loop = 2; writer.loop <= 3; writer.loop++)
		step(&writer, 10 * MS * writer.loop, 0, 0);

	ck_assert_uint_eq(main_loop(&writer)->id, 2);
	ck_assert_uint_eq(main_loop(&writer)->iterations, 2);
	ck_assert(!main_loop(&writer)->lost);
}
END_TEST

static void announce(struct writer *writer, uint64_t loop, uint64_t parent, bool main)
{
	emit(writer,
	     (struct event){ EVENT_LOOP, .loop = { loop, LOOP_CHANGED, parent, .main = main } });
	writer->loop = loop;
}

START_TEST(an_inner_loop_gives_way_to_the_level_around_it)
{
	CLEANUP(writer_done) struct writer writer = { 0 };

	announce(&writer, 2, 1, true);
	for (int i = 0; i < 100; i++)
		step(&writer, MS, 0, 0);
	announce(&writer, 2, 1, false);
	announce(&writer, 1, 0, true);
	ck_assert_uint_eq(main_loop(&writer)->id, 2);
	step(&writer, 20 * MS, 0, 0);
	ck_assert_uint_eq(main_loop(&writer)->id, 1);
}
END_TEST

START_TEST(of_loops_that_take_turns_the_longest_is_the_subject)
{
	CLEANUP(writer_done) struct writer writer = { 0 };

	announce(&writer, 2, 1, true);
	step(&writer, 30 * MS, 0, 0);
	announce(&writer, 2, 1, false);
	announce(&writer, 3, 1, true);
	step(&writer, 10 * MS, 0, 0);
	announce(&writer, 1, 0, false);
	step(&writer, 40 * MS, 0, 0);
	ck_assert_uint_eq(main_loop(&writer)->id, 2);
	ck_assert_uint_eq(run_process_latest_loop(run_lead(&writer.run))->id, 3);

	emit(&writer, (struct event){ EVENT_SUMMARY, .status.main_loop = 3 });
	ck_assert_uint_eq(main_loop(&writer)->id, 3);
}
END_TEST

START_TEST(a_bounded_run_keeps_its_latest_steps_whole)
{
	CLEANUP(writer_done) struct writer writer = { .run.max_steps = 16 };
	const struct run_loop *loop;

	for (int i = 0; i < 1000; i++)
		step(&writer, (10 + i) * MS, 0, 0);
	loop = main_loop(&writer);
	ck_assert_uint_eq(loop->iterations, 1000);
	ck_assert_uint_le(loop->n_parts, 32);
	ck_assert_uint_eq(loop->steps[loop->n_steps - 1].index, 999);
	FOREACH(each, loop->steps, loop->n_steps)
		ck_assert_double_eq_tol(loop->parts[each->first_part].ns, (10 + each->index) * MS,
		                        100);
}
END_TEST

START_TEST(a_thinned_run_still_stands_for_all_its_steps)
{
	CLEANUP(writer_done) struct writer all = { .rng = { 1 } };
	CLEANUP(writer_done)
	struct writer few = { .run = { .max_steps = 4096, .thins = true }, .rng = { 1 } };
	CLEANUP(study_done) struct study whole = { 0 };
	CLEANUP(study_done) struct study thinned = { 0 };

	for (int i = 0; i < 100000; i++) {
		double forces_ns = (10 + i / 1e4) * MS, rebuild_ns = i % 4 == 1 ? 20 * MS : 0;

		step(&all, forces_ns, rebuild_ns, 0);
		step(&few, forces_ns, rebuild_ns, 0);
	}
	ck_assert_int_eq(study_init(&whole, &all.run, run_lead(&all.run), main_loop(&all)), 0);
	ck_assert_int_eq(study_init(&thinned, &few.run, run_lead(&few.run), main_loop(&few)), 0);

	ck_assert_uint_le(thinned.loop->n_steps, 4096);
	ck_assert_uint_le(thinned.loop->n_parts, 2 * 4096);
	ck_assert_uint_eq(thinned.iterations, 100000);
	ck_assert_double_eq_tol(
		thinned.slow.baseline.pace.median_ns / whole.slow.baseline.pace.median_ns, 1, 0.03);
	ck_assert_double_eq_tol(thinned.phases->share, whole.phases->share, 0.02);
}
END_TEST

START_TEST(neither_the_start_up_nor_a_spinning_helper_is_the_hottest_phase)
{
	const struct event_thread threads[] = { { 2, .spin_ns = 9000 },
		                                { 1, .work_ns = 3000, .spin_ns = 90 } };
	const struct event_phase_profile profile[] = {
		{ 1, "spin", PHASE_KIND_WAITING, .share = 0.7, .iteration_ns = NAN },
		{ 2, "set-up", .share = 0.2, .iteration_ns = NAN },
		{ 3, "solve", .share = 0.1, .iteration_ns = 5 * MS },
	};
	struct event_status status = {
		.threads = threads, .n_threads = 2, .profile = profile, .n_profile = 3
	};
	double share;

	ck_assert_str_eq(study_hottest(&status, &share)->label, "set-up");
	status.main_loop = 1;
	ck_assert_str_eq(study_hottest(&status, &share)->label, "solve");
	ck_assert_double_eq(share, 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_thinned_run_still_stands_for_all_its_steps);
	tcase_add_test(tests, neither_the_start_up_nor_a_spinning_helper_is_the_hottest_phase);
	tcase_add_loop_test(tests, rebuilds_and_preemptions_of_one_length_are_told_apart, 0, 5);
	tcase_add_test(tests, an_outsize_case_of_a_routine_is_not_routine);
	tcase_add_loop_test(tests, warm_up_is_set_aside_and_drift_is_measured, 0, 5);
	tcase_add_test(tests, the_interval_of_a_change_holds_the_truth);
	tcase_add_test(tests, a_loop_lives_on_in_the_one_that_replaces_it);
	tcase_add_test(tests, an_inner_loop_gives_way_to_the_level_around_it);
	tcase_add_test(tests, of_loops_that_take_turns_the_longest_is_the_subject);
	tcase_add_test(tests, a_bounded_run_keeps_its_latest_steps_whole);
}
