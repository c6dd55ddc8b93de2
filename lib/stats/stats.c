/* SPDX-License-Identifier: MIT */
#include "stats/stats.h"
#include "util/macro.h"
#include <math.h>

/* Up to so many, sorting by insertion is several times quicker than qsort()'s calls. */
#define INSERTION_MAX 128

void moments_add(struct moments *moments, double value)
{
	double distance = value - moments->mean;

	moments->count++;
	moments->mean += distance / moments->count;
	moments->squares += distance * (value - moments->mean);
}

double moments_variance(const struct moments *moments)
{
	return moments->count > 1 ? moments->squares / (moments->count - 1) : NAN;
}

/* With u = var(a) / n_a and v likewise, the freedom is (u + v)^2 / (u^2 / f_a + v^2 / f_b). */
double moments_margin(const struct moments *a, const struct moments *b, double confidence)
{
	double u = moments_variance(a) / a->count, v = b ? moments_variance(b) / b->count : 0;
	double freedom =
		(u + v) * (u + v) / (u * u / (a->count - 1) + (b ? v * v / (b->count - 1) : 0));

	if (!(u + v > 0))
		return u + v;
	return sqrt(u + v) * stats_t_quantile((1 + confidence) / 2, fmax(freedom, 1));
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

void stats_sort(double *values, size_t n)
{
	if (n > INSERTION_MAX) {
		qsort(values, n, sizeof(*values), compare_doubles);
		return;
	}
	for (size_t i = 1; i < n; i++) {
		double value = values[i];
		size_t at = i;

		for (; at > 0 && values[at - 1] > value; at--)
			values[at] = values[at - 1];
		values[at] = value;
	}
}

double stats_quantile(const double *sorted, size_t n, double probability)
{
	if (n == 0)
		return NAN;

	double position = probability * (double)(n - 1);
	size_t below = (size_t)position, above = MIN(below + 1, n - 1);

	return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

double stats_median(double *values, size_t n)
{
	stats_sort(values, n);
	return stats_quantile(values, n, 0.5);
}

double stats_mean(const double *values, size_t n)
{
	double sum = 0;

	FOREACH(value, values, n)
		sum += *value;
	return n > 0 ? sum / (double)n : NAN;
}

/*
 * With t = sqrt(v) tan(a), the density of t becomes c cos(a)^(v - 1) on (-pi/2, pi/2), where
 * c = gamma((v + 1) / 2) / (sqrt(pi) gamma(v / 2)). Integrate from 0 until the mass is reached.
 */
double stats_t_quantile(double p, double freedom)
{
	double v = MIN(freedom, 1e6), step = 1e-3 / sqrt(v), mass = fabs(p - 0.5), angle = 0;
	double c = exp(lgamma((v + 1) / 2) - lgamma(v / 2)) / sqrt(M_PI);

	while (angle + step < M_PI_2) {
		double slice = c * pow(cos(angle + step / 2), v - 1) * step;

		if (slice >= mass) {
			angle += step * mass / slice;
			break;
		}
		mass -= slice;
		angle += step;
	}
	return copysign(sqrt(v) * tan(angle), p - 0.5);
}

double stats_divergence(double p, double q)
{
	return (p > 0 ? p * log(p / q) : 0) + (p < 1 ? (1 - p) * log((1 - p) / (1 - q)) : 0);
}
