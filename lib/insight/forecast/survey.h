/* SPDX-License-Identifier: MIT */
#pragma once

/* Runs of one program as a table: a row a run, with its variables and the time of its step. */

#include "insight/forecast/part.h"
#include "insight/forecast/regression.h"

enum variable_origin {
	VARIABLE_PARAM,
	VARIABLE_LAYOUT,  /* ranks and threads */
	VARIABLE_COUNTER, /* an outcome of the run, which explains it only where the user asks */
};

struct variable {
	const char *name;
	enum variable_origin origin;
	bool categorical; /* some value is no number */
};

struct value {
	const char *text; /* of a parameter */
	double number;    /* NaN where it is none */
};

static inline bool value_is_known(struct value value)
{
	return value.text || !isnan(value.number);
}

/* "64" equals "64.0". */
static inline bool value_equal(struct value a, struct value b)
{
	return isnan(a.number) || isnan(b.number) ? streq(a.text, b.text) : a.number == b.number;
}

struct value value_from_text(const char *text);

struct survey_row {
	const char *origin; /* the log's name */
	const struct run_process *process;
	struct value values[VARIABLES_MAX];
	double foreign; /* share of the step that went to other jobs; the times below are without it
	                 */
	double step_ns;
	double part_ns[PARTS_MAX];
};

/* Start from zeros. It borrows from the run model. */
struct survey {
	struct variable variables[VARIABLES_MAX];
	size_t n_variables;
	struct survey_row *rows;
	size_t n_rows;
	size_t rows_capacity;
	struct parts parts;
};

void survey_done(struct survey *survey);

/* Adds the run that a process with a main loop stands for. */
int survey_add(struct survey *survey, const struct run_process *process, const char *origin,
               struct error *error);

/* -EXDEV unless all rows are of one loop of one program, on one kind of machine. */
int survey_check_alike(const struct survey *survey, struct error *error);

/* Returns the variable's index, or -1. */
int survey_find(const struct survey *survey, const char *name);
