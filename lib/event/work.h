/* SPDX-License-Identifier: MIT */
#pragma once

/* What a step does, in counts. All are for one step. */

#include "event/field.h"

struct event_work_counts {
	double instructions;
	double flops;
	double bytes;          /* loaded and stored, but for the stack and constants */
	double streamed_bytes; /* by which addresses that move evenly go on */
	double branches;       /* that choose between ways through a round */
};

/* A loop without those within it. */
struct event_work_loop {
	uint64_t code;
	const char *function;
	const char *file;
	uint64_t line;
	uint64_t phase;
	double share;   /* of the process's CPU time */
	double rounds;  /* NaN, and no counts, where it could not be counted */
	double entries; /* into it, by the leading thread */
	bool estimated; /* from a few of its entries, or from one of several threads */
	const struct event_work_counts *counts;
};

/* Large blocks from glibc's malloc(). */
struct event_allocations {
	double allocated_bytes;
	uint64_t block_bytes; /* the largest */
};

struct event_work {
	uint64_t loop;
	uint64_t samples;
	const struct event_work_loop *loops; /* the hottest first */
	size_t n_loops;
	const struct event_allocations *allocations;
};

enum message_pattern {
	MESSAGE_PATTERN_SEND = 1,
	MESSAGE_PATTERN_RECEIVE,
	MESSAGE_PATTERN_WAIT,
	MESSAGE_PATTERN_BARRIER,
	MESSAGE_PATTERN_BROADCAST,
	MESSAGE_PATTERN_REDUCE,
	MESSAGE_PATTERN_ALLREDUCE,
	MESSAGE_PATTERN_GATHER, /* or scatter */
	MESSAGE_PATTERN_ALLTOALL,
	MESSAGE_PATTERN_OTHER,
};

struct event_peer {
	uint64_t rank;
	bool world; /* the rank is that in MPI_COMM_WORLD, and not in another communicator */
	double calls;
	double bytes;
};

struct event_mpi_function {
	const char *function;
	enum message_pattern pattern;
	uint64_t steps; /* that were counted */
	bool exact;     /* those were alike, or whole cycles */
	double calls;   /* NaN where there are too many to count */
	double bytes;   /* NaN where some could not be read */
	const struct event_peer *peers;
	size_t n_peers;
};

struct event_messages {
	uint64_t loop;
	bool complete;      /* each function that the program uses has had its turn */
	const char *reason; /* why something is missing */
	const struct event_mpi_function *functions;
	size_t n_functions;
};

extern const char *const message_pattern_names[];
extern const struct field event_work_fields[];
extern const struct field event_messages_fields[];
