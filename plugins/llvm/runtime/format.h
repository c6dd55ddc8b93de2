/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What a rewritten nest tells its recipe. Compiled programs hold this format, so it changes only
 * with the version of the run-time library.
 *
 * The call passes the nest's place in the source, a constant array of words, and then the nest's
 * parameters: first the integers and addresses, then the reals as doubles. The words are
 *
 *   plan    = n_integers n_reals n_scopes scope... n watched... (product | stencil)
 *   scope   = parent n form... n form...     its bounds, then its assumptions; each says form >= 0
 *   watched = form size                      a parameter was read there, so no store may be
 *   form    = n (coefficient n symbol...)... a polynomial that is linear in the variables
 *   product = size reuse form n step...      the form is the address of C
 *   step    = kind scope role role role real, and a form for each matrix that it reads
 *   stencil = form n_kernels n (scope n_dimensions n (size form)...)...
 *
 * Symbols below PLAN_VARIABLES are the variables of the loops, from the outside in, and the rest
 * are the integer parameters. A product's addresses have roles for variables, and each step gives
 * the depths of I, J and K. Its recipe pays if each element takes part in `reuse` multiplications.
 * A stencil gives its number of time steps, and then its sweeps until they repeat; each sweep's
 * first access is its store.
 */

enum {
	PLAN_VARIABLES = 4,
	PLAN_INTEGERS_MAX = 64,
	PLAN_REALS_MAX = 8,
	PLAN_SCOPES_MAX = 24,
	PLAN_WATCHED_MAX = 24,
	PLAN_STEPS_MAX = 8,
	PLAN_ACCESSES_MAX = 32,
	PLAN_NO_PARENT = -1,
};

/* C[I][J] += A[I][K] * B[K][J] */
enum role {
	ROLE_I,
	ROLE_J,
	ROLE_K
};

enum step_kind {
	STEP_FILL,     /* C = real */
	STEP_SCALE,    /* C = real * A, where A may be C */
	STEP_MULTIPLY, /* C += real * A * B */
	STEP_MIRROR,   /* C[J][I] = C[I][J] */
	STEP_COPY,     /* C = real * A, where A is apart from C */
};

/* The words of a line: a stencil's recipe hands the compiled code one after another. */
enum {
	LINE_KERNEL,
	LINE_LENGTH,
	LINE_ADDRESSES
};
