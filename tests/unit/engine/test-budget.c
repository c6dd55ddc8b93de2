/* SPDX-License-Identifier: MIT */
#include "engine/budget.h"
#include "test.h"
#include "util/clock.h"

/* What a minute of a job costs, whose every sample brings so many of loads and stores with it. */
static double overhead_with(int memory_samples)
{
	struct costs costs = { .sample_ns = 10e3, .stack_sample_ns = 10e3, .own_cpu_ns = 1 };
	struct budget budget;

	budget_init(&budget, 0.01);
	budget_settle(&budget, &costs);
	for (int second = 0; second < 60; second++) {
		double rate_hz = budget_rate_hz(&budget, &(struct demand){ .rate_hz = 8000 });

		for (int i = 0; i < (int)rate_hz; i++) {
			budget_sample(&budget, (uint64_t)(NS_PER_S / rate_hz), false);
			for (int j = 0; j < memory_samples; j++)
				budget_memory_sample(&budget);
		}
		budget_settle(&budget, &costs);
	}
	return budget_recent_overhead(&budget);
}

START_TEST(samples_of_memory_are_paid_from_the_same_budget)
{
	ck_assert_double_eq_tol(overhead_with(_i), 0.0085, 0.0005);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, samples_of_memory_are_paid_from_the_same_budget, 0, 3);
}
