/* SPDX-License-Identifier: MIT */
#include "insight/forecast/cholesky.h"
#include <math.h>

/* A pivot this far below its diagonal element is mostly rounding error. */
#define PIVOT_MIN 1e-11

bool cholesky_factor(double *matrix, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		double *row = matrix + i * n, pivot;

		for (size_t j = 0; j < i; j++)
			row[j] = (row[j] - dot(row, matrix + j * n, j)) / matrix[j * n + j];
		pivot = row[i] - dot(row, row, i);
		if (!(pivot > PIVOT_MIN * row[i]))
			return false;
		row[i] = sqrt(pivot);
	}
	return true;
}

void cholesky_forward(const double *factor, size_t n, double *x)
{
	for (size_t i = 0; i < n; i++)
		x[i] = (x[i] - dot(factor + i * n, x, i)) / factor[i * n + i];
}

void cholesky_backward(const double *factor, size_t n, double *x)
{
	for (size_t i = n; i-- > 0;) {
		x[i] /= factor[i * n + i];
		for (size_t j = 0; j < i; j++)
			x[j] -= factor[i * n + j] * x[i];
	}
}
