/* SPDX-License-Identifier: MIT */

/*
 * A candidate is a set of terms. Least squares on relative errors gives its coefficients, which
 * must be positive, as each term is a cost. Its error is that of leave-one-out cross-validation.
 *
 * Thousands of candidates meet a handful of points, so some fit by luck. A candidate therefore
 * pays for each term and for each unusual exponent, in the unit in which the fit is rewarded: an
 * error of e on n points with k coefficients costs (n - k) ln e.
 *
 * With one variable, every set of two terms is tried, with and without a constant. With two
 * variables the products are too many for that, and the leading candidates are improved one term
 * at a time.
 */

#include "insight/forecast/search.h"
#include "insight/forecast/cholesky.h"
#include <errno.h>
#include <math.h>

/* Repeated runs rarely agree more closely. Fitting below this earns little. */
#define ERROR_FLOOR 0.004

#define TERM_COST 0.5

#define PRODUCT_COST 0.5

#define BEAM_WIDTH 6
#define BEAM_ROUNDS 3

static const struct {
	int8_t power;
	double cost;
} powers[] = {
	{ 0, 0 },    { 12, 0 },   { 24, 0.3 }, { 36, 0.3 }, { -12, 0 },  { 6, 1 },    { 18, 1 },
	{ -6, 1 },   { -24, 1 },  { 48, 1.5 }, { 4, 2 },    { 8, 1.5 },  { 16, 2 },   { -4, 2 },
	{ -8, 1.5 }, { 30, 2 },   { 42, 2 },   { -18, 2 },  { -36, 2 },  { 3, 2.5 },  { 9, 2.5 },
	{ 15, 2.5 }, { 21, 2.5 }, { 27, 2.5 }, { 33, 2.5 }, { 39, 2.5 }, { -3, 2.5 }, { -9, 2.5 },
};

static const double log_costs[] = { 0, 1, 2.5 };

/* Factor number k has powers[k / LOGS] and k % LOGS logarithms. Number 0 is the factor 1. */
#define LOGS ELEMENTSOF(log_costs)
#define FACTORS (ELEMENTSOF(powers) * LOGS)

/* Term number t has factor t % FACTORS of the first variable and t / FACTORS of the second. */
struct term_set {
	size_t n;
	size_t terms[FORMULA_TERMS];
};

struct search {
	const struct search_point *points;
	size_t n_points;
	size_t n_terms;
	double (*factors)[FORMULA_VARIABLES][FACTORS]; /* at each point */
	struct ranking *ranking;
	struct term_set sets[SEARCH_RIVALS]; /* of the ranking's candidates */
};

static struct factor factor_of(size_t number)
{
	return (struct factor){ powers[number / LOGS].power, (int8_t)(number % LOGS) };
}

static double factor_cost(size_t number)
{
	double power_cost = powers[number / LOGS].cost;

	/* Logarithms come with whole powers, from sorts and trees. Elsewhere they only bend a fit.
	 */
	return power_cost + log_costs[number % LOGS] * (power_cost >= 1 ? 2 : 1);
}

static double term_cost(size_t term)
{
	size_t first = term % FACTORS, second = term / FACTORS;

	if (term == 0)
		return 0;
	return TERM_COST + factor_cost(first) + factor_cost(second) +
	       (first && second ? PRODUCT_COST : 0);
}

static void design_row(const struct search *search, const struct term_set *set, size_t point,
                       double row[FORMULA_TERMS])
{
	for (size_t i = 0; i < set->n; i++)
		row[i] = search->factors[point][0][set->terms[i] % FACTORS] *
		         search->factors[point][1][set->terms[i] / FACTORS] /
		         search->points[point].scale;
}

/* Leaves the normal matrix factored. False for terms that the points cannot tell apart. */
static bool solve(const struct search *search, const struct term_set *set, double *normal,
                  double *coefficients)
{
	double row[FORMULA_TERMS];

	for (size_t point = 0; point < search->n_points; point++) {
		design_row(search, set, point, row);
		for (size_t i = 0; i < set->n; i++) {
			coefficients[i] +=
				row[i] * search->points[point].y / search->points[point].scale;
			for (size_t k = 0; k <= i; k++)
				normal[i * set->n + k] += row[i] * row[k];
		}
	}
	if (!cholesky_factor(normal, set->n))
		return false;
	cholesky_forward(normal, set->n, coefficients);
	cholesky_backward(normal, set->n, coefficients);
	FOREACH(coefficient, coefficients, set->n)
		if (!(*coefficient > 0))
			return false;
	return true;
}

/* A residual grows by 1 / (1 - leverage) when its point is left out. `held_out` may be NULL. */
static bool evaluate(const struct search *search, const struct term_set *set, struct candidate *ret,
                     double *held_out)
{
	double normal[FORMULA_TERMS * FORMULA_TERMS] = { 0 }, coefficients[FORMULA_TERMS] = { 0 };
	double row[FORMULA_TERMS], squares = 0, n = search->n_points;

	if (set->n + 2 > search->n_points || !solve(search, set, normal, coefficients))
		return false;

	for (size_t i = 0; i < search->n_points; i++) {
		const struct search_point *point = &search->points[i];
		double miss;

		design_row(search, set, i, row);
		miss = point->y / point->scale - dot(row, coefficients, set->n);
		cholesky_forward(normal, set->n, row);
		miss /= 1 - dot(row, row, set->n);
		squares += miss * miss;
		if (held_out)
			held_out[i] = point->y - miss * point->scale;
	}

	*ret = (struct candidate){ .formula.n_terms = set->n, .error = sqrt(squares / n) };
	ret->cost = (n - set->n) * log(hypot(ret->error, ERROR_FLOOR));
	for (size_t i = 0; i < set->n; i++) {
		ret->formula.terms[i] = (struct term){
			coefficients[i],
			{ factor_of(set->terms[i] % FACTORS), factor_of(set->terms[i] / FACTORS) },
		};
		ret->cost += term_cost(set->terms[i]);
	}
	return isfinite(ret->cost);
}

static int compare_terms(const void *a, const void *b)
{
	return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

static void try_set(struct search *search, struct term_set set)
{
	struct ranking *ranking = search->ranking;
	struct candidate candidate;
	size_t place = ranking->n;

	qsort(set.terms, set.n, sizeof(*set.terms), compare_terms);
	if (!evaluate(search, &set, &candidate, NULL))
		return;

	while (place > 0 && candidate.cost < ranking->candidates[place - 1].cost)
		place--;
	if (place == SEARCH_RIVALS ||
	    (place > 0 && memcmp(&set, &search->sets[place - 1], sizeof(set)) == 0))
		return;

	ranking->n = MIN(ranking->n + 1, SEARCH_RIVALS);
	for (size_t i = ranking->n - 1; i > place; i--) {
		ranking->candidates[i] = ranking->candidates[i - 1];
		search->sets[i] = search->sets[i - 1];
	}
	ranking->candidates[place] = candidate;
	search->sets[place] = set;
}

/* The next term that has only one of the variables. */
static size_t next_plain(size_t term)
{
	return term + (term < FACTORS ? 1 : FACTORS);
}

static void try_simple_sets(struct search *search)
{
	for (size_t a = 0; a < search->n_terms; a++) {
		try_set(search, (struct term_set){ 1, { a } });
		try_set(search, (struct term_set){ 2, { 0, a } });
	}
	for (size_t a = 1; a < search->n_terms; a = next_plain(a))
		for (size_t b = next_plain(a); b < search->n_terms; b = next_plain(b)) {
			try_set(search, (struct term_set){ 2, { a, b } });
			try_set(search, (struct term_set){ 3, { 0, a, b } });
		}
}

/* Tries every term in each place of the leading sets, and in a new place. True if they change. */
static bool improve(struct search *search)
{
	struct term_set beam[BEAM_WIDTH];
	size_t width = MIN(search->ranking->n, BEAM_WIDTH);

	memcpy(beam, search->sets, sizeof(beam));
	FOREACH(set, beam, width)
		for (size_t place = 0; place < MIN(set->n + 1, FORMULA_TERMS); place++) {
			struct term_set changed = *set;

			changed.n = MAX(set->n, place + 1);
			for (size_t term = 0; term < search->n_terms; term++) {
				changed.terms[place] = term;
				try_set(search, changed);
			}
		}
	return memcmp(beam, search->sets, sizeof(beam)) != 0;
}

int search_formula(const struct search_point *points, size_t n_points, size_t n_variables,
                   struct ranking *ret, double *ret_held_out)
{
	CLEANUP(freep) void *table = calloc(n_points, sizeof(double[FORMULA_VARIABLES][FACTORS]));
	struct search search = {
		.points = points,
		.n_points = n_points,
		.n_terms = n_variables == 1 ? FACTORS : FACTORS * FACTORS,
		.factors = table,
		.ranking = ret,
	};

	if (!table)
		return -ENOMEM;

	/* Below 1 a logarithm is negative, and no cost. NaN rules its terms out. */
	for (size_t i = 0; i < n_points; i++)
		for (size_t v = 0; v < FORMULA_VARIABLES; v++)
			for (size_t k = 0; k < FACTORS; k++)
				search.factors[i][v][k] =
					points[i].x[v] < 1 && k % LOGS
						? NAN
						: factor_value(factor_of(k), points[i].x[v]);

	ret->n = 0;
	try_simple_sets(&search);
	for (size_t round = 0; n_variables > 1 && round < BEAM_ROUNDS; round++)
		if (!improve(&search))
			break;
	evaluate(&search, &search.sets[0], &ret->candidates[0], ret_held_out);
	return 0;
}

double ranking_spread(const struct ranking *ranking, const double x[FORMULA_VARIABLES],
                      double value)
{
	double squares = 0, total = 0;

	FOREACH(rival, ranking->candidates, ranking->n) {
		double odds = exp(ranking->candidates[0].cost - rival->cost);
		double distance = log(formula_value(&rival->formula, x) / value);

		if (isfinite(distance)) {
			squares += odds * distance * distance;
			total += odds;
		}
	}
	return sqrt(squares / total);
}
