/* SPDX-License-Identifier: MIT */
#include "insight/forecast/trial.h"
#include "insight/forecast/tuner.h"
#include "test.h"
#include "util/rng.h"

#define RUNS 40
#define NOISE 0.015

enum landscape {
	BOWL,
	VALLEY,     /* the axes interact */
	CLIFF,      /* faster and faster, until a cache overflows; beyond that it fails */
	CATEGORIES, /* of very different speed */
	LANDSCAPES,
};

static double true_time(enum landscape landscape, const struct tuner *tuner, size_t setting,
                        uint64_t seed)
{
	double x = (double)tuner_level(tuner, setting, 0) - seed % 6;
	double y = (double)tuner_level(tuner, setting, 1) - seed / 6 % 6;

	switch (landscape) {
	case BOWL:
		return 1 + 0.08 * x * x + 0.06 * y * y;
	case VALLEY:
		return 1 + 0.1 * (x - y) * (x - y) + 0.015 * (x + y) * (x + y);
	case CLIFF:
		return x > 2 ? NAN : (x > 0 ? 1.6 : exp(-0.15 * x)) * (1 + 0.03 * y * y);
	default:
		return (1 + 0.06 * x * x) *
		       (y == 0 ? 1 : 1.2 + hash_u64(seed + (int)y + 6) % 10 * 0.2);
	}
}

START_TEST(a_few_trials_come_close_to_the_best)
{
	unsigned close = 0, trials = 0;

	for (uint64_t seed = 0; seed < RUNS; seed++) {
		struct tuner tuner = { .axes = { { 6, false }, { 6, _i == CATEGORIES } },
			               .n_axes = 2 };
		struct rng rng = { seed };
		size_t setting;

		while (tuner_next(&tuner, &setting) > 0) {
			double ns = true_time(_i, &tuner, setting, seed) *
			            (1 + NOISE * rng_normal(&rng));

			tuner_add(&tuner, setting, (struct estimate){ ns, ns, ns });
		}
		close += true_time(_i, &tuner, tuner_best(&tuner).setting, seed) <= 1.05;
		trials += tuner.n_trials;
	}
	ck_assert_uint_ge(close, 0.85 * RUNS);
	ck_assert_uint_le(trials, 15 * RUNS);
}
END_TEST

START_TEST(a_lucky_trial_does_not_win)
{
	struct tuner tuner = { .axes = { { 3, true } }, .n_axes = 1 };
	double times[] = { 10, 9, 20 };
	size_t setting;

	while (tuner_next(&tuner, &setting) > 0) {
		tuner_add(&tuner, setting, (struct estimate){ times[setting], 1, 30 });
		times[1] = setting == 1 ? 15 : times[1];
	}
	ck_assert_uint_eq(tuner.n_trials, 5);
	ck_assert_uint_eq(tuner_best(&tuner).setting, 0);
}
END_TEST

START_TEST(a_trial_for_each_setting_tries_them_all)
{
	struct tuner tuner = { .axes = { { 4, false }, { 5, false } },
		               .n_axes = 2,
		               .trials_max = 20 };
	uint32_t tried = 0;
	size_t setting;

	while (tuner_next(&tuner, &setting) > 0) {
		tuner_add(&tuner, setting, (struct estimate){ 1.0 + setting, 1, 30 });
		tried |= 1U << setting;
	}
	ck_assert_uint_eq(tried, (1U << 20) - 1);
}
END_TEST

static size_t steps_until_enough(double noise, double rival_ns)
{
	struct run_step steps[1000];
	struct run_loop loop = { .steps = steps };
	struct trial_reading reading = { 0 };
	struct rng rng = { 1 };

	while (!reading.enough && loop.n_steps < ELEMENTSOF(steps)) {
		struct run_step *step = &steps[loop.n_steps++];

		*step = (struct run_step){ .index = loop.iterations++,
			                   .count = 1,
			                   .start_ns = loop.total_ns };
		step->end_ns = loop.total_ns += (uint64_t)(2e7 * exp(noise * rng_normal(&rng)));
		ck_assert_int_eq(trial_read(&loop, rival_ns, false, &reading), 0);
	}
	ck_assert_double_eq_tol(reading.step_ns.value, 2e7, 3e6);
	return loop.n_steps;
}

START_TEST(a_trial_lasts_as_long_as_its_doubt)
{
	ck_assert_uint_le(steps_until_enough(0.01, 1e7), 5);
	ck_assert_double_eq_tol(steps_until_enough(0.01, 2e7), 26, 3);
	ck_assert_double_eq_tol(steps_until_enough(0.01, 1e8), 151, 3);
	ck_assert_double_eq_tol(steps_until_enough(0.3, 2e7), 100, 60);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_few_trials_come_close_to_the_best, 0, LANDSCAPES);
	tcase_add_test(tests, a_lucky_trial_does_not_win);
	tcase_add_test(tests, a_trial_for_each_setting_tries_them_all);
	tcase_add_test(tests, a_trial_lasts_as_long_as_its_doubt);
}
