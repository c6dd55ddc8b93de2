/* SPDX-License-Identifier: MIT */
#pragma once

/* The run that would narrow a prediction's interval most, among those that cost far less. */

#include "insight/forecast/model.h"

struct next_run {
	struct value at[VARIABLES_MAX];
	double step_ns;      /* expected of it */
	double factor;       /* between the ends of the interval now, */
	double later_factor; /* and after it */
};

/* -EDOM for a model without formulas. */
int next_run_find(const struct model *model, const struct value *target, struct next_run *ret,
                  struct error *error);
