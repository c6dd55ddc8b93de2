/* SPDX-License-Identifier: MIT */
#pragma once

/* Serves one worker's requests for kernel handles, on a thread of its own. */

#include "access.h"
#include "kernel/advice/quota.h"
#include "kernel/handle.h"

struct gate;

struct gate_reply {
	int result;
	struct handle_reply handles; /* its descriptors travel beside it */
};

/* Copied by gate_new(), but for `done_fd`. */
struct gate_config {
	struct clearance clearance;
	struct job_options options;
	struct quota *quota; /* the user's, for --apply */
	int pidfd;           /* of the first process */
	uint64_t born_by_ns; /* see struct attachment */
	int done_fd;         /* an eventfd, written when the gate is done */
};

/* Returns the worker's end of the gate's socket. The gate stops when that is closed. */
int gate_new(const struct gate_config *config, struct gate **ret);

/* Ends it without waiting for the worker. */
void gate_close(struct gate *gate);

/* Adds CPU time that the main loop has spent on the job to what the worker is told. */
void gate_charge(struct gate *gate, uint64_t cpu_ns);

/* Whether the worker waits for its sources, perhaps behind other jobs that start. */
bool gate_is_queued(const struct gate *gate);

bool gate_is_done(const struct gate *gate);

/* Waits a moment for a gate that is not done, then abandons it. */
void gate_free(struct gate *gate);
