/* SPDX-License-Identifier: MIT */

/*
 * tempered STEPS: arrays that are used in each step, in every 25th and never again. At its end it
 * prints the time of each step in nanoseconds, and fails unless the unused array is as it was.
 */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MIB (1L << 17) /* words */

/* Under qemu, a breakpoint slows all the code in its page. */
#define KERNEL static __attribute__((noinline, aligned(4096)))

KERNEL long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

KERNEL long *make(long n)
{
	long *array = malloc(n * sizeof(*array));

	if (!array)
		abort();
	for (long i = 0; i < n; i++)
		array[i] = i;
	return array;
}

KERNEL void triad(long *a, const long *b, const long *c, long n)
{
	for (long i = 0; i < n; i++)
		a[i] = b[i] + 3 * c[i];
}

KERNEL void relax(long *small)
{
	for (int round = 0; round < 64; round++)
		for (long i = 0; i < MIB; i++)
			small[i] = small[i] / 2 + round;
}

KERNEL long sum(const long *array, long n)
{
	long total = 0;

	for (long i = 0; i < n; i++)
		total += array[i];
	return total;
}

__attribute__((aligned(4096))) int main(int argc, char **argv)
{
	long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 0, *times = make(steps + 1), check = 0;
	long *a = make(64 * MIB), *b = make(64 * MIB), *c = make(64 * MIB), *cold = make(256 * MIB);
	long *small = make(MIB), *history = make(128 * MIB);

	for (long step = 0; step < steps; step++) {
		times[step] = now_ns();
		triad(a, b, c, 64 * MIB);
		check += sum(a, 64 * MIB);
		relax(small);
		if (step % 25 == 24)
			check += sum(history, 128 * MIB);
	}
	for (long step = 1; step < steps; step++)
		printf("%ld\n", times[step] - times[step - 1]);
	fflush(stdout);
	_Exit(check == 1 || sum(cold, 256 * MIB) != 128 * MIB * (256 * MIB - 1));
}
