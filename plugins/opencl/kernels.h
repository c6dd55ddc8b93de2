/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/macro.h"

struct arrays {
	float *a;
	float *b;
	int *starts;
	int *columns;
};

struct kernel {
	const char *name;
	void (*run)(int first, int end, int k, const struct arrays *in, float *out);
	int n_items;
	int k;
	int n_inputs;   /* in each of `a` and `b`; 0 for a kernel that takes a matrix */
	int n_outputs;  /* of an item */
	int n_launches; /* in a step, each of which must end before the next */
};

extern const struct kernel kernels[];
extern const size_t n_kernels;

/* In OpenCL C. */
extern const char kernels_source[];
