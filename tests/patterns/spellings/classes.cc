/* SPDX-License-Identifier: MIT */

/* The spellings in C++. See kernels.c. */

#include "spellings.h"
#include <algorithm>
#include <numeric>
#include <vector>

template <typename T> class Matrix
{
public:
	Matrix(std::size_t rows, std::size_t cols, const T *from)
	    : rows_(rows), cols_(cols), cells_(from, from + rows * cols)
	{
	}
	T &operator()(std::size_t i, std::size_t j)
	{
		return cells_[i * cols_ + j];
	}
	const T &operator()(std::size_t i, std::size_t j) const
	{
		return cells_[i * cols_ + j];
	}
	std::size_t rows() const
	{
		return rows_;
	}
	std::size_t cols() const
	{
		return cols_;
	}

private:
	std::size_t rows_, cols_;
	std::vector<T> cells_;
};

__attribute__((noinline)) void add_product(Matrix<double> &c, const Matrix<double> &a,
                                           const Matrix<double> &b)
{
	for (std::size_t i = 0; i < a.rows(); ++i)
		for (std::size_t j = 0; j < b.cols(); ++j)
			for (std::size_t k = 0; k < a.cols(); ++k)
				c(i, j) += a(i, k) * b(k, j);
}

void matrix_class(int n, const double *a, const double *b, double *c)
{
	Matrix<double> result(n, n, c);

	add_product(result, Matrix<double>(n, n, a), Matrix<double>(n, n, b));
	std::copy_n(&result(0, 0), n * n, c);
}

void inner_products(int n, int d, const double *a, const double *bt, double *c)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++)
			c[i * n + j] =
				std::inner_product(a + i * d, a + (i + 1) * d, bt + j * d, 0.0);
}

void vectors(int n, const float *a, const float *b, float *c)
{
	std::vector<float> x(a, a + n * n), y(b, b + n * n), z(n * n);
	auto at = [n](int row, int col) { return row * n + col; };

	for (int i = 0; i < n; i++)
		for (int k = 0; k < n; k++)
			for (int j = 0; j < n; j++)
				z[at(i, j)] += x[at(i, k)] * y[at(k, j)];
	std::copy(z.begin(), z.end(), c);
}

void lower_by_column(int n, const double *a, const double *l, double *c)
{
	for (int j = 0; j < n; ++j)
		for (int k = j; k < n; ++k) {
			const double factor = l[k + j * n];

			std::transform(a + k * n, a + k * n + n, c + j * n, c + j * n,
			               [factor](double x, double sum) { return sum + factor * x; });
		}
}
