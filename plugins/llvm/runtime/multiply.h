/* SPDX-License-Identifier: MIT */
#pragma once

#include "zone.h"
#include <stdlib.h>

/* One step of a product, in the variables ROLE_I, ROLE_J and ROLE_K. See format.h. */
struct step {
	enum step_kind kind;
	struct zone zone;
	double factor;
	struct form c, a, b; /* addresses */
};

/* The depth of a packed panel. The order of each sum depends on this, and on no tile. */
#define PANEL_DEPTH 256

/* Rows of A that are packed together, so that a transposed A is read in whole cache lines. */
#define PACKED_ROWS 48

/* The widest panel of B, in elements. A tile is a number of columns, and a multiple of this. */
#define PANEL_WIDTH_MAX 32

#define CACHE_LINE 64

/* Room for the panels of A, and of so many columns of B. Returns NULL when out of memory. */
static inline void *multiply_space(size_t columns)
{
	return malloc((PACKED_ROWS + columns + PANEL_WIDTH_MAX) * PANEL_DEPTH * sizeof(double) +
	              CACHE_LINE);
}

void run_step_float(const struct step *step, int64_t tile, void *space);
void run_step_double(const struct step *step, int64_t tile, void *space);

/* Fails, having done nothing, if there is no BLAS or the step is not one that it can do. */
bool blas_multiply(const struct step *step, int64_t element_size);

static inline void *element_at(const struct form *matrix, int x, int64_t at_x, int y, int64_t at_y)
{
	return (void *)(matrix->constant + (uint64_t)matrix->slopes[x] * at_x +
	                (uint64_t)matrix->slopes[y] * at_y);
}
