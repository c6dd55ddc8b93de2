/* SPDX-License-Identifier: MIT */

/*
 * A skeleton, written by phased. It computes, touches memory and communicates as much as the steps
 * of some job do, and holds none of that job's code or data. Its last line of output is the time
 * that one of those steps would take here, in nanoseconds.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "machine/kernels.h"

/* All are for one step. */
struct rank {
	int threads;
	double scalar_rounds; /* these five are for each thread */
	double vector_rounds;
	double swept_bytes;
	double array_bytes;
	double faults;
	double sleep_ns;
};

struct link {
	int from;
	int to;
	double calls;
	double bytes; /* of one */
};

struct collective {
	enum {
		NONE,
		BARRIER,
		BROADCAST,
		REDUCE,
		ALLREDUCE,
		GATHER,
		ALLTOALL
	} pattern;
	double calls;
	double bytes;
};

#include "skeleton/numbers.h"

/* The answer is the median of so many parts of the run. */
#define PARTS 5

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

struct array {
	uint64_t *words;
	size_t n_words;
	size_t next;
};

static int rank;
static struct array *arrays;
static volatile double sink;

static void *allocate(double bytes)
{
	void *memory = malloc((size_t)bytes + 64);

	if (!memory) {
		perror("skeleton");
		exit(1);
	}
	return memset(memory, 0x3f, (size_t)bytes + 64);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* A turn's share of a step's calls, so that fractions add up. */
static long calls_in(long turn, double calls, double offset)
{
	double each = calls / TURNS_PER_STEP;
	double before = offset + each * (double)turn + 1e-9;

	return (long)(before + each) - (long)before;
}

static void sweep(struct array *array, double bytes)
{
	for (size_t left = (size_t)(bytes / 256) * 32; left > 0;) {
		size_t n =
			array->n_words - array->next < left ? array->n_words - array->next : left;

		kernel_sweep(array->words + array->next, n);
		array->next = (array->next + n) % array->n_words;
		left -= n;
	}
}

static void fault(long pages)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (size_t)pages * page;
	char *memory = pages > 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE,
	                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
	                         : MAP_FAILED;

	if (memory == MAP_FAILED)
		return;
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page)
		((volatile char *)memory)[at] = 1;
	munmap(memory, size);
}

static void work(long turn)
{
	const struct rank *own = &ranks[rank];
	double part = SHRINK / TURNS_PER_STEP * ((turn + rank) % 2 ? 1 + SWAY : 1 - SWAY);
	long sleep_us = calls_in(turn, SHRINK * own->sleep_ns / 1e6, 0) * 1000;

#ifdef _OPENMP
#pragma omp parallel for num_threads(own->threads) schedule(static)
#endif
	for (int thread = 0; thread < own->threads; thread++) {
		fault(calls_in(turn, SHRINK * own->faults, 0));
		sweep(&arrays[thread], part * own->swept_bytes);
		sink = kernel_scalar((uint64_t)(part * own->scalar_rounds)) +
		       kernel_vector((uint64_t)(part * own->vector_rounds));
	}
	if (sleep_us > 0)
		usleep((useconds_t)sleep_us);
}

#if RANKS > 1
#include <mpi.h>

static char *sent, *received;
static MPI_Request *requests;
static MPI_Status *statuses;

static void join(int *argc, char ***argv)
{
	double most = 8, n = 1;
	int size;

	MPI_Init(argc, argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (size != RANKS) {
		if (rank == 0)
			fprintf(stderr, "The job had %d ranks, so run this with as many.\n", RANKS);
		MPI_Finalize();
		exit(2);
	}

	for (const struct link *link = links; link < links + COUNT(links); link++) {
		double calls = link->from == rank || link->to == rank
		                       ? link->calls / TURNS_PER_STEP + 1
		                       : 0;

		most += calls * link->bytes;
		n += 2 * calls;
	}
	for (size_t i = 0; i < COUNT(collectives); i++)
		most += (collectives[i].pattern >= GATHER ? RANKS : 1) * (collectives[i].bytes + 8);
	sent = allocate(most);
	received = allocate(most);
	requests = allocate(n * sizeof(MPI_Request));
	statuses = allocate(n * sizeof(MPI_Status));
}

/* Links over different distances fall into different turns. A program fills what it sends. */
static void exchange(long turn)
{
	char *from = sent, *to = received;
	int n = 0;

	for (const struct link *link = links; link < links + COUNT(links); link++) {
		int size = (int)link->bytes;

		if (link->from != rank && link->to != rank)
			continue;
		for (long i = calls_in(turn, link->calls, 0.618 * abs(link->from - link->to));
		     i > 0; i--) {
			if (link->to == rank) {
				MPI_Irecv(to, size, MPI_BYTE, link->from,
				          (int)(link - links) % 32768, MPI_COMM_WORLD,
				          &requests[n++]);
				to += size;
			}
			if (link->from == rank) {
				MPI_Isend(memset(from, 0x3f, size), size, MPI_BYTE, link->to,
				          (int)(link - links) % 32768, MPI_COMM_WORLD,
				          &requests[n++]);
				from += size;
			}
		}
	}
	MPI_Waitall(n, requests, statuses);
}

static void collect(const struct collective *call)
{
	int size = (int)call->bytes, reals = (size + 7) / 8;

	if (call->pattern == BARRIER)
		MPI_Barrier(MPI_COMM_WORLD);
	else if (call->pattern == BROADCAST)
		MPI_Bcast(received, size, MPI_BYTE, 0, MPI_COMM_WORLD);
	else if (call->pattern == REDUCE)
		MPI_Reduce(sent, received, reals, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
	else if (call->pattern == ALLREDUCE)
		MPI_Allreduce(sent, received, reals, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	else if (call->pattern == GATHER)
		MPI_Gather(sent, size, MPI_BYTE, received, size, MPI_BYTE, 0, MPI_COMM_WORLD);
	else
		MPI_Alltoall(sent, size, MPI_BYTE, received, size, MPI_BYTE, MPI_COMM_WORLD);
}

static void communicate(long turn)
{
	exchange(turn);
	for (size_t i = 0; i < COUNT(collectives); i++)
		for (long n = calls_in(turn, collectives[i].calls, 0); n > 0; n--)
			collect(&collectives[i]);
}
#else
#define join(argc, argv) ((void)(argc), (void)(argv), (void)links, (void)collectives)
#define communicate(turn)
#define MPI_Barrier(communicator) ((void)0)
#define MPI_Finalize()
#endif

/* Its time at full size. Messages are never shrunk, so they are then timed apart from the work. */
static double take_turn(long turn)
{
	double start_ns = now_ns(), worked_ns;

	work(turn);
	if (SHRINK < 1)
		MPI_Barrier(MPI_COMM_WORLD);
	worked_ns = now_ns();
	communicate(turn);
	if (SHRINK < 1)
		MPI_Barrier(MPI_COMM_WORLD);
	return (worked_ns - start_ns) / SHRINK + now_ns() - worked_ns;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	double step_ns[PARTS + 1];
	long turn = 0;

	join(&argc, &argv);
#ifndef _OPENMP
	if (ranks[rank].threads > 1) {
		fputs("The job had threads, so compile this with -fopenmp.\n", stderr);
		return 2;
	}
#endif
	arrays = allocate(ranks[rank].threads * (double)sizeof(*arrays));
	for (int thread = 0; thread < ranks[rank].threads; thread++)
		arrays[thread] = (struct array){ allocate(ranks[rank].array_bytes),
			                         (size_t)(ranks[rank].array_bytes / 256) * 32, 0 };

	/* The first part only warms up. */
	MPI_Barrier(MPI_COMM_WORLD);
	for (int part = 0; part <= PARTS; part++) {
		long turns = part > 0 ? TURNS / PARTS : TURNS / PARTS / 2;
		double ns = 0;

		for (long end = turn + turns; turn < end; turn++)
			ns += take_turn(turn);
		step_ns[part] = ns / (double)turns * TURNS_PER_STEP;
	}
	MPI_Finalize();

	qsort(step_ns + 1, PARTS, sizeof(*step_ns), compare);
	if (rank == 0)
		printf("A step took %.4g ms where the job ran. Here it would take %.4g ms, or in ns:\n%.0f\n",
		       STEP_NS / 1e6, step_ns[1 + PARTS / 2] / 1e6, step_ns[1 + PARTS / 2]);
	return 0;
}
