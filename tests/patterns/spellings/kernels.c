/* SPDX-License-Identifier: MIT */

/*
 * Matrix products and stencils as they turn up in programs. A model wrote these, and those in
 * classes.cc, before the matcher was designed. Do not bend one to suit it.
 */

#include "spellings.h"
#include <stdlib.h>
#include <string.h>

void textbook(int n, const double *a, const double *b, double *c)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++) {
			c[i * n + j] = 0;
			for (int k = 0; k < n; k++)
				c[i * n + j] += a[i * n + k] * b[k * n + j];
		}
}

void accumulator(size_t rows, size_t cols, size_t inner, const float *x, const float *y, float *z)
{
	size_t r, c, t;

	for (r = 0; r < rows; ++r) {
		for (c = 0; c < cols; ++c) {
			float sum = 0.0F;

			for (t = 0; t < inner; ++t)
				sum += x[r * inner + t] * y[t * cols + c];
			z[r * cols + c] = sum;
		}
	}
}

double grid_a[SIDE][SIDE], grid_b[SIDE][SIDE], grid_c[SIDE][SIDE];

void globals(void)
{
	int i, j, k;

	for (i = 0; i < SIDE; i++)
		for (k = 0; k < SIDE; k++)
			for (j = 0; j < SIDE; j++)
				grid_c[i][j] = grid_c[i][j] + grid_a[i][k] * grid_b[k][j];
}

void scaled_rows(int ni, int nj, int nk, double alpha, double beta, double c[ni][nj],
                 double a[ni][nk], double b[nk][nj])
{
	for (int i = 0; i < ni; i++) {
		for (int j = 0; j < nj; j++)
			c[i][j] *= beta;
		for (int k = 0; k < nk; k++)
			for (int j = 0; j < nj; j++)
				c[i][j] += alpha * a[i][k] * b[k][j];
	}
}

#define AT(m, i, j) m[(j)*ld##m + (i)]

void column_major(int m, int n, int k, const double *a, int lda, const double *b, int ldb,
                  double *c, int ldc)
{
	for (int j = 0; j < n; j++)
		for (int p = 0; p < k; p++)
			for (int i = 0; i < m; i++)
				AT(c, i, j) += AT(a, i, p) * AT(b, p, j);
}

void hoisted(int m, int n, int k, float alpha, const float *a, int lda, const float *b, int ldb,
             float *c, int ldc)
{
	for (int i = 0; i < m; ++i)
		for (int p = 0; p < k; ++p) {
			register float part = alpha * a[i * lda + p];

			for (int j = 0; j < n; ++j)
				c[i * ldc + j] += part * b[p * ldb + j];
		}
}

void alpha_beta(long m, long n, long k, double alpha, const double *a, long lda, const double *b,
                long ldb, double beta, double *c, long ldc)
{
	for (long j = 0; j < n; j++)
		for (long i = 0; i < m; i++) {
			double temp = 0;

			for (long l = 0; l < k; l++)
				temp += a[l + i * lda] * b[l + j * ldb];
			c[i + j * ldc] = alpha * temp + beta * c[i + j * ldc];
		}
}

void walking_pointers(int n, const double *a, const double *b, double *c)
{
	for (int i = 0; i < n; i++, a += n)
		for (int j = 0; j < n; j++) {
			const double *p = a, *q = b + j;
			double s = 0;

			for (int k = n; k > 0; k--, q += n)
				s += *p++ * *q;
			*c++ = s;
		}
}

void structures(const struct matrix *a, const struct matrix *b, struct matrix *out)
{
	for (int i = 0; i < a->rows; i++)
		for (int j = 0; j < b->cols; j++) {
			double dot = 0;

			for (int k = 0; k < a->cols; k++)
				dot += a->data[i * a->cols + k] * b->data[k * b->cols + j];
			out->data[i * out->cols + j] = dot;
		}
}

static float dot(const float *x, const float *y, int n)
{
	float s = 0;

	while (n--)
		s += *x++ * *y++;
	return s;
}

void helper_function(float *out, const float *in, const float *weights, int batch, int inputs,
                     int outputs)
{
	for (int b = 0; b < batch; b++)
		for (int o = 0; o < outputs; o++)
			out[b * outputs + o] = dot(in + b * inputs, weights + o * inputs, inputs);
}

void with_bias(float *out, const float *in, const float *weights, const float *bias, int batch,
               int inputs, int outputs)
{
	for (int b = 0; b < batch; b++) {
		const float *row = in + b * inputs;

		for (int o = 0; o < outputs; o++) {
			float value = bias[o];

			for (int i = 0; i < inputs; i++)
				value += row[i] * weights[o * inputs + i];
			out[b * outputs + o] = value;
		}
	}
}

void unsigned_indices(unsigned n, const double *restrict a, const double *restrict b,
                      double *restrict c)
{
	memset(c, 0, sizeof(double) * n * n);
	for (unsigned k = 0; k != n; k++)
		for (unsigned i = 0; i != n; i++)
			for (unsigned j = 0; j != n; j++)
				c[n * i + j] += b[n * k + j] * a[n * i + k];
}

void from_one(int m, int n, int l, const double *a, const double *b, double *c)
{
	for (int j = 1; j <= n; ++j)
		for (int i = 1; i <= m; ++i) {
			double s = c[i - 1 + (j - 1) * m];

			for (int k = 1; k <= l; ++k)
				s -= a[i - 1 + (k - 1) * m] * b[k - 1 + (j - 1) * l];
			c[i - 1 + (j - 1) * m] = s;
		}
}

void while_loops(int n, const float *a, const float *b, float *c)
{
	int k = 0;

	while (k < n) {
		int j = 0;

		while (j < n) {
			int i = n - 1;

			while (i >= 0) {
				c[i * n + j] += a[k * n + i] * b[j * n + k];
				i--;
			}
			j++;
		}
		k++;
	}
}

void row_pointers(int n, double **a, double **b, double **c)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++) {
			c[i][j] = 0.0;
			for (int k = 0; k < n; k++)
				c[i][j] += a[i][k] * b[k][j];
		}
}

void batched(int count, int n, const float *a, const float *b, float *c)
{
	for (int z = 0; z < count; z++)
		for (int j = 0; j < n; j++)
			for (int k = 0; k < n; k++)
				for (int i = 0; i < n; i++)
					c[(z * n + i) * n + j] +=
						a[(z * n + i) * n + k] * b[k * n + j];
}

void lower_triangle(int n, const double *l, const double *b, double *c)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++) {
			double s = 0;

			for (int k = 0; k <= i; k++)
				s += l[i * n + k] * b[k * n + j];
			c[i * n + j] = s;
		}
}

void two_upper_triangles(int n, double u[n][n], double v[n][n], double w[n][n])
{
	for (int i = 0; i < n; i++)
		for (int j = i; j < n; j++)
			for (int k = i; k <= j; k++)
				w[i][j] += u[i][k] * v[k][j];
}

void rank_k_update(int n, int m, double alpha, double beta, double c[n][n], double a[n][m])
{
	for (int i = 0; i < n; i++) {
		for (int j = 0; j <= i; j++)
			c[i][j] *= beta;
		for (int k = 0; k < m; k++)
			for (int j = 0; j <= i; j++)
				c[i][j] += alpha * a[i][k] * a[j][k];
	}
}

void covariance(int samples, int features, const double *data, double *cov)
{
	for (int i = 0; i < features; i++)
		for (int j = i; j < features; j++) {
			double sum = 0;

			for (int s = 0; s < samples; s++)
				sum += data[s * features + i] * data[s * features + j];
			cov[i * features + j] = cov[j * features + i] = sum;
		}
}

void half_stored(int n, int m, const double *s, const double *b, double *c)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < m; j++)
			for (int k = 0; k < n; k++)
				c[i * m + j] +=
					(k <= i ? s[i * n + k] : s[k * n + i]) * b[k * m + j];
}

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

void band(int n, int below, int above, const double *a, const double *b, double *c)
{
	for (int i = 0; i < n; i++)
		for (int k = MAX(0, i - below); k <= MIN(n - 1, i + above); k++)
			for (int j = 0; j < n; j++)
				c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void few_columns(int n, const double *a, double x[][4], double y[][4])
{
	for (int i = 0; i < n; i++)
		for (int v = 0; v < 4; v++) {
			y[i][v] = 0;
			for (int k = 0; k < n; k++)
				y[i][v] += a[(size_t)i * n + k] * x[k][v];
		}
}

void there_and_back(int steps, int n, double a[n][n], double b[n][n])
{
	for (int t = 0; t < steps; t++) {
		for (int i = 1; i < n - 1; i++)
			for (int j = 1; j < n - 1; j++)
				b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] +
				                 a[i - 1][j]);
		for (int i = 1; i < n - 1; i++)
			for (int j = 1; j < n - 1; j++)
				a[i][j] = 0.2 * (b[i][j] + b[i][j - 1] + b[i][j + 1] + b[i + 1][j] +
				                 b[i - 1][j]);
	}
}

void swapped_buffers(int steps, int nx, int ny, float *u, float *next)
{
	while (steps-- > 0) {
		float *old = u;

		for (int y = 1; y < ny - 1; y++)
			for (int x = 1; x < nx - 1; x++) {
				int at = y * nx + x;

				next[at] = (u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx]) / 4;
			}
		u = next;
		next = old;
	}
}

void copied_back(int sweeps, int n, double h2, const double *f, double *u, double *fresh)
{
	for (int s = 0; s < sweeps; s++) {
		for (int i = 1; i <= n; i++)
			for (int j = 1; j <= n; j++)
				fresh[i * (n + 2) + j] =
					0.25 * (u[(i - 1) * (n + 2) + j] +
				                u[(i + 1) * (n + 2) + j] + u[i * (n + 2) + j - 1] +
				                u[i * (n + 2) + j + 1] + h2 * f[i * (n + 2) + j]);
		for (int i = 1; i <= n; i++)
			for (int j = 1; j <= n; j++)
				u[i * (n + 2) + j] = fresh[i * (n + 2) + j];
	}
}
