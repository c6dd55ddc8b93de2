/* SPDX-License-Identifier: MIT */
#pragma once

/* The variables that a model is in, and the survey's runs merged into one point for each setting.
 */

#include "insight/forecast/formula.h"
#include "insight/forecast/survey.h"

struct design_point {
	const struct survey_row *row; /* the first of its runs */
	size_t n_runs;
	double step_ns; /* of the median run */
	double part_ns[PARTS_MAX];
};

struct design {
	const struct survey *survey;
	size_t variables[VARIABLES_MAX]; /* indexes into the survey's */
	size_t n_variables;
	struct design_point *points;
	size_t n_points;
};

/*
 * Takes those of the `wanted` variables that vary. Unless `only` is set, it adds each parameter,
 * then ranks and threads, that tells apart runs which would otherwise be one point.
 */
int design_init(struct design *design, const struct survey *survey,
                const bool wanted[VARIABLES_MAX], bool only, struct error *error);
void design_done(struct design *design);

static inline const struct variable *design_variable(const struct design *design, size_t i)
{
	return &design->survey->variables[design->variables[i]];
}

static inline struct value design_value(const struct design *design, size_t point, size_t i)
{
	return design->points[point].row->values[design->variables[i]];
}

/* Where formulas are evaluated, for a setting and for a point. */
void design_place(const struct design *design, const struct value *at,
                  double ret[static FORMULA_VARIABLES]);
void design_coordinates(const struct design *design, size_t point,
                        double ret[static FORMULA_VARIABLES]);

/* The first point at which variable i has a value, or n_points. */
size_t design_find(const struct design *design, size_t i, struct value value);

/* How many different values it has. */
size_t design_levels(const struct design *design, size_t i);

/* The smallest and largest of a numeric one. */
void design_range(const struct design *design, size_t i, double *ret_low, double *ret_high);
