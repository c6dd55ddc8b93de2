/* SPDX-License-Identifier: MIT */

/*
 * Times one kernel of kernels.c in several builds, which take turns, and prints a line of seconds
 * for each round. The library `blas` stands for a direct call of OpenBLAS. With ROUNDS at -1, each
 * line of input starts one, and is its PHASED_TILE.
 *
 *   race-kernels KERNEL M N P ROUNDS LIBRARY...
 */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Short kernels are repeated for so long. */
#define TURN_S 2e-4

enum {
	ROW_MAJOR = 101,
	AS_IT_IS = 111,
	PAGE = 4096
};

typedef void kernel(int m, int n, int p, double *a, double *b, double *c);

static void (*dgemm)(int, int, int, int, int, int, double, double *, int, double *, int, double,
                     double *, int);

static void call_blas(int m, int n, int p, double *a, double *b, double *c)
{
	dgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, m, n, p, 1, a, p, b, n, 1, c, n);
}

static void *find(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_NOW), *symbol = handle ? dlsym(handle, name) : NULL;

	if (!symbol) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	return symbol;
}

static double *matrix(size_t cells)
{
	double *values = aligned_alloc(PAGE, (cells * sizeof(double) / PAGE + 1) * PAGE);

	if (!values)
		exit(1);
	for (size_t i = 0; i < cells; i++)
		values[i] = 1 + (double)(i % 7);
	return values;
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int read_tile(void)
{
	char line[32];

	return fgets(line, sizeof(line), stdin) && setenv("PHASED_TILE", line, 1) == 0;
}

int main(int argc, char **argv)
{
	if (argc < 7)
		return 2;

	int m = atoi(argv[2]), n = atoi(argv[3]), p = atoi(argv[4]);
	size_t side = m > n ? m : n, cells = side * (side > (size_t)p ? side : (size_t)p);
	double *a = matrix(cells), *b = matrix(cells), *c = matrix(cells);

	for (int left = atoi(argv[5]); left < 0 ? read_tile() : left-- > 0;)
		for (int i = 6; i < argc; i++) {
			kernel *function = call_blas;
			double began, took = 0;
			long calls = 0;

			if (strcmp(argv[i], "blas") == 0)
				dgemm = find("libopenblas.so.0", "cblas_dgemm");
			else
				function = find(argv[i], argv[1]);
			while (took < TURN_S) {
				calls = 2 * calls + 1;
				began = seconds();
				for (long call = 0; call < calls; call++)
					function(m, n, p, a, b, c);
				took = seconds() - began;
			}
			printf("%g%c", took / (double)calls, i + 1 < argc ? ' ' : '\n');
			fflush(stdout);
		}
	return 0;
}
