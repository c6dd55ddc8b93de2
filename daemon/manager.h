/* SPDX-License-Identifier: MIT */
#pragma once

/* The broker's jobs and connections, and the limits on them. */

#include "job.h"
#include "store.h"
#include "util/map.h"

struct manager {
	sd_event *event;
	struct config config;
	struct identity self;
	int program_fd;
	bool stopping;
	uint64_t cpu_ns; /* of the event loop, at the end of its last turn */

	TAILQ_HEAD(, job) jobs; /* oldest first */
	size_t replay_bytes;    /* of each job */
	struct map quotas;      /* uid -> struct quota *, while it has jobs */
	LIST_HEAD(, connection) connections;

	int wake_fd; /* a gate's thread has ended */
	sd_event_source *wake;
};

/* The event loop and the worker's program must outlast it, and SIGCHLD must be blocked. */
int manager_new(sd_event *event, const struct config *config, int program_fd, struct manager **ret);
void manager_free(struct manager *manager);
DEFINE_CLEANUP(struct manager *, manager_free);

/* Call it after each turn of the event loop. */
void manager_settle(struct manager *manager);

/* Asks every job to end, and leaves them in the store. */
void manager_stop(struct manager *manager);

/* Checks the request and starts a job. Without a `pidfd` (-1), the pid names the process. */
int manager_attach(struct manager *manager, const struct attachment *attachment, int pidfd,
                   struct job **ret, struct error *error);

/* The running job that a caller may see and that holds a process, or NULL. */
struct job *manager_find(struct manager *manager, const struct identity *caller, pid_t pid);
