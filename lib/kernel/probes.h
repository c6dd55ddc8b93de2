/* SPDX-License-Identifier: MIT */
#pragma once

/* One job's part in the BPF programs, which all the jobs of this process share. */

#include "kernel/handle.h"

struct probes;

/* Loads them unless another job has, and adds a ring and a shared page to the reply. */
int probes_new(struct probes **ret, struct handle_reply *reply, struct error *error);
void probes_free(struct probes *probes);

/* -EUSERS if too many jobs follow the process already. */
int probes_follow(struct probes *probes, pid_t pid);
void probes_forget(struct probes *probes, pid_t pid);

/* Returns a thread's timer, which feeds the ring once it is enabled. */
int probes_open_clock(struct probes *probes, pid_t tid, uint64_t period_ns);
