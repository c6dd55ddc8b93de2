/* SPDX-License-Identifier: MIT */
#pragma once

/* The processes of a cgroup or a container whose parents are outside it. Errors are printed. */

#include "kernel/proc.h"

/* With those beneath it. The path is that of its folder, or as /proc/PID/cgroup gives it. */
int members_of_cgroup(const char *path, struct pids *ret);

/* All that share a process's pid namespace. */
int members_of_container(pid_t pid, struct pids *ret);
