/* SPDX-License-Identifier: MIT */

/* A long start-up, then steps until its input is closed. */

#include <poll.h>
#include <time.h>
#include <unistd.h>

#define CELLS (1 << 20)

static volatile double grid[CELLS], residual;

/* It recurses, so that there is no loop whose rounds could be steps. */
__attribute__((noinline)) static unsigned read_mesh(unsigned x, int depth)
{
	if (depth == 0 || (depth >= 18 && clock() > 3 * CLOCKS_PER_SEC / 2))
		return x * 1664525 + 1013904223;
	x = read_mesh(read_mesh(x, depth - 1), depth - 1 - (depth > 1 && x >> 31));
	grid[x % CELLS] = 1;
	return x;
}

__attribute__((noinline)) static void relax_grid(void)
{
	for (int pass = 0; pass < 4; pass++)
		for (int i = 1; i < CELLS; i++)
			grid[i] = 0.5 * grid[i - 1] + 1;
}

__attribute__((noinline)) static void sum_residual(void)
{
	for (int i = 0; i < CELLS; i++)
		residual += grid[i];
}

int main(void)
{
	read_mesh(1, 60);
	while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) == 0) {
		relax_grid();
		sum_residual();
	}
	return 0;
}
