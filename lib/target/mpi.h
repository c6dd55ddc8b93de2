/* SPDX-License-Identifier: MIT */
#pragma once

/* A process's MPI library, and the arguments of calls to it. */

#include "target/space.h"

/* How to read the calls of one function. */
struct mpi_call {
	const struct mpi_signature *signature;
	enum mpi_kind kind;
	bool wide;      /* its counts are */
	uint64_t world; /* the handle of MPI_COMM_WORLD */
};

/* Gives a call for each of the library's functions. */
bool mpi_find(struct space *space, struct mpi_library *ret,
              struct mpi_call ret_calls[static MPI_FUNCTIONS_MAX]);

/* For a hit at the function's first instruction. */
struct gauge_reading mpi_read(struct space *space, const struct mpi_call *call,
                              const struct record_mark *hit);
