/* SPDX-License-Identifier: MIT */

/* Two ranks swap 1,000 doubles twice a step, and in every fourth step 30 integers besides. */

#include <mpi.h>
#include <time.h>

static double out[1000], in[1000];

static void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 150; clock() < end;)
		for (int i = 0; i < 1000; i++)
			out[i] = 0.5 * in[i] + 1;
}

__attribute__((noinline)) void advance(int peer, long step, MPI_Datatype pairs)
{
	MPI_Request request;
	MPI_Status status;

	work();
	for (int i = 0; i < 2; i++) {
		MPI_Irecv(in, 1000, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &request);
		MPI_Send(out, pairs == MPI_DOUBLE ? 1000 : 500, pairs, peer, 0, MPI_COMM_WORLD);
		MPI_Wait(&request, &status);
	}
	MPI_Send(out, 1000, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
	if (step % 4 == 0)
		MPI_Sendrecv(out, 30, MPI_INT, peer, 1, in, 30, MPI_INT, peer, 1, MPI_COMM_WORLD,
		             &status);
	MPI_Allreduce(out, in, 3, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

/* With an argument, the doubles go as a derived datatype. */
int main(int argc, char **argv)
{
	MPI_Datatype pairs = MPI_DOUBLE;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (argc > 1) {
		MPI_Type_contiguous(2, MPI_DOUBLE, &pairs);
		MPI_Type_commit(&pairs);
	}
	for (long step = 0; step < 100000; step++)
		advance(1 - rank, step, pairs);
	return MPI_Finalize();
}
