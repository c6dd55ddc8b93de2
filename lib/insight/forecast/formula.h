/* SPDX-License-Identifier: MIT */
#pragma once

/* Sums of terms c * x^i * log2(x)^j, in one or two variables. */

#include "util/buffer.h"

#define FORMULA_VARIABLES 2
#define FORMULA_TERMS 3

/* Exponents are whole twelfths, which gives the halves, thirds and quarters. */
#define POWER_UNIT 12

struct factor {
	int8_t power; /* in twelfths */
	int8_t logs;
};

/* All zeros in `factors` make it the constant. */
struct term {
	double coefficient;
	struct factor factors[FORMULA_VARIABLES];
};

struct formula {
	size_t n_terms;
	struct term terms[FORMULA_TERMS];
};

static inline bool factor_is_one(struct factor factor)
{
	return factor.power == 0 && factor.logs == 0;
}

double factor_value(struct factor factor, double x);
double formula_value(const struct formula *formula, const double x[FORMULA_VARIABLES]);

/* Appends "1.5 + 2e-05 * n^(3/2) * log2(n)" and a terminator, with coefficients times `scale`. */
void formula_write(const struct formula *formula, const char *const names[FORMULA_VARIABLES],
                   double scale, struct buffer *text);
