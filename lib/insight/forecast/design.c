/* SPDX-License-Identifier: MIT */
#include "insight/forecast/design.h"
#include <errno.h>

static bool same_setting(const struct design *design, const struct survey_row *a,
                         const struct survey_row *b)
{
	FOREACH(variable, design->variables, design->n_variables)
		if (!value_equal(a->values[*variable], b->values[*variable]))
			return false;
	return true;
}

/* Whether a variable differs between any two runs, or between two of the same setting. */
static bool varies(const struct design *design, size_t variable, bool within_setting)
{
	const struct survey *survey = design->survey;

	FOREACH(a, survey->rows, survey->n_rows)
		FOREACH(b, survey->rows, a - survey->rows)
			if (!value_equal(a->values[variable], b->values[variable]) &&
			    (!within_setting || same_setting(design, a, b)))
				return true;
	return false;
}

static const struct survey_row *row_without(const struct survey *survey, size_t variable)
{
	FOREACH(row, survey->rows, survey->n_rows)
		if (!value_is_known(row->values[variable]))
			return row;
	return NULL;
}

static int choose_variables(struct design *design, const bool wanted[VARIABLES_MAX], bool only,
                            struct error *error)
{
	const struct survey *survey = design->survey;

	for (size_t i = 0; i < survey->n_variables; i++) {
		const struct survey_row *row = row_without(survey, i);

		if (row && (wanted[i] || (!only && survey->variables[i].origin == VARIABLE_PARAM)))
			return error_set(
				error, -ENOKEY,
				"%s lacks the parameter %s; label every run with --param %s=VALUE",
				row->origin, survey->variables[i].name, survey->variables[i].name);
		if (wanted[i] && varies(design, i, false))
			design->variables[design->n_variables++] = i;
	}
	for (enum variable_origin origin = VARIABLE_PARAM; !only && origin < VARIABLE_COUNTER;
	     origin++)
		for (size_t i = 0; i < survey->n_variables; i++)
			if (survey->variables[i].origin == origin && !row_without(survey, i) &&
			    varies(design, i, true))
				design->variables[design->n_variables++] = i;
	return 0;
}

static int compare_rows(const void *a, const void *b)
{
	return COMPARE((*(const struct survey_row *const *)a)->step_ns,
	               (*(const struct survey_row *const *)b)->step_ns);
}

/* A whole run is the median, so that its parts still add up to its step. */
static void merge_runs(const struct design *design, struct design_point *point,
                       const struct survey_row **runs)
{
	const struct survey_row *below, *above;

	FOREACH(row, design->survey->rows, design->survey->n_rows)
		if (same_setting(design, row, point->row))
			runs[point->n_runs++] = row;
	qsort(runs, point->n_runs, sizeof(*runs), compare_rows);

	below = runs[(point->n_runs - 1) / 2];
	above = runs[point->n_runs / 2];
	point->step_ns = (below->step_ns + above->step_ns) / 2;
	for (size_t i = 0; i < PARTS_MAX; i++)
		point->part_ns[i] = (below->part_ns[i] + above->part_ns[i]) / 2;
}

static bool has_setting(const struct design *design, const struct survey_row *row)
{
	FOREACH(point, design->points, design->n_points)
		if (same_setting(design, point->row, row))
			return true;
	return false;
}

int design_init(struct design *design, const struct survey *survey,
                const bool wanted[VARIABLES_MAX], bool only, struct error *error)
{
	CLEANUP(freep) const struct survey_row **runs = calloc(survey->n_rows, sizeof(*runs));
	int r;

	*design = (struct design){ .survey = survey,
		                   .points = calloc(survey->n_rows, sizeof(*design->points)) };
	if (!runs || !design->points)
		return error_set(error, -ENOMEM, "%m");

	r = choose_variables(design, wanted, only, error);
	if (r < 0)
		return r;

	FOREACH(row, survey->rows, survey->n_rows)
		if (!has_setting(design, row)) {
			design->points[design->n_points].row = row;
			merge_runs(design, &design->points[design->n_points++], runs);
		}
	return 0;
}

void design_done(struct design *design)
{
	free(TAKE_PTR(design->points));
}

void design_place(const struct design *design, const struct value *at,
                  double ret[static FORMULA_VARIABLES])
{
	for (size_t i = 0; i < FORMULA_VARIABLES; i++)
		ret[i] = i < design->n_variables ? at[i].number : 1;
}

void design_coordinates(const struct design *design, size_t point,
                        double ret[static FORMULA_VARIABLES])
{
	for (size_t i = 0; i < FORMULA_VARIABLES; i++)
		ret[i] = i < design->n_variables ? design_value(design, point, i).number : 1;
}

size_t design_find(const struct design *design, size_t i, struct value value)
{
	size_t point = 0;

	while (point < design->n_points && !value_equal(design_value(design, point, i), value))
		point++;
	return point;
}

size_t design_levels(const struct design *design, size_t i)
{
	size_t levels = 0;

	for (size_t point = 0; point < design->n_points; point++)
		levels += design_find(design, i, design_value(design, point, i)) == point;
	return levels;
}

void design_range(const struct design *design, size_t i, double *ret_low, double *ret_high)
{
	*ret_low = INFINITY;
	*ret_high = -INFINITY;
	for (size_t point = 0; point < design->n_points; point++) {
		*ret_low = fmin(*ret_low, design_value(design, point, i).number);
		*ret_high = fmax(*ret_high, design_value(design, point, i).number);
	}
}
