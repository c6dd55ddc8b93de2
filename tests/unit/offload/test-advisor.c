/* SPDX-License-Identifier: MIT */
#include "insight/offload/score.h"
#include "test.h"
#include "util/rng.h"

#define LESSONS 30

static const struct machine machine = {
	.cores = 8,
	.memory_bytes = 1e11,
	.scalar_flops_per_ns = 4,
	.vector_flops_per_ns = 40,
	.shared_bytes_per_ns = 80,
	.sweeps = { { 1e9, 10, 100 } },
	.n_sweeps = 1,
};

/* Twice the host's core in all. */
static const struct accelerator device = {
	.units = 1,
	.memory_bytes = 1e9,
	.launch_ns = 1e4,
	.scalar_flops_per_ns = 8,
	.vector_flops_per_ns = 80,
	.bytes_per_ns = 20,
	.transfer_bytes_per_ns = 10,
};

static struct traits plain(void)
{
	return (struct traits){ { [TRAIT_WIDTH] = 1e6 }, .ns = 1e7, .threads = 1, .launches = 1 };
}

/* The device gains nothing where there are branches, and all where there is much arithmetic. */
static void teach(struct lesson lessons[LESSONS])
{
	struct rng rng = { 1 };

	for (int i = 0; i < LESSONS; i++) {
		struct traits traits = plain();
		double slowness = (double[]){ 100, 0.01, 1 }[i % 3];

		traits.values[TRAIT_BRANCHING] = (i % 3 == 0 ? 0.2 : 0) + 0.02 * rng_uniform(&rng);
		traits.values[TRAIT_INTENSITY] = (i % 3 == 1 ? 9 : 0) + rng_uniform(&rng);
		traits.values[TRAIT_IRREGULAR] = rng_uniform(&rng);
		lessons[i] = (struct lesson){ .traits = traits };
		for (int j = 0; j < SWEEP_SHARES; j++)
			lessons[i].sweep_ns[j] = traits.ns * fmax(1 - j / 20.0, slowness * j / 20) *
			                         exp(0.02 * rng_normal(&rng));
	}
}

START_TEST(the_tree_finds_what_the_prices_cannot)
{
	struct lesson lessons[LESSONS];
	struct advisor_score score;

	teach(lessons);
	advisor_score(&machine, &device, lessons, LESSONS, &score);
	ck_assert_uint_eq(score.n_right, LESSONS);
	ck_assert_uint_eq(score.n_constant_right, LESSONS / 3);
	ck_assert_uint_eq(score.n_prices_right, LESSONS / 3);
	ck_assert_double_ge(score.efficiency, 0.97);
}
END_TEST

START_TEST(a_kernel_is_judged_without_its_own_lesson)
{
	struct lesson lessons[LESSONS];
	struct advisor_score score;

	teach(lessons);
	advisor_score(&machine, &device, lessons, 4, &score);
	ck_assert(!score.kernels[1].is_right && !score.kernels[2].is_right);
}
END_TEST

START_TEST(a_split_that_slows_a_kernel_down_is_wrong)
{
	struct lesson lesson = { .traits = plain() };
	struct advisor_score score;

	for (int j = 0; j < SWEEP_SHARES; j++)
		lesson.sweep_ns[j] = lesson.traits.ns * (1 + j / 40.0);
	advisor_score(&machine, &device, &lesson, 1, &score);
	ck_assert_int_eq(score.kernels[0].offer.verdict, VERDICT_BOTH);
	ck_assert_uint_eq(score.n_right + score.n_prices_right, 0);
}
END_TEST

START_TEST(the_tree_does_not_speak_beyond_its_lessons)
{
	struct lesson lessons[LESSONS];
	struct traits traits = plain();
	struct advisor advisor;

	teach(lessons);
	advisor_init(&advisor, &machine, &device, lessons, LESSONS, NULL);
	traits.values[TRAIT_INTENSITY] = 9;
	ck_assert_int_eq(advisor_offer(&advisor, &traits).verdict, VERDICT_GPU);

	traits.launches = 2000;
	ck_assert_int_eq(advisor_offer(&advisor, &traits).verdict, VERDICT_CPU);

	/* The device alone would take 11 ms, but a part of the work pays. */
	traits.launches = 1;
	traits.values[TRAIT_TRANSFER] = 1.1e8;
	ck_assert_int_eq(advisor_offer(&advisor, &traits).verdict, VERDICT_BOTH);
	traits.values[TRAIT_TRANSFER] = 0;
	traits.threads = 8;
	ck_assert(!advisor_offer(&advisor, &traits).by_tree);
}
END_TEST

START_TEST(both_finish_together_at_the_priced_split)
{
	struct traits traits = plain();
	struct quote quote;

	traits.launches = 100;
	traits.values[TRAIT_TRANSFER] = 3e7;
	quote = quote_price(&traits, &machine, &device);

	/* 10 (1 - s) = 1 + (5 + 3) s, in ms. */
	ck_assert_double_eq_tol(quote_share(&quote, VERDICT_BOTH), 0.5, 1e-9);
	ck_assert_double_eq_tol(quote_ns(&quote, 0.5), 5e6, 1);
	ck_assert_double_eq_tol(traits.values[TRAIT_PRICE], 0.9, 1e-9);
}
END_TEST

START_TEST(a_full_bus_leaves_nothing_to_gain)
{
	struct accelerator integrated = device;
	struct traits traits = plain();
	struct quote quote;

	integrated.shares_memory = true;
	traits.threads = 8;
	traits.footprint_bytes = traits.streamed_bytes = 80 * traits.ns;
	quote = quote_price(&traits, &machine, &integrated);
	ck_assert_int_eq(quote_verdict(&quote), VERDICT_CPU);

	quote = quote_price(&traits, &machine, &device);
	ck_assert_int_eq(quote_verdict(&quote), VERDICT_BOTH);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_tree_finds_what_the_prices_cannot);
	tcase_add_test(tests, a_kernel_is_judged_without_its_own_lesson);
	tcase_add_test(tests, a_split_that_slows_a_kernel_down_is_wrong);
	tcase_add_test(tests, the_tree_does_not_speak_beyond_its_lessons);
	tcase_add_test(tests, both_finish_together_at_the_priced_split);
	tcase_add_test(tests, a_full_bus_leaves_nothing_to_gain);
}
