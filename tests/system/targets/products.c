/* SPDX-License-Identifier: MIT */

/* Products for the LLVM plugin that the seeded nests do not cover. Prints a checksum for each. */

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	N = 300,
	THREADS = 4
};

/* Not static, so that for all the optimiser knows a result may overlap them. */
double a[N * N], b[N * N], c[THREADS][N * N];

__attribute__((noinline)) static void multiply(int n, int ai, int ak, int bk, int bj, double *to)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++)
			for (int k = 0; k < n; k++)
				to[i * N + j] -= a[i * ai + k * ak] * b[k * bk + j * bj];
}

/* Its sums are not exact. */
__attribute__((noinline)) static void triangle(int n, double *to)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++)
			for (int k = 0; k <= i; k++)
				to[i * n + j] += 0.1 * a[i * n + k] * b[k * n + j];
}

__attribute__((noinline)) static void wrapping(unsigned n, unsigned first, const float *x, float *y)
{
	for (unsigned i = 0; i < n; i++)
		for (unsigned j = 0; j < n; j++)
			for (unsigned k = 0; k < n; k++)
				y[i * n + j] += x[first + i * n + k] * x[k * n + j];
}

/* Each is called with an addend of its own, and then with its result for an addend. */
__attribute__((noinline)) static void added(int n, double *to, const double *addend)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++) {
			double sum = 2 * addend[i * n + j];

			for (int k = 0; k < n; k++)
				sum += a[i * n + k] * b[k * n + j];
			to[i * n + j] = sum;
		}
}

__attribute__((noinline)) static void restored(int n, double *to, const double *addend)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < n; j++) {
			double old = addend[i * n + j];

			to[i * n + j] = 0;
			for (int k = 0; k < n; k++)
				to[i * n + j] += a[i * n + k] * b[k * n + j];
			if (j > i)
				to[i * n + j] = old;
		}
}

static void report(const char *name)
{
	uint64_t hash = 0;

	for (int i = 0; i < THREADS * N * N; i++) {
		double value = c[i / (N * N)][i % (N * N)] + 0.0;
		uint64_t bits;

		memcpy(&bits, &value, sizeof(bits));
		hash = (hash ^ bits ^ bits >> 32) * 0x100000001b3;
	}
	fprintf(stderr, "%s %jx\n", name, (uintmax_t)hash);
	memset(c, 0, sizeof(c));
}

static void *work(void *to)
{
	for (int i = 0; i < 3; i++)
		multiply(N / 2, 2, N, 2, N, to);
	return NULL;
}

/* An index runs off the end of 2^32 floats, of which only the two ends are there. */
static int wrap(unsigned n)
{
	size_t cells = (size_t)1 << 32, end = 1 << 16;
	float *x = mmap(NULL, cells * sizeof(*x), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static float y[N * N];

	if (x == MAP_FAILED || mprotect(x, end * sizeof(*x), PROT_READ | PROT_WRITE) < 0 ||
	    mprotect(x + cells - end, end * sizeof(*x), PROT_READ | PROT_WRITE) < 0)
		return 1;
	for (size_t i = 0; i < end; i++)
		x[i] = x[cells - 1 - i] = (float)(i % 5);
	wrapping(n, 0 - n * n / 2, x, y);
	for (int i = 0; i < N * N; i++)
		c[0][i] = y[i];
	report("wrapping");
	return 0;
}

static volatile int whole = N;
static _Atomic int rounds;

static void *work_for_ever(void *to)
{
	for (;; rounds++)
		multiply(whole, N, 1, N, 1, to);
}

static pid_t parent;

/* The child of a process with threads may not run the destructors of libraries. */
static void end_child(void)
{
	if (getpid() != parent)
		_exit(0);
}

/* Takes a signal that it has blocked, and then forks and exits beside a thread that multiplies. */
static int meddle(void)
{
	pthread_t thread;
	sigset_t blocked;
	int status;

	parent = getpid();
	atexit(end_child);
	multiply(whole, N, 1, N, 1, c[0]);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	kill(getpid(), SIGTERM);
	sigwait(&blocked, &status);
	pthread_create(&thread, NULL, work_for_ever, c[0]);
	while (rounds == 0)
		usleep(1000);
	if (fork() == 0)
		exit(0);
	return wait(&status) < 0 || status != 0;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	int n = whole;

	if (argc > 1)
		return meddle();
	for (int i = 0; i < N * N; i++) {
		a[i] = i % 7 - 3;
		b[i] = i % 11 - 5;
	}
	for (int i = 0; i < 4; i++) {
		multiply(n - i, i & 1 ? 1 : N, i & 1 ? N : 1, i & 2 ? 1 : N, i & 2 ? N : 1, c[0]);
		report((const char *[]){ "dense", "dense_a", "dense_b", "dense_ab" }[i]);
	}
	multiply(n / 40, N, 1, N, 1, c[0]);
	report("small");
	for (int i = 0; i < 2; i++)
		triangle(n, c[0]);
	report("triangle");
	for (int i = 0; i < 4; i++) {
		memcpy(c[i & 1], a, sizeof(a));
		(i & 2 ? restored : added)(n / 3, c[0], c[i & 1]);
		report((const char *[]){ "added_in_place", "added", "restored_in_place",
		                         "restored" }[i]);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, c[i]);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	report("threads");
	return wrap(n / 3);
}
