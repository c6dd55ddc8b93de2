/* SPDX-License-Identifier: MIT */
#pragma once

/* The step time as a function of a design's variables: formulas where they fit, else a regression.
 */

#include "insight/forecast/price.h"

enum model_method {
	MODEL_PHASES,     /* the sum of a formula for each part */
	MODEL_STEP,       /* one formula for the whole step */
	MODEL_REGRESSION, /* of the step's logarithm */
	MODEL_COUNTS,     /* formulas for what a step does, priced on a machine */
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

	struct laws laws; /* without a design where the runs have none, or for a regression */
	struct tariff tariff;
	const struct machine *machine; /* NULL where none is known */

	struct regression regression;
	bool categorical[VARIABLES_MAX];
	struct position *positions;
	double *logarithms;
};

/* -ENODATA for too few points, and -EDOM where nothing predicts them. Start from zeros. */
int model_fit(struct model *model, const struct design *design, struct error *error);

/* Whether model_price() has something to price. */
static inline bool model_has_counts(const struct model *model)
{
	return model->laws.design;
}

/*
 * Prices the counts, which were taken on `base`, and makes that the method unless it is clearly
 * worse. With `other`, they are priced on that machine, and no other method will do.
 */
int model_price(struct model *model, const struct machine *base, const struct machine *other,
                struct error *error);
void model_done(struct model *model);

/* A prediction, and the sources of its doubt. */
struct forecast {
	double log_ns;
	double spread; /* a deviation of that: by other formulas, or by the prices */
	double reach;  /* beyond the data, in e-folds */
	size_t n_points;
};

struct forecast model_forecast(const struct model *model, const struct value *at);
double forecast_deviation(const struct model *model, const struct forecast *forecast);

/* `at` has a value for each of the design's variables. -ERANGE where the data cannot say. */
int model_predict(const struct model *model, const struct value *at, struct estimate *ret,
                  struct error *error);

/* For a model with formulas. */
double model_part_ns(const struct model *model, const struct model_part *part,
                     const struct value *at);

/* The part that takes longest there, or NULL without formulas. */
const struct model_part *model_dominant(const struct model *model, const struct value *at);
