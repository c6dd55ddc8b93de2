/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A worker is the program WORKER_NAME, run with a SOCK_SEQPACKET socket as PROGRAM_FD.
 * The broker sends a worker_setup with the gate's socket, later WORKER_STACKS at any time, and
 * at last the reason to stop.
 * Each message of the worker's is text of up to EVENT_SIZE_MAX bytes, and one of:
 *
 *   whole lines of events
 *   WORKER_ALIVE, after a second without events
 *   WORKER_FAILED, an errno, a space and a message, if the job could not start
 */

#include "model/options.h"
#include "program.h"
#include "relay.h"
#include <sys/types.h>

#define WORKER_NAME "phased-worker"
#define WORKER_ALIVE '.'
#define WORKER_FAILED '!'
#define WORKER_STACKS '?'

struct worker_setup {
	struct job_options options;
	char job_id[JOB_ID_SIZE];
	pid_t pid;
	uid_t uid;
	gid_t gid;
	uint64_t memory_bytes;
	uint64_t locked_bytes;
};
