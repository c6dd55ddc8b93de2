/* SPDX-License-Identifier: MIT */

/* The stages that weigh one level's evidence: the judge, cycles and the program's counter. */

#include "analysis/loop/count.h"
#include "analysis/loop/cycle.h"
#include "analysis/loop/effort.h"
#include "test.h"
#include "util/rng.h"
#include <math.h>

#define MS 1e6
#define SEEDS 200

static struct evidence evidence;
static struct round_profile profiles[EVIDENCE_ROUNDS];

static void begin(void)
{
	evidence = (struct evidence){ .ticked = true };
	memset(profiles, 0, sizeof(profiles));
}

static struct round *add_round(double length_ns)
{
	struct round *round = &evidence.rounds[evidence.n_rounds];

	*round = (struct round){ length_ns, length_ns, false, &profiles[evidence.n_rounds] };
	evidence.n_unbroken = ++evidence.n_rounds;
	return round;
}

/* At 100 Hz. */
static void work(struct rng *rng, size_t bin, double length_ns)
{
	struct round *round = &evidence.rounds[evidence.n_rounds - 1];

	length_ns *= exp(0.05 * rng_normal(rng));
	round->busy_ns = round->length_ns += length_ns;
	for (unsigned ms = 0; ms < length_ns / MS; ms++)
		profiles[evidence.n_rounds - 1].bins[bin] += rng_uniform(rng) < 0.1;
}

START_TEST(a_loop_without_a_hit_is_silent)
{
	evidence = (struct evidence){ .open_ns = 3000 * MS };
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_SILENT);
}

START_TEST(three_steady_rounds_convince_and_two_do_not)
{
	begin();
	add_round(100 * MS);
	add_round(104 * MS);
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_PENDING);
	add_round(98 * MS);
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_STEPS);

	evidence.attempts = 4;
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_PENDING);
}

START_TEST(rounds_that_vary_tenfold_are_steps)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct rng rng = { seed };

		begin();
		for (int i = 0; i < 24; i++)
			add_round(10 * MS * pow(10, rng_uniform(&rng)));
		ck_assert_int_eq(judge(&evidence).kind, VERDICT_STEPS);
	}
}

START_TEST(rounds_that_vary_fivefold_are_no_steps_in_mostly_new_code)
{
	struct evidence varied = { .ticked = true, .n_rounds = EVIDENCE_ROUNDS };
	struct rng rng = { 1 };

	FOREACH(round, varied.rounds, varied.n_rounds)
		round->length_ns = round->busy_ns = 1e7 * pow(5, rng_uniform(&rng));
	ck_assert_int_eq(judge(&varied).kind, VERDICT_STEPS);
	varied.novelty = 0.7;
	ck_assert_int_eq(judge(&varied).kind, VERDICT_PENDING);
}
END_TEST

START_TEST(rounds_that_grow_a_thousandfold_are_steps)
{
	begin();
	for (int i = 0; i < 20; i++)
		add_round(MS * pow(1000, i / 19.0));
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_STEPS);
}

/* As a compiler's functions do. It is asked after each round, as it would be live. */
START_TEST(rounds_of_any_length_seldom_pass_for_steps)
{
	unsigned passed = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct rng rng = { seed };
		enum verdict_kind kind = VERDICT_PENDING;

		begin();
		while (kind == VERDICT_PENDING && evidence.n_rounds < EVIDENCE_ROUNDS) {
			add_round(0.1 * MS * pow(1e4, rng_uniform(&rng)));
			kind = judge(&evidence).kind;
		}
		ck_assert_int_ne(kind, VERDICT_PENDING);
		passed += kind == VERDICT_STEPS;
	}
	ck_assert_uint_le(passed, SEEDS / 40);
}

START_TEST(rounds_in_ever_new_code_are_unlike)
{
	begin();
	for (int i = 0; i < 8; i++)
		add_round(100 * MS)->novel = true;
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_UNLIKE);
}

START_TEST(waits_do_not_make_equal_work_unlike)
{
	struct verdict verdict;

	begin();
	for (int i = 0; i < 20; i++)
		add_round(i % 2 ? 4 * MS : 196 * MS)->busy_ns = 4 * MS;
	verdict = judge(&evidence);
	ck_assert_int_eq(verdict.kind, VERDICT_STEPS);
	ck_assert_double_eq_tol(verdict.mean_ns, 100 * MS, 1);
}

START_TEST(rounds_of_microseconds_are_hot)
{
	begin();
	for (int i = 0; i < 15; i++)
		add_round(2000);
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_HOT);
}

START_TEST(a_round_that_dwarfs_all_before_has_outgrown_them)
{
	begin();
	for (int i = 0; i < 5; i++)
		add_round(10 * MS);
	evidence.open_ns = 30 * MS;
	ck_assert(!judge(&evidence).outgrown);
	evidence.open_ns = 300 * MS;
	ck_assert(judge(&evidence).outgrown);
}

START_TEST(extra_work_in_every_third_round_is_never_parts)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct rng rng = { seed };

		begin();
		for (int i = 0; i < EVIDENCE_ROUNDS; i++) {
			add_round(0);
			for (size_t bin = 0; bin <= seed % 8; bin++)
				work(&rng, bin, 12 * MS / (double)(1 + seed % 8));
			if (i % 3 == 0)
				work(&rng, 9, 30 * MS);
		}
		ck_assert_uint_eq(cycle_find(&evidence).rounds, 3);
		ck_assert_int_ne(cycle_find(&evidence).kind, CYCLE_PARTS);
	}
}

START_TEST(different_work_in_turn_is_parts)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct rng rng = { seed };

		begin();
		for (size_t i = 0; i < EVIDENCE_ROUNDS; i++) {
			add_round(0);
			work(&rng, 0, 2 * MS);
			work(&rng, 1 + i % 4, (double[]){ 4, 30, 8, 4 }[i % 4] * MS);
		}
		ck_assert_uint_eq(cycle_find(&evidence).rounds, 4);
		ck_assert_int_eq(cycle_find(&evidence).kind, CYCLE_PARTS);
	}
}

START_TEST(a_counter_is_trusted_only_while_it_keeps_step)
{
	struct counter counter = { 0 };

	counter_compare(&counter, &(struct progress){ .rounds = 400, .from_start = true }, 0);
	ck_assert_uint_eq(counter_done(&counter, 0), 0);
	for (uint64_t hit = 3; hit < 15; hit += 3)
		counter_compare(&counter,
		                &(struct progress){ .rounds = 400 + hit, .from_start = true }, hit);
	ck_assert_uint_eq(counter_done(&counter, 20), 420);

	counter_compare(&counter, &(struct progress){ .rounds = 7, .from_start = true }, 21);
	ck_assert_uint_eq(counter_done(&counter, 21), 421);
	counter_compare(&counter, &(struct progress){ .rounds = 7, .from_start = true }, 22);
	ck_assert_uint_eq(counter_done(&counter, 22), 0);
}

/* Round n begins at 10 n ms. Each reading is asked for in one round, and takes place in the next.
 */
START_TEST(a_late_reading_is_of_the_round_in_which_it_took_place)
{
	CLEANUP(freep) struct count *count = calloc(1, sizeof(*count));
	bool straddles = _i;

	*count = (struct count){ .probe.granted = 100, .parts = 1 };
	for (uint64_t round = 1; round <= 10; round++) {
		uint64_t began_ns = round * 10 * MS;
		struct progress late = { .rounds = round + 1,
			                 .from_start = true,
			                 .read_from_ns = began_ns + (straddles ? 9 : 11) * MS,
			                 .read_until_ns = began_ns + 12 * MS };

		count_place_reading(count, began_ns);
		count_hit(count, (struct instant){ began_ns, began_ns, began_ns }, true, true);
		if (round % 2)
			count_take_reading(count, &late);
	}
	ck_assert_uint_eq(counter_done(&count->counter, count->n_hits - 1), straddles ? 0 : 10);
}
END_TEST

/* Two loaders deliver together, so steps of equal work take 4 and 55 ms in turn. */
START_TEST(exact_rounds_are_not_blurred_by_estimated_ones_before_them)
{
	CLEANUP(freep) struct count *count = calloc(1, sizeof(*count));
	struct instant at = { 0 };

	count->novelty = 0.5;
	for (int i = 0; i < 44; i++) {
		bool exact = i >= 20;
		uint64_t length_ns = !exact ? 29 * MS : i % 2 ? 55 * MS : 4 * MS;

		at.own_ns = at.time_ns += length_ns;
		at.busy_ns += exact ? 4 * MS : i % 2 * length_ns;
		count_note_mark(count, &(struct record_mark){ .kind = exact ? MARK_EXACT
		                                                            : MARK_ESTIMATED });
		ck_assert(count_hit(count, at, true, false));
	}
	count_evidence(count, at, &evidence);
	ck_assert_int_eq(judge(&evidence).kind, VERDICT_STEPS);
}
END_TEST

START_TEST(short_estimated_rounds_in_new_code_are_no_lasting_loop)
{
	evidence = (struct evidence){ .n_rounds = EVIDENCE_ROUNDS,
		                      .ticked = true,
		                      .estimated = true,
		                      .novelty = _i ? 0.6 : 0.1 };
	FOREACH(round, evidence.rounds, EVIDENCE_ROUNDS)
		*round = (struct round){ .length_ns = MS, .busy_ns = MS };
	ck_assert(judge(&evidence).seasoned == !_i);
}
END_TEST

START_TEST(a_break_does_not_undo_that_the_program_counts_its_rounds)
{
	struct counter counter = { 0 };

	for (uint64_t hit = 0; hit < 2; hit++) {
		ck_assert(!counter.has_agreed);
		counter_compare(&counter, &(struct progress){ .rounds = 7 + hit }, hit);
	}
	counter_break(&counter);
	ck_assert(counter.has_agreed && !counter_agrees(&counter));
}
END_TEST

START_TEST(only_the_first_dense_look_at_unreadable_code_is_on_credit)
{
	struct effort effort = { .blind = _i, .familiarity = 1 };

	effort_search_due(&effort, true);
	ck_assert((effort.rate_hz > 0) == _i && effort_may_borrow(&effort) == _i);
	for (int second = 0; second < 100; second++) {
		effort.spent_ns += NS_PER_S;
		effort_search_due(&effort, true);
		ck_assert_double_eq(effort.rate_hz, 0);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_loop_without_a_hit_is_silent);
	tcase_add_test(tests, three_steady_rounds_convince_and_two_do_not);
	tcase_add_test(tests, rounds_that_vary_tenfold_are_steps);
	tcase_add_test(tests, rounds_that_vary_fivefold_are_no_steps_in_mostly_new_code);
	tcase_add_test(tests, rounds_that_grow_a_thousandfold_are_steps);
	tcase_add_test(tests, rounds_of_any_length_seldom_pass_for_steps);
	tcase_add_test(tests, rounds_in_ever_new_code_are_unlike);
	tcase_add_test(tests, waits_do_not_make_equal_work_unlike);
	tcase_add_test(tests, rounds_of_microseconds_are_hot);
	tcase_add_test(tests, a_round_that_dwarfs_all_before_has_outgrown_them);
	tcase_add_test(tests, extra_work_in_every_third_round_is_never_parts);
	tcase_add_test(tests, different_work_in_turn_is_parts);
	tcase_add_test(tests, a_counter_is_trusted_only_while_it_keeps_step);
	tcase_add_loop_test(tests, a_late_reading_is_of_the_round_in_which_it_took_place, 0, 2);
	tcase_add_loop_test(tests, short_estimated_rounds_in_new_code_are_no_lasting_loop, 0, 2);
	tcase_add_test(tests, a_break_does_not_undo_that_the_program_counts_its_rounds);
	tcase_add_test(tests, exact_rounds_are_not_blurred_by_estimated_ones_before_them);
	tcase_add_loop_test(tests, only_the_first_dense_look_at_unreadable_code_is_on_credit, 0, 2);
}
