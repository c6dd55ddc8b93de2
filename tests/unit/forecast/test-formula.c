/* SPDX-License-Identifier: MIT */
#include "insight/forecast/regression.h"
#include "insight/forecast/search.h"
#include "test.h"
#include "util/rng.h"

#define NOISE 0.05

/* The terms stand in the order in which a search gives them. */
static const struct law {
	struct formula formula;
	size_t n_variables;
	double first; /* each variable doubles from here */
	unsigned runs;
	unsigned exact_min; /* runs that find just these exponents */
} laws[] = {
	{ { 1, { { 3, { { 12, 0 } } } } }, 1, 4, 20, 18 },
	{ { 1, { { 3, { { 36, 0 } } } } }, 1, 4, 20, 18 },
	{ { 1, { { 3, { { 18, 0 } } } } }, 1, 4, 20, 18 },
	{ { 1, { { 3, { { 12, 1 } } } } }, 1, 4, 20, 18 },
	{ { 1, { { 3, { { -6, 0 } } } } }, 1, 1, 20, 18 },
	{ { 1, { { 3, { { 0, 0 } } } } }, 1, 4, 20, 18 },
	{ { 2, { { 100, { { 0, 0 } } }, { 1, { { 24, 0 } } } } }, 1, 4, 20, 16 },
	{ { 2, { { 10, { { 0, 0 } } }, { 100, { { -12, 0 } } } } }, 1, 1, 20, 16 },
	{ { 1, { { 2, { { 36, 0 }, { -12, 0 } } } } }, 2, 2, 3, 3 },
	{ { 2, { { 20, { { 0, 0 }, { 0, 1 } } }, { 2, { { 24, 0 }, { -12, 0 } } } } }, 2, 2, 3, 3 },
};

static size_t measure(const struct law *law, uint64_t seed, struct search_point *points)
{
	size_t levels = law->n_variables == 1 ? 6 : 5, n = 0;
	struct rng rng = { seed };

	for (size_t i = 0; i < levels; i++)
		for (size_t k = 0; k < (law->n_variables == 1 ? 1 : levels); k++) {
			struct search_point *point = &points[n++];

			point->x[0] = ldexp(law->first, (int)i);
			point->x[1] = law->n_variables == 1 ? 1 : ldexp(law->first, (int)k);
			point->y = point->scale = formula_value(&law->formula, point->x) *
			                          (1 + NOISE * rng_normal(&rng));
		}
	return n;
}

static bool same_exponents(const struct formula *a, const struct formula *b)
{
	for (size_t i = 0; i < a->n_terms; i++)
		if (memcmp(a->terms[i].factors, b->terms[i].factors, sizeof(a->terms[i].factors)) !=
		    0)
			return false;
	return a->n_terms == b->n_terms;
}

START_TEST(exponents_survive_noise)
{
	const struct law *law = &laws[_i];
	struct search_point points[25];
	struct ranking ranking;
	unsigned exact = 0;

	for (unsigned run = 0; run < law->runs; run++) {
		size_t n = measure(law, 100 * _i + run, points);

		ck_assert_int_eq(search_formula(points, n, law->n_variables, &ranking, NULL), 0);
		exact += same_exponents(&law->formula, &ranking.candidates[0].formula);
	}
	ck_assert_uint_ge(exact, law->exact_min);
}
END_TEST

/* For a constant, leaving a point out leaves the mean of the others. */
START_TEST(held_out_values_ignore_their_own_point)
{
	const struct search_point points[] = {
		{ { 1, 1 }, 10, 10 },
		{ { 2, 1 }, 11, 10 },
		{ { 4, 1 }, 9, 10 },
		{ { 8, 1 }, 10, 10 },
	};
	struct ranking ranking;
	double held_out[4];

	ck_assert_int_eq(search_formula(points, 4, 1, &ranking, held_out), 0);
	ck_assert_double_eq_tol(held_out[1], 29.0 / 3, 1e-9);
	ck_assert_double_eq_tol(held_out[2], 31.0 / 3, 1e-9);
}
END_TEST

START_TEST(a_formula_reads_as_written)
{
	const struct formula formula = {
		3,
		{ { 1500, { { 0, 0 } } },
		  { 20, { { 18, 1 }, { -12, 0 } } },
		  { 1, { { 12, 0 }, { 0, 2 } } } },
	};
	CLEANUP(buffer_done) struct buffer text = { 0 };

	formula_write(&formula, (const char *[]){ "n", "p" }, 1e-3, &text);
	ck_assert_str_eq(text.data,
	                 "1.5 + 0.02 * n^(3/2) * log2(n) * p^-1 + 0.001 * n * log2(p)^2");
}
END_TEST

static double surface(const struct position *at)
{
	return 2 * at->x[0] + 0.3 * sin(5 * at->x[1]) + (at->x[2] == 1 ? 0.7 : 0);
}

START_TEST(a_regression_learns_numbers_and_categories)
{
	struct position positions[60];
	double values[ELEMENTSOF(positions)];
	struct rng rng = { 1 };
	unsigned covered = 0;
	CLEANUP(regression_done)
	struct regression regression = {
		.n_variables = 3,
		.categorical = (const bool[]){ false, false, true },
		.n_points = 40,
		.positions = positions,
		.values = values,
	};

	for (size_t i = 0; i < ELEMENTSOF(positions); i++) {
		positions[i] = (struct position){ { 0, 0, i % 3 } };
		positions[i].x[0] = rng_uniform(&rng);
		positions[i].x[1] = rng_uniform(&rng);
		values[i] = surface(&positions[i]) + 0.02 * rng_normal(&rng);
	}
	ck_assert_int_eq(regression_fit(&regression), 0);
	ck_assert_double_lt(regression_held_out(&regression), 0.08);
	FOREACH(at, positions + 40, 20) {
		struct belief belief = regression_predict(&regression, at);

		ck_assert_double_eq_tol(belief.mean, surface(at), 0.15);
		covered += fabs(belief.mean - surface(at)) < INTERVAL_DEVIATIONS * belief.deviation;
	}
	ck_assert_uint_ge(covered, 16);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, exponents_survive_noise, 0, ELEMENTSOF(laws));
	tcase_add_test(tests, held_out_values_ignore_their_own_point);
	tcase_add_test(tests, a_formula_reads_as_written);
	tcase_add_test(tests, a_regression_learns_numbers_and_categories);
}
