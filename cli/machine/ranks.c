/* SPDX-License-Identifier: MIT */

/*
 * phasectl links no MPI, and loads the one whose launcher started it. A handle is a pointer in Open
 * MPI and a number in MPICH. Both go into a register as they are.
 */

#include "machine/measure.h"
#include "stats/stats.h"
#include "util/clock.h"
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <sched.h>

#define TRIALS 15
#define LARGE_BYTES MIB

#define MPICH_WORLD 0x44000000
#define MPICH_BYTE 0x4c00010d

struct mpi {
	int (*init)(int *argc, char ***argv);
	int (*finalize)(void);
	int (*rank)(uintptr_t communicator, int *ret);
	int (*size)(uintptr_t communicator, int *ret);
	int (*send)(const void *data, int count, uintptr_t type, int to, int tag,
	            uintptr_t communicator);
	int (*receive)(void *data, int count, uintptr_t type, int from, int tag,
	               uintptr_t communicator, void *status);
	uintptr_t world;
	uintptr_t byte;
};

static bool has_several(const char *variable)
{
	return strtol(getenv(variable) ?: "", NULL, 10) > 1;
}

static int mpi_load(struct mpi *mpi, struct error *error)
{
	static const char *const names[] = { "libmpi.so.40", "libmpi.so.12", "libmpich.so.12" };
	void *library = NULL;

	/* Only MPICH's launchers set this, and Open MPI cannot start under them. */
	for (size_t i = has_several("PMI_SIZE"); !library && i < ELEMENTSOF(names); i++)
		library = dlopen(names[i], RTLD_NOW | RTLD_GLOBAL);
	if (!library)
		return error_set(
			error, -ENOENT,
			"neither Open MPI's nor MPICH's library can be loaded (%s); add its folder to LD_LIBRARY_PATH",
			dlerror());

	*mpi = (struct mpi){
		dlsym(library, "MPI_Init"),
		dlsym(library, "MPI_Finalize"),
		dlsym(library, "MPI_Comm_rank"),
		dlsym(library, "MPI_Comm_size"),
		dlsym(library, "MPI_Send"),
		dlsym(library, "MPI_Recv"),
		(uintptr_t)dlsym(library, "ompi_mpi_comm_world") ?: MPICH_WORLD,
		(uintptr_t)dlsym(library, "ompi_mpi_byte") ?: MPICH_BYTE,
	};
	if (!mpi->init || !mpi->finalize || !mpi->rank || !mpi->size || !mpi->send || !mpi->receive)
		return error_set(error, -ENOSYS, "the MPI library lacks MPI's functions");
	return 0;
}

/* One way. Both sides must make as many trips, so a trial is a number of them and not a time. */
static double trip_ns(const struct mpi *mpi, int peer, void *data, int bytes, unsigned trips)
{
	double times[TRIALS];
	uint64_t status[8];

	FOREACH(time, times, TRIALS) {
		uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		for (unsigned i = 0; i < 2 * trips; i++)
			if ((i % 2 == 0) == (peer > 0))
				mpi->send(data, bytes, mpi->byte, peer, 0, mpi->world);
			else
				mpi->receive(data, bytes, mpi->byte, peer, 0, mpi->world, status);
		*time = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / (2 * trips);
	}
	return stats_median(times, TRIALS);
}

/* A launcher binds each rank to a core. The kernel allows no more than the job's cgroup has. */
static void unbind(void)
{
	cpu_set_t cpus;

	memset(&cpus, 0xff, sizeof(cpus));
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

int machine_measure_messages(double *ret_ns, double *ret_bytes_per_ns, struct error *error)
{
	CLEANUP(freep) void *data = NULL;
	int rank, size, r;
	struct mpi mpi;

	*ret_ns = *ret_bytes_per_ns = NAN;
	if (!has_several("OMPI_COMM_WORLD_SIZE") && !has_several("PMI_SIZE") &&
	    !has_several("SLURM_STEP_NUM_TASKS"))
		return true;

	data = calloc(LARGE_BYTES, 1);
	r = data ? mpi_load(&mpi, error) : error_set(error, -ENOMEM, "%m");
	if (r < 0)
		return r;

	mpi.init(NULL, NULL);
	mpi.rank(mpi.world, &rank);
	mpi.size(mpi.world, &size);
	if (size > 1 && (rank == 0 || rank == size - 1)) {
		*ret_ns = trip_ns(&mpi, size - 1 - rank, data, 8, 50);
		*ret_bytes_per_ns =
			LARGE_BYTES / trip_ns(&mpi, size - 1 - rank, data, LARGE_BYTES, 4);
	}
	mpi.finalize();
	unbind();
	if (size == 1)
		return error_set(
			error, -EPROTO,
			"the MPI library that was loaded is not that of the launcher; put the right one first in LD_LIBRARY_PATH");
	return rank == 0;
}
