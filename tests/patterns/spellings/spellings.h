/* SPDX-License-Identifier: MIT */
#pragma once

#define SIDE 160

struct matrix {
	int rows, cols;
	double *data;
};

#ifdef __cplusplus
extern "C" {
#endif
void matrix_class(int n, const double *a, const double *b, double *c);
void inner_products(int n, int d, const double *a, const double *bt, double *c);
void vectors(int n, const float *a, const float *b, float *c);
void lower_by_column(int n, const double *a, const double *l, double *c);
#ifdef __cplusplus
}
#endif
