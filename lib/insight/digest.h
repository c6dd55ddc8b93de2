/* SPDX-License-Identifier: MIT */
#pragma once

/* What a list of past jobs says of one, kept beside its log: see "Files" in docs/history.md. */

#include "insight/run.h"

#define DIGEST_SUFFIX ".json"

/* One page, filled up with blanks: a single write replaces it, also once the disk is full. */
#define DIGEST_SIZE 4096

/* Follows one job, in little memory, and keeps its file up to date. */
struct digest {
	int fd; /* stays the caller's */
	struct run run;
	uint64_t due_ns;
	const struct finding *overall; /* if set, from all the tasks of its Slurm job */
};

void digest_init(struct digest *digest, int fd);
void digest_done(struct digest *digest);

/* Writes the file at the job's start and end, and ever more rarely between. Returns 0 or -errno. */
int digest_add(struct digest *digest, const struct event *event);
int digest_write(struct digest *digest);
