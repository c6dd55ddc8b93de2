/* SPDX-License-Identifier: MIT */
#pragma once

/* A live job: its sources, its pipeline and its engine behind one descriptor to poll. */

#include "event/event.h"
#include "kernel/handle.h"
#include "util/buffer.h"
#include "util/error.h"

struct session;

/* Copied by session_new(), but for the options, job id and provider, which must outlast it. */
struct session_config {
	const struct job_options *options;
	const char *job_id;
	pid_t pid;
	struct handle_provider *provider;
	struct event_sink sink;
	struct buffer *recording; /* if not NULL, gets one; it must outlast the session too */

	/*
	 * For a child that is held before its exec: the command that it will run, ending in NULL.
	 * Its analysis begins with that exec. NULL for a process that is already running.
	 */
	const char *const *command;
};

/*
 * Attaches and emits `start`; on failure it has emitted nothing. -EACCES means that the kernel
 * denies sampling. Raises the soft limit on open files, so fork a child before. All the CPU time
 * that this thread has used counts as spent on the job.
 */
int session_new(const struct session_config *config, struct session **ret, struct error *error);
void session_free(struct session *session);
DEFINE_CLEANUP(struct session *, session_free);

/* Readable when session_dispatch() has work, which is at least once a second. */
int session_fd(const struct session *session);

/* Never waits, except for the provider. */
void session_dispatch(struct session *session);

/* The `stack` events of all threads follow, within a second unless there are thousands. */
void session_ask_stacks(struct session *session);

/* Whether `end` has been emitted: the last process is gone, or the session was stopped. */
bool session_finished(const struct session *session);

/* Delivers what is pending, lets go of the job and emits `end`, unless it is finished already. */
void session_stop(struct session *session, const char *reason);
