/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Gaussian-process regression with an unknown mean and scale: the values are normal with mean m
 * and covariance s^2 K. The caller gives K; m and s are integrated out under flat priors.
 */

#include "insight/forecast/estimate.h"
#include "util/macro.h"

struct kriging {
	size_t n;
	double *factor;    /* the caller writes K here, by rows; the fit leaves L */
	double *ones;      /* L^-1 1 */
	double *residuals; /* L^-1 (y - mean) */
	double mean;
	double variance;     /* s^2 */
	double log_evidence; /* compares choices of K on the same values */
};

/* For n >= 2 values. Returns 0 or -ENOMEM. */
int kriging_init(struct kriging *kriging, size_t n);
void kriging_done(struct kriging *kriging);

/* K must be positive definite, as it is with noise on its diagonal. */
void kriging_fit(struct kriging *kriging, const double *values);

/* A new value, from its covariances with the n values, which are overwritten, and with itself. */
struct belief kriging_predict(const struct kriging *kriging, double *covariances, double own);

/* By how much value i exceeds what the others predict for it. `scratch` has room for n. */
double kriging_held_out(const struct kriging *kriging, size_t i, double *scratch);
