/* SPDX-License-Identifier: MIT */

/*
 * A run narrows the interval in three ways. It shortens the reach beyond the data, it is one more
 * point for the error, and it tells rival formulas apart where they differ by more than that error.
 */

#include "insight/forecast/next.h"
#include <errno.h>

/* Between the nearest measured value and the target. */
#define STAGES 8
#define CHOICES_MAX (STAGES + 16)

/* Its step may take this part of the target's, or so many times the longest so far. */
#define TARGET_PART 0.5
#define LONGEST_TIMES 1.5

struct choices {
	double values[CHOICES_MAX];
	size_t n;
};

static void list_choices(const struct design *design, size_t i, double target, struct choices *ret)
{
	double low, high, nearest;
	bool whole = target == rint(target);

	ret->n = 0;
	for (size_t point = 0; point < design->n_points; point++) {
		struct value value = design_value(design, point, i);

		whole &= value.number == rint(value.number);
		if (design_find(design, i, value) == point && ret->n < CHOICES_MAX - STAGES)
			ret->values[ret->n++] = value.number;
	}
	design_range(design, i, &low, &high);
	nearest = CLAMP(target, low, high);
	for (int stage = 1; stage <= STAGES; stage++) {
		double value = nearest * pow(target / nearest, (double)stage / STAGES);
		double unit = whole ? 1 : pow(10, floor(log10(value)) - 2);

		ret->values[ret->n++] = round(value / unit) * unit;
	}
}

/* The share of the rivals' variance at the target that a measurement at x leaves. */
static double variance_left(const struct model *model, const double *x, const double *target)
{
	const struct ranking *ranking = &model->step;
	double w = 0, a = 0, b = 0, aa = 0, ab = 0, bb = 0;

	FOREACH(rival, ranking->candidates, ranking->n) {
		double odds = exp(ranking->candidates[0].cost - rival->cost);
		double here = log(formula_value(&rival->formula, x));
		double there = log(formula_value(&rival->formula, target));

		if (!isfinite(here + there))
			continue;
		w += odds;
		a += odds * here;
		b += odds * there;
		aa += odds * here * here;
		ab += odds * here * there;
		bb += odds * there * there;
	}
	aa = aa / w - a * a / (w * w) + model->error * model->error;
	ab = ab / w - a * b / (w * w);
	bb = bb / w - b * b / (w * w);
	return aa * bb > 0 ? CLAMP(1 - ab * ab / (aa * bb), 0, 1) : 1;
}

static double factor_of(double deviation)
{
	struct estimate estimate = estimate_from_log((struct belief){ 0, deviation });

	return estimate.high / estimate.low;
}

static void consider(const struct model *model, const struct value *target, const struct value *at,
                     struct next_run *best)
{
	const struct design *design = model->design;
	struct forecast now = model_forecast(model, target), then = now;
	double ns = exp(model_forecast(model, at).log_ns), longest_ns = 0, folds;
	double x[FORMULA_VARIABLES], x_target[FORMULA_VARIABLES], factor;

	FOREACH(point, design->points, design->n_points)
		longest_ns = fmax(longest_ns, point->step_ns);
	if (!(ns <= fmax(TARGET_PART * exp(now.log_ns), LONGEST_TIMES * longest_ns)))
		return;

	design_place(design, at, x);
	if (model->machine && limit_is_passed(&model->laws, model->tariff.base, LIMIT_MEMORY, x))
		return;

	design_place(design, target, x_target);
	folds = fabs(log(ns) - now.log_ns);
	for (size_t i = 0; i < design->n_variables; i++)
		folds = fmax(folds, fabs(log(x[i] / x_target[i])));
	then.reach = fmin(now.reach, folds);
	then.spread *= sqrt(variance_left(model, x, x_target));
	then.n_points++;

	/* Of equals, the nearest. */
	factor = factor_of(forecast_deviation(model, &then)) + 1e-9 * folds;
	if (factor < best->later_factor) {
		memcpy(best->at, at, design->n_variables * sizeof(*at));
		best->step_ns = ns;
		best->factor = factor_of(forecast_deviation(model, &now));
		best->later_factor = factor;
	}
}

int next_run_find(const struct model *model, const struct value *target, struct next_run *ret,
                  struct error *error)
{
	const struct design *design = model->design;
	struct choices choices[FORMULA_VARIABLES] = { [1] = { .n = 1 } };
	struct next_run best = { .later_factor = INFINITY };

	if (model->method == MODEL_REGRESSION)
		return error_set(error, -EDOM,
		                 "--next needs a model with formulas, and this is a regression: %s",
		                 model->reason);

	for (size_t i = 0; i < design->n_variables; i++) {
		if (!(target[i].number > 0))
			return error_set(error, -EDOM, "--next needs a value above 0 for %s",
			                 design_variable(design, i)->name);
		list_choices(design, i, target[i].number, &choices[i]);
	}
	FOREACH(first, choices[0].values, choices[0].n)
		FOREACH(second, choices[1].values, choices[1].n)
			consider(model, target,
			         (struct value[VARIABLES_MAX]){ { NULL, *first },
			                                        { NULL, *second } },
			         &best);
	if (!isfinite(best.later_factor))
		return error_set(error, -EDOM, "that setting is too far from the measured ones");
	*ret = best;
	return 0;
}
