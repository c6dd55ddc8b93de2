/* SPDX-License-Identifier: MIT */
#include "insight/forecast/model.h"
#include "stats/stats.h"
#include "util/format.h"
#include <errno.h>

/* Two coefficients, a point to hold out, and one to spare. */
#define POINTS_MIN 4
#define LEVELS_MIN 3 /* of each of two variables, to tell its exponent */
#define PAIR_POINTS_MIN 6

/* Held-out errors: past the first a regression gets its chance, and past the second all is refused.
 */
#define FORMULA_ERROR_MAX 0.15
#define ERROR_MAX 0.35

/* A formula reaches further beyond the data, so a regression must fit clearly better. */
#define REGRESSION_HANDICAP 1.5

/* Formulas for the parts see a small part that grows fast, so they win unless clearly worse. */
#define PARTS_HANDICAP 1.3
#define PARTS_SLACK 0.01

/* A formula for times is chosen from thousands, and so fits noise too. One for counts cannot. */
#define COUNTS_HANDICAP 2
#define COUNTS_SLACK 0.08

/* A part's time comes from samples. Its error counts against at least this share of the step. */
#define PART_SCALE_MIN 0.02

/* A part that is never above this share, or has no formula this good, joins its class's rest. */
#define PART_SHARE_MIN 0.01
#define PART_ERROR_MAX 0.2

/* Deviations of the logarithm: between runs, and for each e-fold beyond the data (caches end). */
#define RUN_DEVIATION 0.02
#define EXTRAPOLATION_DEVIATION 0.1

/* An interval whose ends are further apart than this factor says nothing. */
#define INTERVAL_FACTOR_MAX 10

static void point_values(const struct design *design, size_t point, struct value at[VARIABLES_MAX])
{
	for (size_t i = 0; i < design->n_variables; i++)
		at[i] = design_value(design, point, i);
}

/* NULL where formulas can be tried. */
static const char *formula_obstacle(const struct design *design)
{
	double low, high;

	if (design->n_variables > FORMULA_VARIABLES)
		return "more than two parameters vary";
	for (size_t i = 0; i < design->n_variables; i++) {
		if (design_variable(design, i)->categorical)
			return "a parameter is categorical";
		if (design_variable(design, i)->origin == VARIABLE_COUNTER)
			return "counters are among the variables";
		design_range(design, i, &low, &high);
		if (low <= 0)
			return "a parameter is zero or negative";
		if (design->n_variables > 1 &&
		    (design_levels(design, i) < LEVELS_MIN || design->n_points < PAIR_POINTS_MIN))
			return "formulas in two parameters need three values of each, and six settings";
	}
	return NULL;
}

/* The work of fitting formulas. The sums are over the parts that have one so far. */
struct fitting {
	struct search_point points[REGRESSION_POINTS_MAX];
	double held_out_sums[REGRESSION_POINTS_MAX];
	double rest_ns[PART_CLASSES][REGRESSION_POINTS_MAX];
};

/*
 * Gives the points' values a formula of their own, if they are large enough and it fits within
 * `error_max`. Returns 1 if so, else 0 or -ENOMEM.
 */
static int fit_part(struct model *model, struct fitting *fitting, const struct part *part,
                    double error_max)
{
	const struct design *design = model->design;
	double held_out[REGRESSION_POINTS_MAX], share = 0;
	struct ranking ranking;

	for (size_t i = 0; i < design->n_points; i++) {
		struct search_point *point = &fitting->points[i];

		point->scale = fmax(point->y, PART_SCALE_MIN * design->points[i].step_ns);
		share = fmax(share, point->y / design->points[i].step_ns);
	}
	if (share < PART_SHARE_MIN)
		return 0;
	if (search_formula(fitting->points, design->n_points, design->n_variables, &ranking,
	                   held_out) < 0)
		return -ENOMEM;
	if (ranking.candidates[0].error > error_max)
		return 0;

	model->parts[model->n_parts++] = (struct model_part){ part, ranking.candidates[0] };
	for (size_t i = 0; i < design->n_points; i++)
		fitting->held_out_sums[i] += held_out[i];
	return 1;
}

/* Runs divide the same code into phases a little differently. In a class's rest, that cancels. */
static int fit_parts(struct model *model, struct fitting *fitting)
{
	const struct design *design = model->design;
	const struct parts *parts = &design->survey->parts;

	for (size_t k = 0; k < parts->n; k++) {
		const struct part *part = &parts->parts[k];
		int r = 0;

		for (size_t i = 0; i < design->n_points; i++)
			fitting->points[i].y = design->points[i].part_ns[k];
		if (k >= PART_CLASSES && (r = fit_part(model, fitting, part, PART_ERROR_MAX)) < 0)
			return r;
		for (size_t i = 0; r == 0 && i < design->n_points; i++)
			fitting->rest_ns[part->class][i] += fitting->points[i].y;
	}
	for (enum part_class class = 0; class < PART_CLASSES; class ++) {
		for (size_t i = 0; i < design->n_points; i++)
			fitting->points[i].y = fitting->rest_ns[class][i];
		if (fit_part(model, fitting, &parts->parts[class], INFINITY) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int fit_formulas(struct model *model)
{
	const struct design *design = model->design;
	struct fitting fitting = { 0 };
	size_t n = design->n_points;
	double squares = 0;

	for (size_t i = 0; i < n; i++) {
		design_coordinates(design, i, fitting.points[i].x);
		fitting.points[i].y = fitting.points[i].scale = design->points[i].step_ns;
	}
	if (search_formula(fitting.points, n, design->n_variables, &model->step, NULL) < 0 ||
	    fit_parts(model, &fitting) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < n; i++)
		squares += pow(fitting.held_out_sums[i] / design->points[i].step_ns - 1, 2);
	model->error = sqrt(squares / n);
	if (model->error > PARTS_HANDICAP * model->step.candidates[0].error + PARTS_SLACK) {
		model->method = MODEL_STEP;
		model->reason = "it predicts the runs better than the sum of the phases";
		model->error = model->step.candidates[0].error;
	}
	return 0;
}

/* On a logarithmic scale where it can be, so that the linear part is a power law. */
static struct position position_of(const struct design *design, const struct value *at)
{
	struct position position = { 0 };
	double low, high;

	for (size_t i = 0; i < design->n_variables; i++) {
		design_range(design, i, &low, &high);
		if (design_variable(design, i)->categorical)
			position.x[i] = design_find(design, i, at[i]);
		else if (low > 0)
			position.x[i] = log(at[i].number / low) / log(high / low);
		else
			position.x[i] = (at[i].number - low) / (high - low);
	}
	return position;
}

static int fit_regression(struct model *model)
{
	const struct design *design = model->design;
	struct value at[VARIABLES_MAX];

	model->positions = calloc(design->n_points, sizeof(*model->positions));
	model->logarithms = calloc(design->n_points, sizeof(*model->logarithms));
	if (!model->positions || !model->logarithms)
		return -ENOMEM;

	for (size_t i = 0; i < design->n_variables; i++)
		model->categorical[i] = design_variable(design, i)->categorical;
	for (size_t i = 0; i < design->n_points; i++) {
		point_values(design, i, at);
		model->positions[i] = position_of(design, at);
		model->logarithms[i] = log(design->points[i].step_ns);
	}
	model->regression = (struct regression){
		.n_variables = design->n_variables,
		.categorical = model->categorical,
		.n_points = design->n_points,
		.positions = model->positions,
		.values = model->logarithms,
	};
	return regression_fit(&model->regression);
}

static int check_size(const struct design *design, struct error *error)
{
	size_t needed = MAX(POINTS_MIN, design->n_variables + 3);

	if (design->n_variables == 0)
		return error_set(
			error, -ENODATA,
			"too few points: no parameter varies between the runs; label at least %zu different ones with 'phasectl run --param NAME=VALUE'",
			needed);
	if (design->n_points < needed)
		return error_set(
			error, -ENODATA,
			"too few points: the logs hold %zu different settings, and a model in %zu parameter%s needs at least %zu",
			design->n_points, design->n_variables, design->n_variables > 1 ? "s" : "",
			needed);
	if (design->n_points > REGRESSION_POINTS_MAX)
		return error_set(error, -E2BIG,
		                 "the logs hold %zu different settings; the limit is %d",
		                 design->n_points, REGRESSION_POINTS_MAX);
	return 0;
}

int model_fit(struct model *model, const struct design *design, struct error *error)
{
	const char *obstacle = formula_obstacle(design);
	int r = check_size(design, error);

	if (r < 0)
		return r;

	*model = (struct model){ .design = design, .error = INFINITY };
	if (!obstacle && (fit_formulas(model) < 0 || laws_fit(&model->laws, design) < 0))
		return error_set(error, -ENOMEM, "%m");
	if (model->error <= FORMULA_ERROR_MAX)
		return 0;

	if (fit_regression(model) < 0)
		return error_set(error, -ENOMEM, "%m");
	if (REGRESSION_HANDICAP * regression_held_out(&model->regression) < model->error) {
		model->method = MODEL_REGRESSION;
		model->reason = obstacle ?: "no formula fits";
		model->error = regression_held_out(&model->regression);
		model->n_parts = model->step.n = 0;
		model->laws.design = NULL;
	}
	if (!(model->error <= ERROR_MAX))
		return error_set(
			error, -EDOM,
			"the parameters do not explain the step times: the best model misses a held-out run by %s; add runs, or label what else differs between them",
			format_percent(model->error).text);
	return 0;
}

int model_price(struct model *model, const struct machine *base, const struct machine *other,
                struct error *error)
{
	const char *obstacle;

	if (tariff_fit(&model->tariff, &model->laws, base) < 0)
		return error_set(error, -ENOMEM, "%m");

	model->machine = other ?: base;
	obstacle = tariff_obstacle(&model->tariff, model->machine);
	if (!obstacle && !(model->tariff.error <= ERROR_MAX))
		obstacle = "the counts do not explain the step times";
	if (other && obstacle)
		return error_set(error, -EDOM, "the runs cannot be priced on another machine: %s",
		                 obstacle);

	if (!other && !obstacle && model->tariff.loops == 0)
		obstacle = "too little of the time is in loops that were counted";
	if (!other && !obstacle &&
	    model->tariff.error > COUNTS_HANDICAP * model->error + COUNTS_SLACK)
		obstacle = "the times follow their own formulas better than they follow the counts";
	if (obstacle) {
		model->reason = model->reason ?: obstacle;
		return 0;
	}

	model->method = MODEL_COUNTS;
	model->reason = NULL;
	model->error = model->tariff.error;
	return 0;
}

void model_done(struct model *model)
{
	laws_done(&model->laws);
	regression_done(&model->regression);
	free(TAKE_PTR(model->positions));
	free(TAKE_PTR(model->logarithms));
}

double model_part_ns(const struct model *model, const struct model_part *part,
                     const struct value *at)
{
	double x[FORMULA_VARIABLES];

	design_place(model->design, at, x);
	return formula_value(&part->fit.formula, x);
}

const struct model_part *model_dominant(const struct model *model, const struct value *at)
{
	const struct model_part *best = NULL;

	FOREACH(part, model->parts, model->n_parts)
		if (!best || model_part_ns(model, part, at) > model_part_ns(model, best, at))
			best = part;
	return best;
}

/* In e-folds: the most by which a variable, or the time itself, lies outside what was measured. */
static double reach(const struct design *design, const struct value *at, double log_ns)
{
	double low = INFINITY, high = 0, folds;

	FOREACH(point, design->points, design->n_points) {
		low = fmin(low, point->step_ns);
		high = fmax(high, point->step_ns);
	}
	folds = fmax(0, fmax(log_ns - log(high), log(low) - log_ns));
	for (size_t i = 0; i < design->n_variables; i++) {
		design_range(design, i, &low, &high);
		if (!design_variable(design, i)->categorical && low > 0)
			folds = fmax(folds,
			             fmax(log(at[i].number / high), log(low / at[i].number)));
	}
	return folds;
}

struct forecast model_forecast(const struct model *model, const struct value *at)
{
	struct forecast forecast = { .n_points = model->design->n_points };
	double x[FORMULA_VARIABLES], ns = 0;

	design_place(model->design, at, x);
	if (model->method == MODEL_REGRESSION) {
		struct position position = position_of(model->design, at);
		struct belief belief = regression_predict(&model->regression, &position);

		forecast.log_ns = belief.mean;
		forecast.spread = belief.deviation;
	} else if (model->method == MODEL_COUNTS) {
		struct bill bill = tariff_price(&model->tariff, model->machine, x);

		forecast.log_ns = log(bill.total_ns);
		forecast.spread = bill.doubt;
		ns = tariff_price(&model->tariff, model->tariff.base, x).total_ns;
	} else {
		FOREACH(part, model->parts, model->n_parts)
			ns += formula_value(&part->fit.formula, x);
		if (model->method == MODEL_STEP)
			ns = formula_value(&model->step.candidates[0].formula, x);
		forecast.log_ns = log(ns);
		forecast.spread = ranking_spread(&model->step, x, ns);
	}
	forecast.reach = reach(model->design, at, ns > 0 ? log(ns) : forecast.log_ns);
	return forecast;
}

/* The error was itself estimated, and from few points. */
double forecast_deviation(const struct model *model, const struct forecast *forecast)
{
	double widening = stats_t_quantile(INTERVAL_HIGH, (double)forecast->n_points - 2) /
	                  INTERVAL_DEVIATIONS;
	double error = model->method == MODEL_REGRESSION ? regression_noise(&model->regression)
	                                                 : model->error;
	double deviation = model->method == MODEL_COUNTS
	                           ? hypot(widening * error, forecast->spread)
	                           : widening * hypot(error, forecast->spread);

	return hypot(hypot(deviation, RUN_DEVIATION), EXTRAPOLATION_DEVIATION * forecast->reach);
}

int model_predict(const struct model *model, const struct value *at, struct estimate *ret,
                  struct error *error)
{
	const struct design *design = model->design;
	double x[FORMULA_VARIABLES];
	struct estimate estimate;
	struct forecast forecast;

	for (size_t i = 0; i < design->n_variables; i++) {
		const struct variable *variable = design_variable(design, i);

		if (variable->categorical && design_find(design, i, at[i]) == design->n_points)
			return error_set(error, -ERANGE,
			                 "no run had %s=%s, and the others say nothing about it",
			                 variable->name, at[i].text);
		if (!variable->categorical && isnan(at[i].number))
			return error_set(error, -ERANGE,
			                 "%s is a number in the logs, and '%s' is none",
			                 variable->name, at[i].text);
	}

	design_place(design, at, x);
	if (model->machine && limit_is_passed(&model->laws, model->machine, LIMIT_MEMORY, x))
		return error_set(
			error, -ERANGE,
			"that setting would not fit into the machine's %s of memory; name a larger one with --machine",
			format_bytes(model->machine->memory_bytes).text);

	forecast = model_forecast(model, at);
	estimate = estimate_from_log(
		(struct belief){ forecast.log_ns, forecast_deviation(model, &forecast) });
	if (!(estimate.high < INTERVAL_FACTOR_MAX * estimate.low))
		return error_set(
			error, -ERANGE,
			"that setting is too far from the measured ones for a model whose held-out error is %s; add a run nearer to it, or repeat noisy ones",
			format_percent(model->error).text);
	*ret = estimate;
	return 0;
}
