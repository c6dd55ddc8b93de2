/* SPDX-License-Identifier: MIT */
#pragma once

/* Sparse matrices by rows. Start from zeros; matrix_done() must follow, also after a failure. */

#include <stddef.h>
#include <stdint.h>

/* Of rows, of columns, and of the entries that a file lists. */
#define MATRIX_SIZE_MAX 100000000

struct matrix {
	int n_rows;
	int n_columns;
	int *starts; /* of each row, and the end of the last */
	uint32_t *lengths;
	int *columns;
	float *values;
	char error[256]; /* the cause and remedy of a failure */
};

/* From a Matrix Market file in coordinate format. Returns 0 or a negative errno. */
int matrix_read(struct matrix *matrix, const char *path);

/* A square one, always the same, whose rows have lengths by a power law. Returns 0 or -ENOMEM. */
int matrix_invent(struct matrix *matrix, int n_rows);

void matrix_done(struct matrix *matrix);
