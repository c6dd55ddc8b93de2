/* SPDX-License-Identifier: MIT */
#pragma once

/* A process's reads of files, until a step claims them; and the files that they are of. */

#include "model/record.h"
#include "util/map.h"

#define FILES_MAX 65536

struct known_file {
	char *path;
	uint64_t size;
};

struct read {
	uint64_t time_ns;
	uint64_t offset;
	uint64_t bytes;
	uint32_t file; /* an index */
	pid_t tid;
};

/* Start from zeros. */
struct reads {
	struct known_file *files;
	size_t n_files;
	size_t files_capacity;
	struct map file_by_id;

	struct read *waiting; /* in order of time */
	size_t n_waiting;
	size_t waiting_capacity;
};

void reads_done(struct reads *reads);
void reads_add(struct reads *reads, const struct record *record);

/* Drops those before a time. */
void reads_forget(struct reads *reads, uint64_t before_ns);
