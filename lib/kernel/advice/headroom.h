/* SPDX-License-Identifier: MIT */
#pragma once

/* How much memory advice may take up now, by the machine's state and the process's cgroup. */

#include "util/macro.h"

/* Descriptors, negative where the kernel has no such file. */
struct headroom {
	int meminfo_fd;
	int pressure_fds[2];
};

/* `proc_fd` is the process's directory in /proc. */
void headroom_init(struct headroom *headroom, int proc_fd);
void headroom_done(struct headroom *headroom);

/* What one request may take. */
uint64_t headroom_bytes(const struct headroom *headroom);

/* Whether tasks stall on memory. */
bool headroom_is_pressed(const struct headroom *headroom);
