/* SPDX-License-Identifier: MIT */

/* A job that works for a quarter of its step, and spins for the rest as CUDA's runtime would. */

#include <fcntl.h>
#include <time.h>

static volatile double sink;

static inline __attribute__((always_inline)) void spin(int ms)
{
	for (clock_t end = clock() + ms * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (int i = 0; i < 20000; i++)
			sink += 1;
}

__attribute__((noinline)) void cudaStreamSynchronize(void)
{
	spin(15);
}

__attribute__((noinline)) void prepare(void)
{
	spin(5);
}

int main(void)
{
	open("/dev/nvidiactl", O_RDONLY | O_CLOEXEC);
	for (;;) {
		prepare();
		cudaStreamSynchronize();
	}
}
