/* SPDX-License-Identifier: MIT */
#pragma once

/* One task's stream from the daemon, from its exec on and across restarts. It never waits. */

#include "client/client.h"
#include "log/thinner.h"

/* What the tasks of a step share. */
struct task_config {
	const char *socket;
	struct job_options options;
	struct event_sink stored; /* gets every task's events, thinned */
	struct event_parser parser;
};

/* Start from zeros, and set the pid. */
struct task {
	pid_t pid;
	struct event_sink all; /* may be zeros */

	struct client *client;
	struct thinner thinner;
	uint64_t retry_ns; /* UINT64_MAX once there is nothing more to get */
	bool started;      /* an event has come */
	bool resumed;      /* the daemon has it already */
};

void task_done(struct task *task);

/* Connects when it is time, and takes what has come. It goes on after an error. */
int task_advance(struct task *task, struct task_config *config, struct error *error);

/* For when it has exited: asks for the end of its job, which may have left processes behind. */
void task_detach(const struct task *task, const struct task_config *config);
