/* SPDX-License-Identifier: MIT */

/* Kernels whose work in a step is known, and one temporary array. */

#include <stdlib.h>

#define KERNEL __attribute__((noinline))

volatile long length = 1 << 20, rows = 1 << 11, columns = 1 << 10;

KERNEL void triad(double *restrict a, const double *restrict b, const double *restrict c, long n)
{
	for (long i = 0; i < n; i++)
		a[i] = b[i] + 0.5 * c[i];
}

KERNEL void product(double *restrict y, const double *restrict m, const double *restrict x,
                    long n_rows, long n_columns)
{
	for (long i = 0; i < n_rows; i++) {
		double sum = 0;

#ifdef EVERY
		if (i % EVERY != 0)
			continue;
#endif
		for (long j = 0; j < n_columns; j++)
			sum += m[i * n_columns + j] * x[j];
		y[i] = sum;
	}
}

KERNEL void step(double *a, double *b, double *m)
{
	double *volatile y = malloc(length * sizeof(*y));

	for (int i = 0; i < 3; i++) {
		triad(a, b, m, length);
		product(y, m, b, rows, columns);
	}
	free(y);
}

int main(void)
{
	double *a = calloc(length, sizeof(*a)), *b = calloc(length, sizeof(*b));
	double *m = calloc(rows * columns, sizeof(*m));

	for (long i = 0; i < rows * columns; i++)
		m[i] = b[i % length] = 1;
	for (;;)
		step(a, b, m);
}
