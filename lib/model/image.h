/* SPDX-License-Identifier: MIT */
#pragma once

/* What an analyser may ask about a process's address space. Tests stand in their own answers. */

#include "event/memory.h"
#include "event/work.h"
#include "model/sample.h"

/* A mapping, or the variable within one where a symbol covers the address. */
struct area {
	uint64_t start;
	uint64_t end;
	enum region_backing backing;
	bool variable;
	const char
		*name; /* the symbol, the file's base name or NULL; lasts until the next question */
};

/* A loop in machine code or in an interpreter's bytecode. */
struct code_loop {
	uint64_t code; /* the same in every run of one program */
	const struct function *function;
	uint64_t head;   /* where it begins, for locate() */
	uint64_t marker; /* an instruction that runs once in each round */
	bool bytecode;   /* that instruction is data, which an interpreter reads to run it */
	bool epoch;      /* the program's name for a round says that it only repeats the job */
};

/* The program's own count of a loop. Counts run on over all rounds of the loops around it. */
struct progress {
	uint64_t time_ns; /* of the marker's hit at which it held; 0 if it was read just now, */
	uint64_t read_from_ns; /* and then between these times, if they are known */
	uint64_t read_until_ns;
	uint64_t rounds; /* finished, from any fixed origin */
	bool from_start; /* that origin is the first round */
	uint64_t total;  /* this and the next are 0 where unknown */
	uint64_t rounds_per_entry;
	bool total_is_limit; /* the loop has another way out */
};

struct source_line {
	const char *file; /* lasts until the next question */
	unsigned line;
};

/* A loop whose rounds can be told as it is entered. */
#define LOOP_ENTRIES_MAX 3
struct loop_gauge {
	uint64_t entries[LOOP_ENTRIES_MAX]; /* where to put gauges */
	size_t n_entries;
	uint32_t stack_bytes;
	struct event_work_counts round; /* without the loops within it */
};

#define MPI_FUNCTIONS_MAX 160
#define MPI_STACK_BYTES 64

/* The functions of a process's MPI library that pass messages, the most common first. */
struct mpi_library {
	struct mpi_function {
		const char *name; /* lasts until the next question */
		uint64_t address; /* for a gauge */
		enum message_pattern pattern;
		bool imported; /* by code that has been seen to run */
	} functions[MPI_FUNCTIONS_MAX];
	size_t n_functions;
	enum mpi_kind {
		MPI_KIND_OTHER,
		MPI_KIND_OPEN,
		MPI_KIND_MPICH,
	} kind;
};

/* Where glibc's allocator is entered. A hit's amount is the size that is asked for. */
struct allocator {
	uint64_t entries[3];
	size_t n_entries;
};

struct image {
	/* The latest mapping known at an address. It may have been unmapped since. */
	bool (*area_at)(struct image *image, uint64_t address, struct area *ret);

	/* The loops around an instruction of a function, the outermost first. */
	size_t (*loops_at)(struct image *image, const struct function *function, uint64_t address,
	                   struct code_loop *ret, size_t max);

	/* What --marker names, as a loop whose rounds are its runs. It may read every file. */
	bool (*marker_named)(struct image *image, const char *name, struct code_loop *ret);

	/* Whether a loop's code is still where it was. */
	bool (*holds)(struct image *image, const struct code_loop *loop);

	/* Of a loop that a thread is in, and has a marker on. */
	bool (*progress)(struct image *image, pid_t tid, const struct code_loop *loop,
	                 struct progress *ret);

	/* Where an instruction of a function stands in the source. */
	bool (*locate)(struct image *image, const struct function *function, uint64_t address,
	               struct source_line *ret);

	/* From these on, the hits of gauges at their addresses have readings. */
	bool (*gauge_loop)(struct image *image, const struct code_loop *loop,
	                   struct loop_gauge *ret);
	bool (*gauge_mpi)(struct image *image, struct mpi_library *ret);
	bool (*gauge_allocator)(struct image *image, struct allocator *ret);
};
