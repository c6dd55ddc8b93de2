/* SPDX-License-Identifier: MIT */

/*
 * Usage: arrays STEPS [COMMAND...]
 *
 * Steps over three arrays that lie among idle ones, prints their bounds, and becomes the command.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CELLS (1L << 19)
#define ARRAYS 6

static volatile double sink;

__attribute__((noinline)) static void blend(double *restrict to, const double *from)
{
	for (long i = 0; i < CELLS; i++)
		to[i] = 0.5 * to[i] + from[i];
}

__attribute__((noinline)) static void gather(const double *table, unsigned long state)
{
	double sum = 0;

	for (long i = 0; i < CELLS; i++) {
		state = state * 6364136223846793005UL + 1;
		sum += table[(state >> 32) % CELLS];
	}
	sink = sum;
}

/* It calls others, so on arm64 it signs its return address. */
__attribute__((noinline)) static void advance(double *all, long step)
{
	blend(all, all + 2 * CELLS);
	gather(all + 4 * CELLS, step);
	sink = 0;
}

int main(int argc, char **argv)
{
	long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	double *all = malloc(ARRAYS * CELLS * sizeof(*all));

	if (!all)
		return 1;
	memset(all, 0x3f, ARRAYS * CELLS * sizeof(*all));
	for (long step = 0; step < steps; step++)
		advance(all, step);
	for (long i = 0; i < ARRAYS; i += 2)
		printf("%p %p\n", (void *)(all + i * CELLS), (void *)(all + (i + 1) * CELLS));
	fflush(stdout);
	free(all);
	return argc > 2 && execv(argv[2], argv + 2) < 0;
}
