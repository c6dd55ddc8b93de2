/* SPDX-License-Identifier: MIT */

/* Takes so many steps under MPI. Rank 1 lags, and perhaps hangs once there is a file "hang"; or all
 * listen for SIGUSR1. */

#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noipa)) /* NOLINT(clang-diagnostic-unknown-attributes) */
#define CELLS 300000

static volatile double grid[CELLS];
static int rank;

static void on_signal(int number)
{
	char text[] = "rank 0 saves\n";

	text[5] = (char)(text[5] + rank);
	if (write(STDOUT_FILENO, text, sizeof(text) - 1) > 0)
		sleep(2); /* so that the others have their signal before Slurm sees this one end */
	_exit(1);
}

static KEPT void advance(int sweeps)
{
	for (int i = 0; i < sweeps * CELLS; i++)
		grid[i % CELLS] = sin(grid[i % CELLS] + i);
}

static KEPT void reduce(void)
{
	double own = grid[1], all = 0;

	MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	grid[0] = all;
}

static KEPT void write_restart(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	grid[0] = 0;
}

static KEPT void step(const char *way)
{
	advance(rank == 1 && strcmp(way, "listens") != 0 ? 8 : 1);
	if (rank == 1 && !strcmp(way, "hangs") && access("hang", F_OK) == 0)
		write_restart();
	reduce();
}

int main(int argc, char **argv)
{
	int steps = atoi(argv[1]);

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	signal(SIGUSR1, on_signal);
	for (int i = 0; i < steps; i++)
		step(argv[2]);
	return MPI_Finalize();
}
