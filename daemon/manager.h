/* SPDX-License-Identifier: MIT */
#pragma once

/* The broker's jobs and connections, and the limits on them. */

#include "history.h"
#include "job.h"
#include "store.h"
#include "util/map.h"

struct manager {
	sd_event *event;
	struct config config;
	struct identity self;
	const struct state *state;
	struct history history;
	struct map writers; /* the uids whose history has grown since it was trimmed */
	bool stopping;
	uint64_t cpu_ns; /* of the event loop, at the end of its last turn */

	TAILQ_HEAD(, job) jobs; /* oldest first */
	size_t replay_bytes;    /* of each job */
	struct map quotas;      /* uid -> struct quota *, while it has jobs */
	LIST_HEAD(, connection) connections;

	int wake_fd; /* a gate's thread has ended */
	sd_event_source *wake;
};

/* The event loop and the state must outlast it, and SIGCHLD must be blocked. */
int manager_new(sd_event *event, const struct config *config, const struct state *state,
                struct manager **ret);
void manager_free(struct manager *manager);
DEFINE_CLEANUP(struct manager *, manager_free);

/* Call it after each turn of the event loop. */
void manager_settle(struct manager *manager);

/* Asks every job to end, and leaves them in the store. */
void manager_stop(struct manager *manager);

/* Checks the request and starts a job. `born_by_ns` is 0 unless it resumes. */
int manager_attach(struct manager *manager, const struct attachment *attachment, struct job **ret,
                   struct error *error);

/* The running job that a caller may see and that holds a process, or NULL. */
struct job *manager_find(struct manager *manager, const struct identity *caller, pid_t pid);
