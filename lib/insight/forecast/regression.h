/* SPDX-License-Identifier: MIT */
#pragma once

/* A smooth function of numbers and categories, with no formula assumed. */

#include "insight/forecast/kriging.h"

#define VARIABLES_MAX 24

/* A fit takes time in the cube of this. */
#define REGRESSION_POINTS_MAX 512

/* Numbers are scaled so that the data spans 0 to 1. Categories are only compared. */
struct position {
	double x[VARIABLES_MAX];
};

/* Fill in the first five members and zero the rest. The arrays must outlast it. */
struct regression {
	size_t n_variables;
	const bool *categorical;
	size_t n_points; /* at least 2; a position may repeat */
	const struct position *positions;
	const double *values;

	struct regression_kernel {
		double curvature; /* the variance of the smooth part, over that of the linear one */
		double length;    /* over which the smooth part changes */
		double noise;
	} kernel;
	struct kriging kriging;
};

/* Returns 0 or -ENOMEM. */
int regression_fit(struct regression *regression);
void regression_done(struct regression *regression);

/* The function there, without the noise of a measurement. */
struct belief regression_predict(const struct regression *regression, const struct position *at);

/* The deviation of that noise. */
double regression_noise(const struct regression *regression);

/* The root mean square error of predicting each value from the others. */
double regression_held_out(const struct regression *regression);
