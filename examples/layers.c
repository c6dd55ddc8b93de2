/* SPDX-License-Identifier: MIT */

/*
 * Each step passes a batch of vectors through a dense layer, with a naive matrix multiply.
 * docs/patterns.md finds that loop, and speeds it up.
 *
 *   ./layers [STEPS]
 */

#include <stdio.h>
#include <stdlib.h>

#define SIZE 384

static double input[SIZE][SIZE], weights[SIZE][SIZE], output[SIZE][SIZE];

__attribute__((noinline)) static void multiply(void)
{
	for (int i = 0; i < SIZE; i++)
		for (int j = 0; j < SIZE; j++) {
			double sum = 0;

			for (int k = 0; k < SIZE; k++)
				sum += input[i][k] * weights[k][j];
			output[i][j] = sum;
		}
}

__attribute__((noinline)) static void activate(void)
{
	for (int i = 0; i < SIZE; i++)
		for (int j = 0; j < SIZE; j++)
			input[i][j] = output[i][j] / (1 + output[i][j] * output[i][j]);
}

int main(int argc, char **argv)
{
	long steps = argc > 1 ? atol(argv[1]) : 300;

	for (int i = 0; i < SIZE; i++)
		for (int j = 0; j < SIZE; j++) {
			input[i][j] = (i + j) % 5;
			weights[i][j] = (1.0 + i * j % 7) / SIZE;
		}
	for (long step = 0; step < steps; step++) {
		multiply();
		activate();
	}
	printf("%.9f\n", input[1][1]);
	return 0;
}
