/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The kernel charges a cached page to whoever has it read. So files are read ahead by a process in
 * the job's own cgroups, which has the job's ids and no privilege, and opens paths under its root.
 */

#include "model/control.h"

#define FETCHER_GROUPS_MAX 256

struct fetcher {
	int proc_fd; /* borrowed */
	int root_fd;
	uid_t uid;
	gid_t gid;
	gid_t groups[FETCHER_GROUPS_MAX];
	size_t n_groups;

	int pidfd; /* these two are negative until it is needed */
	int socket_fd;
};

/* Notes who the process is now. Call fetcher_done() also after a failure. */
int fetcher_init(struct fetcher *fetcher, int proc_fd);
void fetcher_done(struct fetcher *fetcher);

/*
 * Waits until the reads have been started, or `hangup_fd` hangs up. Returns their bytes, or
 * -ENOENT if no file could be opened, or -EXDEV if the job's cgroups cannot be joined.
 */
int64_t fetcher_fetch(struct fetcher *fetcher, const struct fetch *fetch, int hangup_fd);
