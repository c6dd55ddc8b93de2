/* SPDX-License-Identifier: MIT */
#pragma once

/* The step time as a function of a design's variables: formulas where they fit, else a regression.
 */

#include "insight/forecast/design.h"
#include "insight/forecast/search.h"

enum model_method {
	MODEL_PHASES,     /* the sum of a formula for each part */
	MODEL_STEP,       /* one formula for the whole step */
	MODEL_REGRESSION, /* of the step's logarithm */
};

struct model_part {
	const struct part *part;
	struct candidate fit; /* in nanoseconds */
};

struct model {
	const struct design *design;
	enum model_method method;
	const char *reason; /* why the method is not the first */
	double error;       /* root mean square, held out and relative */

	struct ranking step; /* these three are empty for a regression */
	struct model_part parts[PARTS_MAX];
	size_t n_parts;

	struct regression regression;
	bool categorical[VARIABLES_MAX];
	struct position *positions;
	double *logarithms;
};

/* -ENODATA for too few points, and -EDOM where nothing predicts them. Start from zeros. */
int model_fit(struct model *model, const struct design *design, struct error *error);
void model_done(struct model *model);

/* `at` has a value for each of the design's variables. -ERANGE where the data cannot say. */
int model_predict(const struct model *model, const struct value *at, struct estimate *ret,
                  struct error *error);

/* For a model with formulas. */
double model_part_ns(const struct model *model, const struct model_part *part,
                     const struct value *at);

/* The part that takes longest there, or NULL without formulas. */
const struct model_part *model_dominant(const struct model *model, const struct value *at);
