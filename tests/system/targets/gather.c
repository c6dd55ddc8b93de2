/* SPDX-License-Identifier: MIT */

/* Two ranks gather in place, where the count of what is sent means nothing. */

#include <mpi.h>
#include <time.h>

#if MPI_VERSION < 4
#define MPI_Sendrecv_c MPI_Sendrecv
#endif

static double out[100], in[200];

__attribute__((noinline)) void advance(int rank)
{
	MPI_Request request;
	MPI_Status status;

	for (clock_t end = clock() + CLOCKS_PER_SEC / 150; clock() < end;)
		for (int i = 0; i < 100; i++)
			out[i] = 0.5 * in[i] + 1;

	MPI_Igather(rank == 0 ? MPI_IN_PLACE : out, rank * 100, MPI_DOUBLE, in, 100, MPI_DOUBLE, 0,
	            MPI_COMM_WORLD, &request);
	MPI_Wait(&request, &status);
	MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, (int[]){ 100, 100 },
	               (int[]){ 0, 100 }, MPI_DOUBLE, MPI_COMM_WORLD);
	MPI_Sendrecv_c(out, 10, MPI_DOUBLE, 1 - rank, 0, in, 10, MPI_DOUBLE, 1 - rank, 0,
	               MPI_COMM_WORLD, &status);
}

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (long step = 0; step < 100000; step++)
		advance(rank);
	return MPI_Finalize();
}
