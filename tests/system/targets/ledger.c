/* SPDX-License-Identifier: MIT */
/*
 * A loop whose every step does known things.
 *
 *   ledger STEPS WORK_US SLEEP_US PAGES BYTES
 *
 * With -DLEAVE the main thread exits at once, and another runs the loop.
 */

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096

static long cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void fault_in(long pages)
{
	char *memory = mmap(NULL, pages * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return;
	for (long i = 0; i < pages; i++)
		memory[i * PAGE] = 1;
	munmap(memory, pages * PAGE);
}

__attribute__((noinline)) void step(char **argv, int sink)
{
	static const char zeros[1 << 16];
	long end_us = cpu_us() + atol(argv[2]);

	fault_in(atol(argv[4]));
	if (write(sink, zeros, atol(argv[5])) < 0)
		exit(EXIT_FAILURE);
	if (atol(argv[3]) > 0)
		usleep(atol(argv[3]));
	while (cpu_us() < end_us)
		for (volatile int i = 0; i < 20000; i++)
			continue;
}

static void *loop(void *arguments)
{
	int sink = open("/dev/null", O_WRONLY);
	char **argv = arguments;

	for (long i = atol(argv[1]); i > 0; i--)
		step(argv, sink);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 6)
		return EXIT_FAILURE;
#ifdef LEAVE
	pthread_create(&(pthread_t){ 0 }, NULL, loop, argv);
	pthread_exit(NULL);
#endif
	loop(argv);
	return EXIT_SUCCESS;
}
