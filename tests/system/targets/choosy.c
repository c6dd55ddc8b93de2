/* SPDX-License-Identifier: MIT */

/* Each step goes over an array four times, and each round has one branch. */

#define LENGTH 1000000

static volatile int values[LENGTH];

__attribute__((noinline)) static void choose(int n)
{
	for (int i = 0; i < n; i++)
		if (values[i] >= 0)
			values[i] = i;
}

__attribute__((noinline)) static void step(int n)
{
	choose(n);
	choose(n);
	choose(n);
	choose(n);
}

int main(int argc, char **argv)
{
	for (;;)
		step(argc * LENGTH);
}
