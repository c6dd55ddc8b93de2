/* SPDX-License-Identifier: MIT */
#include "analysis/account/tally.h"
#include "test.h"
#include <math.h>

static const char *const names[] = { "instructions:u", "cycles:u", "cache-misses" };

START_TEST(an_iteration_and_its_phases_get_their_rates)
{
	CLEANUP(tally_freep) struct tally *tally = NULL;
	const struct event_counters *counters;
	struct sample samples[] = {
		{ .phase = 1, .counters = { 3000, 1000, 0 } },
		{ .phase = 2, .counters = { 1000, 1000, 40 } },
		{ .phase = 2, .counters = { 9, 9, 9 }, .memory_only = true },
	};

	ck_assert_int_eq(tally_new(names, ELEMENTSOF(names), &tally), 0);
	counters = tally_add(tally, samples, ELEMENTSOF(samples));
	ck_assert_double_eq(counters->ipc, 2);
	ck_assert_double_eq(counters->cache_mpki, 10);
	ck_assert_double_nan(counters->branch_mpki);
	ck_assert_str_eq(counters->counts[2].name, "cache-misses");
	ck_assert_double_eq(counters->counts[2].value, 40);
	ck_assert_double_nan(tally_phase(tally, 2)->cpi_cv);

	samples[1].counters[1] = 3000;
	tally_add(tally, samples, ELEMENTSOF(samples));
	ck_assert_double_eq(tally_phase(tally, 1)->ipc, 3);
	ck_assert_double_eq(tally_phase(tally, 1)->cpi_cv, 0);
	ck_assert_double_eq(tally_phase(tally, 2)->ipc, 0.5);
	ck_assert_double_eq_tol(tally_phase(tally, 2)->cpi_cv, M_SQRT2 / 2, 1e-9);
	ck_assert_ptr_null(tally_phase(tally, 3));
	ck_assert_ptr_null(tally_add(tally, NULL, 0));
}
END_TEST

START_TEST(a_phase_in_use_outlasts_those_that_pass)
{
	CLEANUP(tally_freep) struct tally *tally = NULL;

	ck_assert_int_eq(tally_new(names, 1, &tally), 0);
	for (uint64_t phase = 2; phase < 1002; phase++) {
		struct sample samples[] = { { .phase = phase }, { .phase = 1, .counters = { 1 } } };

		tally_add(tally, samples, ELEMENTSOF(samples));
	}
	ck_assert_double_eq(tally_phase(tally, 1)->counts[0].value, 1000);
	ck_assert_ptr_null(tally_phase(tally, 2));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, an_iteration_and_its_phases_get_their_rates);
	tcase_add_test(tests, a_phase_in_use_outlasts_those_that_pass);
}
