/* SPDX-License-Identifier: MIT */
#pragma once

/* The perf events behind the handles. The opener opens them; the watcher needs their layouts. */

#include "kernel/handle.h"

/* Enough to unwind through most native frames, and the interpreter's few innermost. */
#define STACK_COPY_SIZE (16 * KIB)

/* Event `index` of a group, for HANDLE_SAMPLER. The first group also carries the side-band. */
struct perf_event_attr attr_sampler(const struct handle_sources *sources, size_t group,
                                    size_t index, uint64_t period_ns, uint32_t wants);

struct perf_event_attr attr_clock(uint64_t period_ns, uint32_t job);
struct perf_event_attr attr_mappings(void);
struct perf_event_attr attr_marker(uint64_t address);
struct perf_event_attr attr_gauge(uint64_t address, uint32_t stack_bytes);
struct perf_event_attr attr_watchpoint(uint64_t address);

/* Whether the kernel takes a thread's events away when it executes a privileged program. */
bool attr_ends_at_privilege(void);

/* Lowers a frequency to what the kernel accepts now. attr_open() does so itself. */
void attr_limit_rate(struct perf_event_attr *attr);

/* For one thread, or with 0 the caller. Returns a descriptor or a negative errno. */
int attr_open(const struct perf_event_attr *attr, pid_t tid, int leader_fd);
