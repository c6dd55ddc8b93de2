/* SPDX-License-Identifier: MIT */
#pragma once

/* One job's BPF programs, as the privileged side holds them. */

#include "kernel/handle.h"

struct probes;

/* Loads and attaches them, and adds the ring and the shared page to the reply. */
int probes_new(struct probes **ret, struct handle_reply *reply, struct error *error);
void probes_free(struct probes *probes);

int probes_follow(struct probes *probes, pid_t pid);
void probes_forget(struct probes *probes, pid_t pid);

/* Makes a timer event feed the ring. */
int probes_attach_clock(struct probes *probes, int event_fd);
