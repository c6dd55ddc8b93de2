/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

#define SIDE 160

struct matrix {
	int rows, cols;
	double *data;
};

#ifdef __cplusplus
extern "C" {
#else
extern double grid_a[SIDE][SIDE], grid_b[SIDE][SIDE], grid_c[SIDE][SIDE];

void textbook(int n, const double *a, const double *b, double *c);
void accumulator(size_t rows, size_t cols, size_t inner, const float *x, const float *y, float *z);
void globals(void);
void scaled_rows(int ni, int nj, int nk, double alpha, double beta, double c[ni][nj],
                 double a[ni][nk], double b[nk][nj]);
void column_major(int m, int n, int k, const double *a, int lda, const double *b, int ldb,
                  double *c, int ldc);
void hoisted(int m, int n, int k, float alpha, const float *a, int lda, const float *b, int ldb,
             float *c, int ldc);
void alpha_beta(long m, long n, long k, double alpha, const double *a, long lda, const double *b,
                long ldb, double beta, double *c, long ldc);
void walking_pointers(int n, const double *a, const double *b, double *c);
void structures(const struct matrix *a, const struct matrix *b, struct matrix *out);
void helper_function(float *out, const float *in, const float *weights, int batch, int inputs,
                     int outputs);
void with_bias(float *out, const float *in, const float *weights, const float *bias, int batch,
               int inputs, int outputs);
void unsigned_indices(unsigned n, const double *restrict a, const double *restrict b,
                      double *restrict c);
void from_one(int m, int n, int l, const double *a, const double *b, double *c);
void while_loops(int n, const float *a, const float *b, float *c);
void row_pointers(int n, double **a, double **b, double **c);
void batched(int count, int n, const float *a, const float *b, float *c);
void lower_triangle(int n, const double *l, const double *b, double *c);
void two_upper_triangles(int n, double u[n][n], double v[n][n], double w[n][n]);
void rank_k_update(int n, int m, double alpha, double beta, double c[n][n], double a[n][m]);
void covariance(int samples, int features, const double *data, double *cov);
void half_stored(int n, int m, const double *s, const double *b, double *c);
void band(int n, int below, int above, const double *a, const double *b, double *c);
void few_columns(int n, const double *a, double x[][4], double y[][4]);
void there_and_back(int steps, int n, double a[n][n], double b[n][n]);
void swapped_buffers(int steps, int nx, int ny, float *u, float *next);
void copied_back(int sweeps, int n, double h2, const double *f, double *u, double *fresh);
#endif
void matrix_class(int n, const double *a, const double *b, double *c);
void inner_products(int n, int d, const double *a, const double *bt, double *c);
void vectors(int n, const float *a, const float *b, float *c);
void lower_by_column(int n, const double *a, const double *l, double *c);
#ifdef __cplusplus
}
#endif
