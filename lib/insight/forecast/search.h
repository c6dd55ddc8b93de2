/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds the formula that best predicts each measurement from the others. */

#include "insight/forecast/formula.h"

#define SEARCH_RIVALS 32

struct search_point {
	double x[FORMULA_VARIABLES]; /* positive; 1 for a variable that is not in use */
	double y;
	double scale; /* errors count relative to this */
};

struct candidate {
	struct formula formula;
	double error; /* root mean square, held out and relative */
	double cost;  /* minus the logarithm of its odds */
};

/* The best candidates, the winner first. */
struct ranking {
	size_t n;
	struct candidate candidates[SEARCH_RIVALS];
};

/*
 * Needs three points at distinct positions, and some y above 0. `ret_held_out` gets, for each
 * point, what the winner's terms predict when they are fitted to the others. Returns 0 or -ENOMEM.
 */
int search_formula(const struct search_point *points, size_t n_points, size_t n_variables,
                   struct ranking *ret, double *ret_held_out);

/* How far the rivals stray from a value at x: a deviation of the logarithm, weighted by odds. */
double ranking_spread(const struct ranking *ranking, const double x[FORMULA_VARIABLES],
                      double value);
