/* SPDX-License-Identifier: MIT */

/* Works in steps until a line comes in. Then it spends the given seconds in the named way. */

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CELLS (1 << 20)

static volatile double grid[CELLS], residual;
static unsigned seconds;

__attribute__((noinline)) static void relax_grid(void)
{
	for (int pass = 0; pass < 4; pass++)
		for (int i = 1; i < CELLS; i++)
			grid[i] = 0.5 * grid[i - 1] + 1;
}

__attribute__((noinline)) static void sum_residual(void)
{
	for (int pass = 0; pass < 3; pass++)
		for (int i = 0; i < CELLS; i++)
			residual += grid[i];
}

static void *nap_for_ever(void *unused)
{
	for (;;)
		usleep(100000);
}

static void *write_slowly(void *unused)
{
	int fd = open("/dev/null", O_WRONLY);

	for (unsigned i = 0; i < 20 * seconds && write(fd, "state", 5) == 5; i++)
		usleep(50000);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	sem_t never;

	seconds = atoi(argv[2]);
	sem_init(&never, 0, 0);
	pthread_create(&thread, NULL, nap_for_ever, NULL);
	while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) == 0) {
		relax_grid();
		sum_residual();
	}

	if (!strcmp(argv[1], "writes")) {
		pthread_create(&thread, NULL, write_slowly, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(argv[1], "sleeps")) {
		sleep(seconds);
	} else if (!strcmp(argv[1], "times-out")) {
		sem_timedwait(&never, &(struct timespec){ .tv_sec = time(NULL) + seconds });
	} else if (!strcmp(argv[1], "runs-a-child")) {
		setenv("SECONDS_TO_SLEEP", argv[2], 1);
		return system("sleep $SECONDS_TO_SLEEP");
	} else if (!strcmp(argv[1], "deadlocks")) {
		sem_wait(&never);
	} else {
		while (residual >= 0)
			;
	}
	return 0;
}
