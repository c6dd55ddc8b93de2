/* SPDX-License-Identifier: MIT */
#pragma once

/* The time for which a cgroup's CPU quota has held a process back. */

#include "util/macro.h"
#include <sys/types.h>

/* Opens cpu.stat of the nearest cgroup with a quota, from the process's own upwards. */
int throttle_open(pid_t pid);

uint64_t throttle_read_ns(int fd);
