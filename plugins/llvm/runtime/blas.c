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
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* The Fortran interface, with the lengths of its two strings. */
typedef void gemm_function(const char *transpose_a, const char *transpose_b, const int *m,
                           const int *n, const int *k, const void *alpha, const void *a,
                           const int *lda, const void *b, const int *ldb, const void *beta, void *c,
                           const int *ldc, size_t, size_t);

static gemm_function *sgemm, *dgemm;

/* A BLAS unmaps its buffers at exit, so the calls of other threads must be over by then. */
static atomic_bool exiting;
static atomic_int calls;
static _Thread_local atomic_int own_calls; /* a signal handler may exit in the midst of one */

static void leave(void)
{
	calls--;
	own_calls--;
}

static bool enter(void)
{
	own_calls++;
	calls++;
	if (!exiting)
		return true;
	leave();
	return false;
}

static void await_calls(void)
{
	exiting = true;
	while (calls > own_calls)
		usleep(1000);
}

static void forget_others(void)
{
	calls = own_calls;
}

static bool load(const char *name)
{
	void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);

	if (library) {
		sgemm = (gemm_function *)dlsym(library, "sgemm_");
		dgemm = (gemm_function *)dlsym(library, "dgemm_");
	}
	return sgemm && dgemm;
}

static bool is_limited(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/*
 * OpenBLAS starts a thread for each CPU that it may run on while it is loaded. Those would take the
 * signals that the program blocks, and make fork() and exit() hang, so it has them only on request.
 * And where it cannot map a buffer, it tries for ever.
 */
static void load_openblas(void)
{
	cpu_set_t all, one;
	bool pinned;

	if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
		return;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	pinned = !secure_getenv("OPENBLAS_NUM_THREADS") &&
	         sched_getaffinity(0, sizeof(all), &all) == 0 &&
	         sched_setaffinity(0, sizeof(one), &one) == 0;
	load("libopenblas.so.0");
	if (pinned)
		sched_setaffinity(0, sizeof(all), &all);
}

static void find_blas(void)
{
	const char *named = secure_getenv("PHASED_BLAS");

	if (!named)
		load_openblas();
	else if (*named && !load(named))
		fprintf(stderr,
		        "phased-patterns: going without a BLAS: %s. Set PHASED_BLAS to a library that has sgemm_ and dgemm_, or to nothing.\n",
		        dlerror() ?: named);
	if (pthread_atfork(NULL, NULL, forget_others) != 0 || atexit(await_calls) != 0)
		sgemm = dgemm = NULL;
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
	if (!sgemm || !dgemm || !enter())
		return false;

	(single ? sgemm : dgemm)(
		&b.transposed, &a.transposed, &(int){ (int)span_length(js) },
		&(int){ (int)span_length(is) }, &(int){ (int)span_length(ks) },
		single ? (const void *)&floats[0] : &doubles[0],
		element_at(&step->b, ROLE_J, js.first, ROLE_K, ks.first), &b.leading,
		element_at(&step->a, ROLE_I, is.first, ROLE_K, ks.first), &a.leading,
		single ? (const void *)&floats[1] : &doubles[1],
		element_at(&step->c, ROLE_I, is.first, ROLE_J, js.first), &c.leading, 1, 1);
	leave();
	return true;
}
