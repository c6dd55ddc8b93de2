/* SPDX-License-Identifier: MIT */
#include "stats/bracket.h"
#include "test.h"
#include "util/clock.h"
#include "util/rng.h"
#include <math.h>

#define ROUNDS 2000

static const struct {
	double period_ms, factor,
		pace_ms;  /* lengths vary by the factor; looks are at least so far apart */
	double error_max; /* the mean, as a part of the period */
	double looks_max; /* in a round */
} cases[] = {
	{ 100, 1.02, 2, 0.02, 4 },
	{ 100, 5, 2, 0.06, 12 },
	{ 40, 1.1, 15, 0.08, 3 },
	{ 5, 1.05, 15, 0.3, 0.4 },
};

START_TEST(each_round_is_placed_near_its_end_with_few_looks)
{
	static double ends_ns[ROUNDS + 100];
	struct bracket bracket = { .looked_ns = NS_PER_S };
	double period_ns = cases[_i].period_ms * NS_PER_MS, at_ns = NS_PER_S, error_ns = 0;
	struct rng rng = { 1 };
	size_t placed = 0, looks = 0;

	FOREACH(end_ns, ends_ns, ELEMENTSOF(ends_ns))
		*end_ns = at_ns += period_ns * pow(cases[_i].factor, rng_uniform(&rng) - 0.5);

	for (; placed < ROUNDS; looks++) {
		uint64_t before_ns = bracket.looked_ns, rounds = 0;
		uint64_t now_ns = MAX(bracket_next_look_ns(&bracket, NS_PER_S),
		                      before_ns + (uint64_t)(cases[_i].pace_ms * NS_PER_MS));
		double spacing_ns;

		while (ends_ns[placed + rounds] <= (double)now_ns)
			rounds++;
		spacing_ns = bracket_place(&bracket, now_ns, rounds);
		while (rounds-- > 0) {
			double time_ns = (double)bracket.boundary_ns - spacing_ns * (double)rounds;

			ck_assert(time_ns >= (double)before_ns && time_ns <= (double)now_ns);
			error_ns += fabs(time_ns - ends_ns[placed++]);
		}
	}
	ck_assert_double_le(error_ns / ROUNDS / period_ns, cases[_i].error_max);
	ck_assert_double_le((double)looks / ROUNDS, cases[_i].looks_max);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_round_is_placed_near_its_end_with_few_looks, 0,
	                    ELEMENTSOF(cases));
}
