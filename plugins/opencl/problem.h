/* SPDX-License-Identifier: MIT */
#pragma once

/* A kernel with its data, and the host's way to work on it. */

#include "kernels.h"
#include "matrix.h"
#include "util/error.h"

/* Start from zeros. */
struct problem {
	const struct kernel *kernel;
	int n_threads;
	int n_items;
	struct matrix matrix; /* zeros for a dense kernel */
	struct arrays in;
	size_t n_a;
	size_t n_b;
	size_t n_out;
	float *out;
	float *expected; /* by one thread of the host */
};

/* Without a path, a sparse kernel gets an invented matrix. */
int problem_init(struct problem *problem, const char *name, const char *matrix_path, int n_threads,
                 struct error *error);
void problem_done(struct problem *problem);

/* Works on the items before `end`. */
void problem_run(const struct problem *problem, int end);

/* Fills `out` with what no kernel writes. */
void problem_spoil(const struct problem *problem);

/* Returns 0, or -EDOM where `out` is not as expected. */
int problem_check(const struct problem *problem, struct error *error);
