/* SPDX-License-Identifier: MIT */
#pragma once

/* Keeps what a job was started with in systemd's descriptor store, for the next daemon. */

#include "identity.h"
#include "model/options.h"

struct attachment {
	struct identity owner;
	struct job_options options; /* as the owner gave them */
	pid_t pid;
};

/* These two do nothing outside systemd. */
int store_add(const char *job_id, const struct attachment *attachment, int pidfd);
void store_remove(const char *job_id);

/* Calls back for each stored job, and empties the store. Returns the passed socket, or -ENOENT. */
int store_restore(void (*resume)(void *context, const struct attachment *attachment, int pidfd),
                  void *context);
