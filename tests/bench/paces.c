/* SPDX-License-Identifier: MIT */

/*
 * Usage: paces steady|warming|growing|periodic SEED
 *
 * A solver whose work in a step follows one of these courses. The seed draws how much, and how
 * many steps there are.
 */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CELLS 20000
#define SWEEPS 55

static volatile double grid[CELLS], checksum;

static double between(double low, double high)
{
	return low + (high - low) * drand48();
}

__attribute__((noinline)) static void relax(double work)
{
	for (int sweep = 0; sweep < work * SWEEPS; sweep++)
		for (int i = 1; i < CELLS; i++)
			grid[i] = 0.5 * (grid[i - 1] + 1);
}

__attribute__((noinline)) static void summarise(double work)
{
	for (int sweep = 0; sweep < work * SWEEPS; sweep++)
		for (int i = 0; i < CELLS; i++)
			checksum = 0.5 * (checksum + grid[i]);
}

int main(int argc, char **argv)
{
	double warmup, fading, growth, power, output;
	int steps, offset;

	if (argc != 3)
		return 2;
	srand48(strtol(argv[2], NULL, 10) * 7919);
	steps = (int)between(500, 1400);
	warmup = strcmp(argv[1], "warming") == 0 ? between(0.5, 3) : 0;
	fading = between(0.02, 0.1) * steps;
	growth = strcmp(argv[1], "growing") == 0 ? between(0.3, 2) : 0;
	power = between(0.9, 1.1);
	output = strcmp(argv[1], "periodic") == 0 ? between(20, 100) : 0;
	offset = drand48() < 0.5;

	for (int step = 0; step < steps; step++) {
		relax(between(0.95, 1.05) * (1 + warmup * exp(-step / fading) +
		                             growth * pow((double)step / steps, power)));
		if (step > 0 && (step + offset) % 100 == 0)
			summarise(output);
	}
	return 0;
}
