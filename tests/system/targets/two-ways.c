/* SPDX-License-Identifier: MIT */

/* Runs one of two endless loops, as $WAY is "a" or not. */

#include <stdlib.h>

static volatile double sum;

__attribute__((noinline)) static void add(void)
{
	for (int i = 0; i < 2000000; i++)
		sum += i;
}

__attribute__((noinline)) static void scale(void)
{
	for (int i = 0; i < 1000000; i++)
		sum = sum / 2 + 1;
}

__attribute__((noinline)) static void solve_by_adding(void)
{
	for (;;)
		add();
}

__attribute__((noinline)) static void solve_by_scaling(void)
{
	for (;;)
		scale();
}

int main(void)
{
	const char *way = getenv("WAY");

	if (way && *way == 'a')
		solve_by_adding();
	solve_by_scaling();
}
