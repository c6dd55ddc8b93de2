/* SPDX-License-Identifier: MIT */

/* scatter STEPS [huge]: random updates of a table of 128 MiB. */

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SIZE (128 << 20)
#define HUGE_PAGE (2 << 20)

__attribute__((noinline)) void step(volatile uint64_t *table)
{
	static uint64_t state = 1;

	for (int i = 0; i < 500000; i++) {
		state = state * 6364136223846793005U + 1;
		table[state >> 40]++;
	}
}

int main(int argc, char **argv)
{
	uint64_t *table = aligned_alloc(HUGE_PAGE, SIZE);

	madvise(table, SIZE, argc > 2 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	for (int i = atoi(argv[1]); i > 0; i--)
		step(table);
	free(table);
}
