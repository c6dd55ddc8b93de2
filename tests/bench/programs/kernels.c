/* SPDX-License-Identifier: MIT */

/* The naive kernels that tests/bench/patterns builds as a library, once with each compiler. */

#define FOR_I for (int i = 0; i < m; i++)
#define FOR_J for (int j = 0; j < n; j++)
#define FOR_K for (int k = 0; k < p; k++)
#define ADD c[i * n + j] += a[i * p + k] * b[k * n + j]

/* NOLINTBEGIN(bugprone-macro-parentheses): these take types and statements. */

/* Each is aligned, so that the compilers' smallest cases differ in their code alone. */
#define KERNEL(name, body) GRID_KERNEL(name, const double, body)
#define GRID_KERNEL(name, input, body)                                                       \
	__attribute__((aligned(64))) void name(int m, int n, int p, input *restrict a,       \
	                                       const double *restrict b, double *restrict c) \
	{                                                                                    \
		body;                                                                        \
	}

KERNEL(ijk, FOR_I FOR_J FOR_K ADD)
KERNEL(ikj, FOR_I FOR_K FOR_J ADD)
KERNEL(jik, FOR_J FOR_I FOR_K ADD)
KERNEL(jki, FOR_J FOR_K FOR_I ADD)
KERNEL(kij, FOR_K FOR_I FOR_J ADD)
KERNEL(kji, FOR_K FOR_J FOR_I ADD)

#define FOR_LOWER_K for (int k = 0; k <= i; k++)
#define FOR_LOWER_J for (int j = 0; j <= i; j++)
#define FOR_BAND_K for (int k = i > p ? i - p : 0; k < (i + p < m ? i + p : m); k++)

KERNEL(triangular_ijk, FOR_I FOR_J FOR_LOWER_K ADD)
KERNEL(triangular_ikj, FOR_I FOR_LOWER_K FOR_J ADD)
KERNEL(rank_k, FOR_I FOR_LOWER_J FOR_K c[i * n + j] += a[i * p + k] * a[j * p + k])
KERNEL(symmetric,
       FOR_I FOR_J FOR_K c[i * n + j] += (k <= i ? a[i * p + k] : a[k * p + i]) * b[k * n + j])
KERNEL(banded, FOR_I FOR_BAND_K FOR_J c[i * n + j] += a[i * m + k] * b[k * n + j])

#define SWEEP(to, from)                                                                 \
	for (int i = 1; i < m - 1; i++)                                                 \
		for (int j = 1; j < n - 1; j++)                                         \
			(to)[i * n + j] =                                               \
				0.25 * ((from)[i * n + j - 1] + (from)[i * n + j + 1] + \
			                (from)[(i - 1) * n + j] + (from)[(i + 1) * n + j]);

GRID_KERNEL(jacobi, double, FOR_K{ SWEEP(c, a) SWEEP(a, c) })

/* NOLINTEND(bugprone-macro-parentheses) */
