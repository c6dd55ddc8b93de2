/* SPDX-License-Identifier: MIT */

/*
 * Steps of about 20 ms, in the way that the argument names, until stdin ends. Then prints how many
 * there were. Built with -shared, it is also the library that "unload" loads.
 */

#include <dlfcn.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KERNEL __attribute__((noinline))

static long steps;

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((always_inline)) static inline void work(double ms, double factor)
{
	volatile double x = 1;

	for (double end = cpu_ms() + ms; cpu_ms() < end;)
		for (int i = 0; i < 20000; i++)
			x = x * factor + 1;
}

KERNEL void assemble(void)
{
	work(12, 0.5);
}

KERNEL void solve(void)
{
	work(8, 0.25);
}

KERNEL void refine(void)
{
	work(50, 0.125);
}

/* Whether a byte or the end has come. */
static bool told(void)
{
	char byte;

	return poll(&(struct pollfd){ .events = POLLIN }, 1, 0) > 0 && read(0, &byte, 1) >= 0;
}

void *run(void *unused)
{
	for (; !told(); steps++) {
		assemble();
		solve();
	}
	return NULL;
}

static void take_debug_registers(void)
{
	static char watched[4];

	for (int i = 0; i < 4; i++) {
		struct perf_event_attr attr = {
			.type = PERF_TYPE_BREAKPOINT,
			.size = sizeof(attr),
			.bp_type = HW_BREAKPOINT_W,
			.bp_addr = (unsigned long)&watched[i],
			.bp_len = 1,
			.exclude_kernel = true,
		};

		syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	}
}

static void run_and_unload(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void *(*loop)(void *) = library ? (void *(*)(void *))dlsym(library, "run") : NULL;

	if (!loop)
		exit(EXIT_FAILURE);
	loop(NULL);
	dlclose(library);
	while (!told())
		usleep(10000);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (strcmp(argv[1], "thread") == 0 || strcmp(argv[1], "handover") == 0) {
		while (strcmp(argv[1], "handover") == 0 && !told())
			refine();
		pthread_create(&thread, NULL, run, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(argv[1], "unload") == 0) {
		run_and_unload(argv[2]);
	} else {
		if (strcmp(argv[1], "debugged") == 0)
			take_debug_registers();
		run(NULL);
		while (strcmp(argv[1], "stages") == 0 && !told())
			refine();
	}
	printf("%ld\n", steps);
	return EXIT_SUCCESS;
}
