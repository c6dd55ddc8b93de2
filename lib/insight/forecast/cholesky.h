/* SPDX-License-Identifier: MIT */
#pragma once

/* Small symmetric positive definite systems. Matrices are n by n, by rows; the lower half counts.
 */

#include "util/macro.h"

/* Replaces A by L, where A = L L'. Returns false if A is singular to working precision. */
bool cholesky_factor(double *matrix, size_t n);

/* Replace x by the solution of L y = x, and of L' y = x. */
void cholesky_forward(const double *factor, size_t n, double *x);
void cholesky_backward(const double *factor, size_t n, double *x);

static inline double dot(const double *a, const double *b, size_t n)
{
	double sum = 0;

	for (size_t i = 0; i < n; i++)
		sum += a[i] * b[i];
	return sum;
}
