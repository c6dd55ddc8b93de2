/* SPDX-License-Identifier: MIT */
#include "insight/forecast/kriging.h"
#include "insight/forecast/cholesky.h"
#include <errno.h>

/* Keeps the evidence finite for values without any scatter. They are of order 1. */
#define SQUARES_MIN 1e-12

int kriging_init(struct kriging *kriging, size_t n)
{
	double *block = calloc(n * (n + 2), sizeof(*block));

	if (!block)
		return -ENOMEM;
	*kriging = (struct kriging){
		.n = n,
		.factor = block,
		.ones = block + n * n,
		.residuals = block + n * (n + 1),
	};
	return 0;
}

void kriging_done(struct kriging *kriging)
{
	free(TAKE_PTR(kriging->factor));
}

/* The evidence is the restricted likelihood: |K|^-1/2 (1' K^-1 1)^-1/2 squares^-(n-1)/2. */
void kriging_fit(struct kriging *kriging, const double *values)
{
	double *ones = kriging->ones, *residuals = kriging->residuals, precision, squares;
	size_t n = kriging->n;

	cholesky_factor(kriging->factor, n);
	for (size_t i = 0; i < n; i++) {
		ones[i] = 1;
		residuals[i] = values[i];
	}
	cholesky_forward(kriging->factor, n, ones);
	cholesky_forward(kriging->factor, n, residuals);

	precision = dot(ones, ones, n);
	kriging->mean = dot(ones, residuals, n) / precision;
	for (size_t i = 0; i < n; i++)
		residuals[i] -= kriging->mean * ones[i];
	squares = dot(residuals, residuals, n) + SQUARES_MIN;

	/* A prediction follows Student's t, whose variance has n - 3 in place of n - 1. */
	kriging->variance = squares / (n > 4 ? (double)n - 3 : 1);
	kriging->log_evidence = -(log(precision) + ((double)n - 1) * log(squares)) / 2;
	for (size_t i = 0; i < n; i++)
		kriging->log_evidence -= log(kriging->factor[i * n + i]);
}

struct belief kriging_predict(const struct kriging *kriging, double *covariances, double own)
{
	size_t n = kriging->n;
	double unexplained, on_mean;

	cholesky_forward(kriging->factor, n, covariances);
	on_mean = 1 - dot(covariances, kriging->ones, n);
	unexplained = own - dot(covariances, covariances, n) +
	              on_mean * on_mean / dot(kriging->ones, kriging->ones, n);
	return (struct belief){
		.mean = kriging->mean + dot(covariances, kriging->residuals, n),
		.deviation = sqrt(kriging->variance * MAX(unexplained, 0)),
	};
}

/* With Q = K^-1 less its part along the mean, that is (Q y)_i / Q_ii. */
double kriging_held_out(const struct kriging *kriging, size_t i, double *scratch)
{
	size_t n = kriging->n;
	double on_mean;

	for (size_t k = 0; k < n; k++)
		scratch[k] = k == i;
	cholesky_forward(kriging->factor, n, scratch);
	on_mean = dot(scratch, kriging->ones, n);
	return dot(scratch, kriging->residuals, n) /
	       (dot(scratch, scratch, n) -
	        on_mean * on_mean / dot(kriging->ones, kriging->ones, n));
}
