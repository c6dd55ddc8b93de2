/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

/* A running mean and variance, by Welford's method. Start from zeros. */
struct moments {
	double count;
	double mean;
	double squares; /* sum of squared distances from the mean */
};

void moments_add(struct moments *moments, double value);

/* The unbiased variance; NaN below two values. */
double moments_variance(const struct moments *moments);

/*
 * Half the width of Student's interval for the mean of `a` or, unless `b` is NULL, of Welch's for
 * the difference of the two means. NaN below two values.
 */
double moments_margin(const struct moments *a, const struct moments *b, double confidence);

void stats_sort(double *values, size_t n);

/* Interpolates between the two nearest of sorted values; NaN for none. */
double stats_quantile(const double *sorted, size_t n, double probability);

/* Sorts the values. */
double stats_median(double *values, size_t n);

double stats_mean(const double *values, size_t n);

/* Kullback and Leibler's, in nats, of a coin with probability p from one with q in (0, 1). */
double stats_divergence(double p, double q);

/* The value that Student's t exceeds with probability 1 - p, for p in (0, 1) and freedom >= 1. */
double stats_t_quantile(double p, double freedom);
