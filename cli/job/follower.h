/* SPDX-License-Identifier: MIT */
#pragma once

/* The events of a held child: from a session of our own or, where perf is denied, the daemon's. */

#include "event/event.h"
#include "job/log.h"
#include "model/options.h"
#include "util/error.h"
#include <sys/types.h>

struct follower;

/* What it points to must outlast the follower. */
struct follower_config {
	const char *socket;
	const struct job_options *options;
	pid_t pid;
	char *const *command;
	struct event_sink sink;
	struct job_log *log;      /* may be NULL */
	struct buffer *recording; /* so may this */
};

int follower_new(const struct follower_config *config, struct follower **ret, struct error *error);
void follower_free(struct follower *follower);
DEFINE_CLEANUP(struct follower *, follower_free);

/* Readable when follower_dispatch() has work; -1 once the stream is over. */
int follower_fd(const struct follower *follower);

/* Never waits. An error ends the stream. */
int follower_dispatch(struct follower *follower, struct error *error);

/* For when the child has exited: lets go of its descendants and delivers all up to `end`. */
int follower_finish(struct follower *follower, struct error *error);
