/* SPDX-License-Identifier: MIT */

/*
 * Runs each spelling, and prints its name and a hash of all arrays. The products are of small
 * integers, so their sums are exact in any order. Run it with and without the plugin.
 */

#include "spellings.h"
#include <stdint.h>
#include <stdio.h>

enum {
	N = 150,
	M = 139,
	K = 121,
	LD = 157,
	GRID = 1300,
	STEPS = 19,
	CELLS = (GRID + 2) * (GRID + 2)
};

static double a[CELLS], b[CELLS], c[CELLS];
static float x[CELLS], y[CELLS], z[CELLS];

/* Adding zero makes -0 and 0 the same. */
static uint64_t mix(uint64_t hash, double value)
{
	union {
		double value;
		uint64_t bits;
	} both = { value + 0.0 };

	return (hash ^ both.bits ^ both.bits >> 32) * 0x100000001b3;
}

static void fill(int cells)
{
	uint32_t state = 1;

	for (int i = 0; i < cells; i++) {
		state = state * 1664525 + 1013904223;
		a[i] = x[i] = (float)(state >> 29) - 3;
		b[i] = y[i] = (float)(state >> 26 & 7) - 4;
		c[i] = z[i] = (float)(state >> 23 & 7);
		if (i < SIDE * SIDE) {
			grid_a[i / SIDE][i % SIDE] = a[i];
			grid_b[i / SIDE][i % SIDE] = b[i];
		}
	}
}

static void report(const char *name, int cells)
{
	uint64_t hash = 0;

	for (int i = 0; i < cells; i++) {
		hash = mix(mix(mix(hash, a[i]), b[i]), c[i]);
		hash = mix(mix(mix(hash, x[i]), y[i]), z[i]);
		hash = mix(hash, grid_c[i / SIDE % SIDE][i % SIDE]);
	}
	fprintf(stderr, "%s %016jx\n", name, (uintmax_t)hash);
}

#define PRODUCT(name, ...) (fill(4 * LD * LD), name(__VA_ARGS__), report(#name, 4 * LD * LD))
#define STENCIL(name, ...) (fill(CELLS), name(__VA_ARGS__), report(#name, CELLS))

int main(void)
{
	double *rows[3][N];

	for (int i = 0; i < N; i++) {
		rows[0][i] = a + i * LD;
		rows[1][i] = b + i * LD;
		rows[2][i] = c + i * LD;
	}
	PRODUCT(textbook, N, a, b, c);
	PRODUCT(accumulator, M, N, K, x, y, z);
	(fill(4 * LD * LD), globals(), report("globals", 4 * LD * LD));
	PRODUCT(scaled_rows, M, N, K, 2, -0.5, (void *)c, (void *)a, (void *)b);
	PRODUCT(column_major, M, N, K, a, LD, b, LD - 1, c, LD - 2);
	PRODUCT(hoisted, M, N, K, 0.5F, x, LD, y, LD - 1, z, LD - 2);
	PRODUCT(alpha_beta, M, N, K, -2, a, LD, b, LD - 1, 3, c, LD - 2);
	PRODUCT(walking_pointers, N, a, b, c);
	PRODUCT(structures, &(struct matrix){ M, K, a }, &(struct matrix){ K, N, b },
	        &(struct matrix){ M, N, c });
	PRODUCT(helper_function, z, x, y, M, K, N);
	PRODUCT(with_bias, z, x, y, y + LD * LD, M, K, N);
	PRODUCT(unsigned_indices, N, a, b, c);
	PRODUCT(from_one, M, N, K, a, b, c);
	PRODUCT(while_loops, N, x, y, z);
	PRODUCT(row_pointers, N, rows[0], rows[1], rows[2]);
	PRODUCT(batched, 3, N, x, y, z);
	PRODUCT(lower_triangle, N, a, b, c);
	PRODUCT(two_upper_triangles, N, (void *)a, (void *)b, (void *)c);
	PRODUCT(rank_k_update, N, K, 2, 3, (void *)c, (void *)a);
	PRODUCT(covariance, K, N, a, c);
	PRODUCT(half_stored, N, M, a, b, c);
	PRODUCT(band, N, 20, 31, a, b, c);
	PRODUCT(few_columns, 2 * N, a, (void *)b, (void *)c);
	STENCIL(there_and_back, STEPS, GRID, (void *)a, (void *)b);
	STENCIL(swapped_buffers, STEPS, GRID, GRID - 9, x, y);
	STENCIL(copied_back, STEPS, GRID, 0.01, a, b, c);
	PRODUCT(matrix_class, N, a, b, c);
	PRODUCT(inner_products, N, K, a, b, c);
	PRODUCT(vectors, N, x, y, z);
	PRODUCT(lower_by_column, N, a, b, c);
	return 0;
}
