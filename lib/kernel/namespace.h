/* SPDX-License-Identifier: MIT */
#pragma once

/* Where our namespaces make us see pids and times otherwise than /proc and the kernel give them. */

#include <stdint.h>
#include <sys/types.h>

/*
 * How many levels our pid namespace lies beneath that of /proc: 0, unless it was entered without
 * mounting a new one. -ENOENT where /proc does not show us at all.
 */
int namespace_proc_depth(void);

/* /proc's number for a thread of a process, or -ESRCH. */
pid_t namespace_to_proc(pid_t pid, pid_t tid);

/* Our number for one of /proc's, or 0 for a task that is gone or outside our namespace. */
pid_t namespace_from_proc(pid_t number);

/* Our CLOCK_MONOTONIC less the kernel's, by which perf and BPF date their records. */
int64_t namespace_clock_offset_ns(void);
