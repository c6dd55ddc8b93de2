/* SPDX-License-Identifier: MIT */

/*
 * A Gaussian process whose covariance has three parts: linear in each variable, smooth in each
 * variable alone, and smooth in all together. The first two let a few points speak for a whole
 * grid; the third lets variables interact. The kernel with the best evidence is taken.
 */

#include "insight/forecast/regression.h"
#include <errno.h>

/* What two points that differ in one category still have in common. */
#define CATEGORY_LIKENESS 0.4

static const double curvatures[] = { 1, 0.03 };
static const double lengths[] = { 0.2, 0.4, 0.8 };
static const double noises[] = { 0.001, 0.01, 0.1, 1 };

static double covariance(const struct regression *regression, const struct position *a,
                         const struct position *b)
{
	const struct regression_kernel *kernel = &regression->kernel;
	double linear = 0, alone = 0, together = 1;

	for (size_t i = 0; i < regression->n_variables; i++) {
		double distance = (a->x[i] - b->x[i]) / kernel->length, likeness;

		if (regression->categorical[i]) {
			likeness = distance == 0 ? 1 : CATEGORY_LIKENESS;
			linear += distance == 0 ? 0.25 : 0;
		} else {
			likeness = exp(-distance * distance / 2);
			linear += (a->x[i] - 0.5) * (b->x[i] - 0.5);
		}
		alone += likeness / regression->n_variables;
		together *= likeness;
	}
	return linear + kernel->curvature * (alone + together) / 2;
}

static double fit_with(struct regression *regression, struct regression_kernel kernel)
{
	const struct position *positions = regression->positions;
	size_t n = regression->n_points;

	regression->kernel = kernel;
	for (size_t i = 0; i < n; i++)
		for (size_t k = 0; k <= i; k++)
			regression->kriging.factor[i * n + k] =
				covariance(regression, &positions[i], &positions[k]) +
				(i == k ? kernel.noise : 0);
	kriging_fit(&regression->kriging, regression->values);
	return regression->kriging.log_evidence;
}

int regression_fit(struct regression *regression)
{
	struct regression_kernel best = { curvatures[0], lengths[0], noises[0] };
	double best_evidence = -INFINITY;

	if (kriging_init(&regression->kriging, regression->n_points) < 0)
		return -ENOMEM;

	FOREACH(curvature, curvatures, ELEMENTSOF(curvatures))
		FOREACH(length, lengths, ELEMENTSOF(lengths))
			FOREACH(noise, noises, ELEMENTSOF(noises)) {
				struct regression_kernel kernel = { *curvature, *length,
					                            *noise * *curvature };
				double evidence = fit_with(regression, kernel);

				if (evidence > best_evidence) {
					best_evidence = evidence;
					best = kernel;
				}
			}
	fit_with(regression, best);
	return 0;
}

void regression_done(struct regression *regression)
{
	kriging_done(&regression->kriging);
}

struct belief regression_predict(const struct regression *regression, const struct position *at)
{
	double covariances[REGRESSION_POINTS_MAX];

	for (size_t i = 0; i < regression->n_points; i++)
		covariances[i] = covariance(regression, at, &regression->positions[i]);
	return kriging_predict(&regression->kriging, covariances, covariance(regression, at, at));
}

double regression_noise(const struct regression *regression)
{
	return sqrt(regression->kriging.variance * regression->kernel.noise);
}

double regression_held_out(const struct regression *regression)
{
	double scratch[REGRESSION_POINTS_MAX], squares = 0;

	for (size_t i = 0; i < regression->n_points; i++)
		squares += pow(kriging_held_out(&regression->kriging, i, scratch), 2);
	return sqrt(squares / regression->n_points);
}
