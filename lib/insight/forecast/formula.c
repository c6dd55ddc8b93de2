/* SPDX-License-Identifier: MIT */
#include "insight/forecast/formula.h"
#include <math.h>
#include <stdio.h>

double factor_value(struct factor factor, double x)
{
	return pow(x, (double)factor.power / POWER_UNIT) * pow(log2(x), factor.logs);
}

double formula_value(const struct formula *formula, const double x[FORMULA_VARIABLES])
{
	double sum = 0;

	FOREACH(term, formula->terms, formula->n_terms) {
		double product = term->coefficient;

		for (size_t i = 0; i < FORMULA_VARIABLES; i++)
			product *= factor_value(term->factors[i], x[i]);
		sum += product;
	}
	return sum;
}

static void factor_write(struct factor factor, const char *name, struct buffer *text)
{
	int denominator = 1;
	char exponent[32] = "";

	while (factor.power * denominator % POWER_UNIT != 0)
		denominator++;
	if (denominator > 1)
		snprintf(exponent, sizeof(exponent), "^(%d/%d)",
		         factor.power * denominator / POWER_UNIT, denominator);
	else if (factor.power != POWER_UNIT)
		snprintf(exponent, sizeof(exponent), "^%d", factor.power / POWER_UNIT);

	if (factor.power != 0) {
		buffer_append_text(text, " * ");
		buffer_append_text(text, name);
		buffer_append_text(text, exponent);
	}
	if (factor.logs != 0) {
		buffer_append_text(text, " * log2(");
		buffer_append_text(text, name);
		buffer_append_text(text, factor.logs == 2 ? ")^2" : ")");
	}
}

void formula_write(const struct formula *formula, const char *const names[FORMULA_VARIABLES],
                   double scale, struct buffer *text)
{
	FOREACH(term, formula->terms, formula->n_terms) {
		char number[32];

		snprintf(number, sizeof(number), "%s%.4g", term == formula->terms ? "" : " + ",
		         term->coefficient * scale);
		buffer_append_text(text, number);
		for (size_t i = 0; i < FORMULA_VARIABLES; i++)
			factor_write(term->factors[i], names[i], text);
	}
	buffer_append(text, "", 1);
}
