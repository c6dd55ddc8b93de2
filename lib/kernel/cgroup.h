/* SPDX-License-Identifier: MIT */
#pragma once

/* How its cgroups, of version 1 or 2, hold a process back. */

#include "util/macro.h"
#include <sys/types.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* A container, its pod, a class of pods and a slice may each have one. */
#define THROTTLE_QUOTAS_MAX 4

/* The CPU quotas over a process. Start from zeros. */
struct throttle {
	int stat_fds[THROTTLE_QUOTAS_MAX];
	size_t n_quotas;
	uint64_t counted_ns; /* the sum of their counts at the last reading */
	uint64_t total_ns;
};

void throttle_done(struct throttle *throttle);

/* Looks for the quotas anew: they come and go, and processes are moved. */
void throttle_find(struct throttle *throttle, pid_t pid);

/* The time that they have withheld since they were found. The kernel sums it over the cores. */
uint64_t throttle_read_ns(struct throttle *throttle);

bool cgroup_is_frozen(pid_t pid);

/* What it may still take below its nearest memory limit, caches aside; UINT64_MAX without one. */
uint64_t cgroup_headroom_bytes(pid_t pid);

/*
 * Moves a process of ours into the groups that account for another's memory and disks. `proc_fd` is
 * that one's directory in /proc.
 */
int cgroup_join(int proc_fd, pid_t ours);
