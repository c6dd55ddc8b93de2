/* SPDX-License-Identifier: MIT */
#include "../test.h"
#include "analysis/work/stint.h"

#define STEP_NS UINT64_C(1000)

static struct stint_hit hits[1024];

/* Armed in the middle of the first step. Step i has as many hits as digit i says. */
static struct stint_span count(const char *steps, uint32_t granted, bool exact)
{
	static struct stint stint;

	stint = (struct stint){ .errand.hits = granted, .hits = hits };
	stint_hit(&stint, &(struct record){ .time_ns = STEP_NS / 2, .mark.kind = MARK_ARMED });
	for (uint64_t i = 0; steps[i]; i++) {
		for (int k = 0; k < steps[i] - '0'; k++)
			stint_hit(&stint, &(struct record){ .time_ns = i * STEP_NS + 600 + k });
		stint_step(&stint, &(struct step){ .count = 1,
		                                   .start_ns = i * STEP_NS,
		                                   .end_ns = (i + 1) * STEP_NS,
		                                   .exact = exact });
	}
	return stint_span(&stint);
}

START_TEST(a_step_that_was_not_seen_whole_does_not_count)
{
	struct stint_span span = count("13333", 9, true);

	ck_assert_uint_eq(span.n_steps, 2);
	ck_assert_uint_eq(span.n_hits, 6);
	ck_assert_ptr_eq(span.hits, hits + 1);
	ck_assert_uint_eq(span.cycle, 1);
}

START_TEST(only_whole_cycles_count)
{
	struct stint_span span = count("0445444454444544", 1024, true);

	ck_assert_uint_eq(span.cycle, 5);
	ck_assert_double_eq((double)span.n_hits / span.count, 4.2);
	span = count("044544445444", 1024, true);
	ck_assert_double_eq((double)span.n_hits / span.count, 4.2);
}

START_TEST(one_odd_step_is_no_cycle)
{
	ck_assert_uint_eq(count("0444454444", 1024, true).cycle, 0);
	ck_assert_uint_eq(count("0544444444", 1024, true).cycle, 0);
}

START_TEST(a_hit_across_an_estimated_boundary_is_made_up_for)
{
	struct stint_span span = count("0102110211110", 1024, false);

	ck_assert_double_eq((double)span.n_hits / span.count, 1);
	ck_assert_uint_eq(count("0100010001000", 1024, false).cycle, 0);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_step_that_was_not_seen_whole_does_not_count);
	tcase_add_test(tests, only_whole_cycles_count);
	tcase_add_test(tests, one_odd_step_is_no_cycle);
	tcase_add_test(tests, a_hit_across_an_estimated_boundary_is_made_up_for);
}
