/* SPDX-License-Identifier: MIT */

/* Takes so many steps, gets stuck in the named way, and says so on its output. */

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define KEPT __attribute__((noipa)) /* NOLINT(clang-diagnostic-unknown-attributes) */
#define CELLS 200000
#define CROWD 256

static volatile double grid[CELLS];
static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t met;
static volatile int calls; /* so that none is a tail call */

static KEPT double sweep(void)
{
	for (int i = 0; i < CELLS; i++)
		grid[i] = sin(grid[i] + i);
	return grid[1];
}

static KEPT void *transfer(void *first)
{
	pthread_mutex_t *own = first;

	prctl(PR_SET_NAME, "\033[2J</script>");
	pthread_mutex_lock(own);
	pthread_barrier_wait(&met);
	pthread_mutex_lock(own == locks ? locks + 1 : locks);
	return NULL;
}

static KEPT void converge(double limit)
{
	while (!(sweep() < limit))
		calls++;
}

/* Out of sight, or the compiler would move the last step out of the loop. */
static KEPT double tolerance(const char *way, int steps_left)
{
	return steps_left == 1 && !strcmp(way, "diverges") ? NAN : 2;
}

static KEPT void stray(void)
{
	calls += pause();
}

static KEPT void *member(void *odd)
{
	pthread_barrier_wait(&met);
	if (odd)
		stray();
	calls += pthread_mutex_lock(locks);
	return NULL;
}

static KEPT void *runner(void *unused)
{
	pthread_barrier_wait(&met);
	converge(NAN);
	return NULL;
}

static KEPT void await_answer(void)
{
	int ends[2];
	char byte;

	if (pipe(ends) < 0)
		return;
	if (fork() == 0)
		stray();
	calls += (int)read(ends[0], &byte, 1);
}

static KEPT void serve(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	if (bind(fd, &(struct sockaddr){ AF_UNIX, "" }, sizeof(sa_family_t)) == 0 &&
	    listen(fd, 1) == 0)
		calls += accept(fd, NULL, NULL);
}

static pthread_t start(void *(*function)(void *), int n, void *first, void *others)
{
	pthread_t thread = 0;

	pthread_barrier_init(&met, NULL, n + 1);
	for (int i = 0; i < n; i++)
		pthread_create(&thread, NULL, function, i == 0 ? first : others);
	pthread_barrier_wait(&met);
	return thread;
}

int main(int argc, char **argv)
{
	const char *way = argv[1];
	pthread_t thread = 0;

	for (int step = atoi(argv[2]); step != 0; step--) {
		sweep();
		converge(tolerance(way, step));
	}
	if (!strcmp(way, "crowds"))
		pthread_mutex_lock(locks);
	if (!strcmp(way, "locks"))
		thread = start(transfer, 2, locks, locks + 1);
	else if (!strcmp(way, "crowds"))
		thread = start(member, CROWD, argv, NULL);
	else if (!strcmp(way, "runs"))
		thread = start(runner, argc > 3 ? atoi(argv[3]) : 2, NULL, NULL);

	puts("stuck");
	fflush(stdout);
	if (!strcmp(way, "reads"))
		await_answer();
	else if (!strcmp(way, "serves"))
		serve();
	else
		pthread_join(thread, NULL);
	return 0;
}
