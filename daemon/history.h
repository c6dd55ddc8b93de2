/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The files of past jobs: in a folder for each uid, a log and a digest under each job's id.
 * The broker makes, opens and removes them. Only keepers write them, and it never reads a log.
 */

#include "config.h"
#include <jansson.h>
#include <sys/types.h>

/* In place of a uid, for the functions that say so. */
#define HISTORY_EVERYONE ((uid_t)-1)

struct history {
	int fd; /* -1 for none */
	const struct config *config;
	bool (*is_running)(void *context, const char *job_id);
	void *context;
};

int history_create(int history_fd, uid_t uid, const char *job_id, int *ret_log, int *ret_digest);

/* Opens a log for reading, also of HISTORY_EVERYONE. -ENOENT if there is none. */
int history_open(const struct history *history, uid_t uid, const char *job_id);

/*
 * Removes the oldest jobs that are past a limit, also of HISTORY_EVERYONE. Returns whether a single
 * user's running jobs alone are too large.
 */
bool history_trim(const struct history *history, uid_t uid);

/* The latest digests, the oldest first, also of HISTORY_EVERYONE. NULL when out of memory. */
json_t *history_list(const struct history *history, uid_t uid);
