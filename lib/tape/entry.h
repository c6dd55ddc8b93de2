/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A recording is a series of zstd frames, each with a checksum and whole entries. Unpacked, it
 * begins with TAPE_MAGIC. Every later release must read it: entry.c says how it may change.
 */

#include "model/control.h"
#include "model/image.h"
#include "model/options.h"
#include "tape/coder.h"
#include "util/hash.h"

#define TAPE_SIGNATURE "phased recording "
#define TAPE_MAGIC TAPE_SIGNATURE "1\n"

/* No frame is larger when unpacked. */
#define TAPE_FRAME_MAX (64 * MIB)

enum tape_kind {
	/* One for each call to the engine. */
	TAPE_START = 1,
	TAPE_PROCESS,
	TAPE_SAMPLE,
	TAPE_RECORD,
	TAPE_ADVISED,
	TAPE_TICK,
	TAPE_END,

	TAPE_FUNCTION, /* before the first entry that names it */
	TAPE_ANSWER,   /* after the call within which the engine asked */
};

enum question_kind {
	QUESTION_AREA = 1,
	QUESTION_LOOPS,
	QUESTION_MARKER_NAMED,
	QUESTION_HOLDS,
	QUESTION_PROGRESS,
	QUESTION_LINE,
	QUESTION_RATE,
	QUESTION_MARKER, /* answered anew, with -ENOSPC, when the marker is cleared */
	QUESTION_EXTEND,
	QUESTION_ADVICE,
	QUESTION_GAUGE_LOOP,
	QUESTION_GAUGE_MPI,
	QUESTION_GAUGE_ALLOCATOR,
};

struct question {
	enum question_kind kind;
	uint64_t image; /* counts the forks and execs from 1; 0 for the control */
	const struct function *function;
	uint64_t subject; /* a thread, or the hash of a name */
	uint64_t address;
};

/* Where a kind of question has such a thing, the pointer is to the asker's place for it. */
struct answer {
	int64_t result;
	double rate_hz;
	uint64_t time_ns;
	struct area *area;
	struct code_loop *loops;
	size_t n_loops;
	size_t max_loops;
	struct progress *progress;
	struct source_line *line;
	struct loop_gauge *gauge;
	struct mpi_library *mpi;
	struct allocator *allocator;
};

/* A zeroed entry is read into. What it then points to lies in the coder's bytes. */
struct tape_entry {
	enum tape_kind kind;
	uint64_t time_ns;
	pid_t pid;
	const char *text; /* the `start` or `process` event in JSON, or the reason for the end */
	union {
		struct {
			struct job_options options;
			const char *counter_names[RECORD_COUNTERS_MAX];
			size_t n_counters;
		};
		struct {
			struct sample sample;
			struct stack stack; /* of depth 0 where there is none */
		};
		struct {
			struct record record;
			uint64_t address; /* of a hit's marker; 0 if that was cleared by then */
		};
		struct advice_result advised;
		struct costs costs;
		struct function function;
		struct {
			struct question question;
			uint64_t repeat; /* how often it was asked before within this call */
			struct answer answer;
		};
	};
};

struct entry_coder {
	struct coder bytes;
	uint64_t time_ns; /* of the entry before */

	/* Functions are numbered from 1, in the order of their entries. One of these is needed. */
	uint64_t (*number_of)(struct entry_coder *coder, const struct function *function);
	const struct function *(*function_of)(struct entry_coder *coder, uint64_t number);
};

void entry_code(struct entry_coder *coder, struct tape_entry *entry);

uint64_t question_key(const struct question *question, uint64_t function_number);
struct question question_of_marker(enum question_kind kind, const struct marker_request *marker);
struct question question_of_advice(const struct advice_request *request);

/* Whether its answer holds only at that moment. Others stand until the recording has another. */
bool question_is_fleeting(const struct question *question);
