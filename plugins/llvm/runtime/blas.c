/* SPDX-License-Identifier: MIT */

/*
 * The system's BLAS is loaded when it is first needed, and kept to itself. So a program of small
 * matrices does not pay for it, and one that has a dgemm of its own, which may be the very loop
 * that was rewritten, does not call itself. libblas.so.3 may be slow, and is not tried.
 */

#include "multiply.h"
#include "util/macro.h"
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

/* The Fortran interface, with the lengths of its two strings. */
typedef void gemm_function(const char *transpose_a, const char *transpose_b, const int *m,
                           const int *n, const int *k, const void *alpha, const void *a,
                           const int *lda, const void *b, const int *ldb, const void *beta, void *c,
                           const int *ldc, size_t, size_t);

static gemm_function *sgemm, *dgemm;

static bool load(const char *name)
{
	void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);

	if (library) {
		sgemm = (gemm_function *)dlsym(library, "sgemm_");
		dgemm = (gemm_function *)dlsym(library, "dgemm_");
	}
	return sgemm && dgemm;
}

static void find_blas(void)
{
	const char *named = secure_getenv("PHASED_BLAS");

	if (!named)
		load("libopenblas.so.0");
	else if (*named && !load(named))
		fprintf(stderr,
		        "phased-patterns: going without a BLAS: %s. Set PHASED_BLAS to a library that has sgemm_ and dgemm_, or to nothing.\n",
		        dlerror() ?: named);
}

struct layout {
	char transposed;
	int leading;
};

/* BLAS wants one index to run along memory, and the other to step over all of that. */
static bool find_layout(const struct step *step, const struct form *matrix, int row, int column,
                        int64_t size, struct layout *ret)
{
	bool transposed = matrix->slopes[row] != size;
	int along = transposed ? column : row;
	int64_t leading = matrix->slopes[transposed ? row : column] / size;

	if (matrix->slopes[along] != size || leading > INT_MAX ||
	    leading < span_length(zone_span(&step->zone, along)))
		return false;
	*ret = (struct layout){ transposed ? 'T' : 'N', (int)leading };
	return true;
}

/* The step's C runs along J, so to BLAS it is C' += B' * A'. */
bool blas_multiply(const struct step *step, int64_t element_size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct zone *zone = &step->zone;
	struct span is = zone_span(zone, ROLE_I), js = zone_span(zone, ROLE_J),
		    ks = zone_span(zone, ROLE_K);
	const double doubles[] = { step->factor, 1 };
	const float floats[] = { (float)step->factor, 1 };
	bool single = element_size == sizeof(float);
	struct layout a, b, c;

	if (!zone_pairs_all(zone, ROLE_I, is, ROLE_J, js) ||
	    !zone_pairs_all(zone, ROLE_I, is, ROLE_K, ks) ||
	    !zone_pairs_all(zone, ROLE_J, js, ROLE_K, ks) ||
	    MAX(span_length(is), MAX(span_length(js), span_length(ks))) > INT_MAX ||
	    !find_layout(step, &step->a, ROLE_K, ROLE_I, element_size, &a) ||
	    !find_layout(step, &step->b, ROLE_J, ROLE_K, element_size, &b) ||
	    !find_layout(step, &step->c, ROLE_J, ROLE_I, element_size, &c) || c.transposed == 'T')
		return false;
	pthread_once(&once, find_blas);
	if (!sgemm || !dgemm)
		return false;

	(single ? sgemm : dgemm)(
		&b.transposed, &a.transposed, &(int){ (int)span_length(js) },
		&(int){ (int)span_length(is) }, &(int){ (int)span_length(ks) },
		single ? (const void *)&floats[0] : &doubles[0],
		element_at(&step->b, ROLE_J, js.first, ROLE_K, ks.first), &b.leading,
		element_at(&step->a, ROLE_I, is.first, ROLE_K, ks.first), &a.leading,
		single ? (const void *)&floats[1] : &doubles[1],
		element_at(&step->c, ROLE_I, is.first, ROLE_J, js.first), &c.leading, 1, 1);
	return true;
}
