/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Who a task is, as the daemon's namespaces see it: plain data, read from those files of /proc
 * that never wait for a lock that the task can hold.
 */

#include "util/macro.h"
#include <sys/types.h>

#define NAMESPACE_DEPTH_MAX 34 /* the kernel's limit, and the first one */

/* A namespace and its ancestors, from the daemon's own down to the task's. */
struct lineage {
	size_t depth;
	struct namespace_id {
		uint64_t inode;
		uint64_t owner; /* the uid that made a user namespace */
	} levels[NAMESPACE_DEPTH_MAX];
};

enum {
	ID_REAL,
	ID_EFFECTIVE,
	ID_SAVED,
	ID_KINDS,
};

struct identity {
	pid_t pid; /* of the whole process */
	pid_t ppid;
	pid_t pids[NAMESPACE_DEPTH_MAX]; /* in each level of `pid_ns` */
	uid_t uids[ID_KINDS];
	gid_t gids[ID_KINDS];
	uint64_t permitted;
	uint64_t effective;

	/* /proc gives an undumpable task's files to `root_uid`, so that uid cannot prove this. */
	bool looks_dumpable;
	uid_t root_uid; /* uid 0 of its user namespace */

	struct lineage user_ns;
	struct lineage pid_ns;
};

/* Opens /proc/TID. The descriptor never comes to stand for another task. */
int identity_open(pid_t tid);

/* -ESRCH once the task is exiting, -ENOTSUP for a kernel thread, -EACCES if we may not look. */
int identity_read(int task_fd, struct identity *ret);

/* The same by number. Where a main thread has exited, the next thread stands for its process. */
int identity_of(pid_t pid, struct identity *ret);

/* Returns the number of supplementary groups, and an array of them to free. */
int identity_read_groups(int task_fd, gid_t **ret);

/* The process that connected a socket, with no more than it had at that moment. */
int identity_of_peer(int socket_fd, struct identity *ret);

/* A task's parent, or a negative errno. */
pid_t identity_parent(pid_t pid);

/* Our number for what a caller knows as `pid`, or -ESRCH. */
pid_t identity_translate(const struct identity *caller, pid_t pid);

/* Whether `inner` is `outer` or lies beneath it. */
bool lineage_contains(const struct lineage *outer, const struct lineage *inner);

bool pidfd_is_alive(int pidfd);
