/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Watches a forked child through the real kernel, and keeps its records. The child moves only when
 * told to, and the tests count records and CPU time, so they hold on a loaded machine.
 */

#include "../test.h"
#include "kernel/opener.h"
#include "source/live/live.h"
#include "util/clock.h"

enum transport {
	TRANSPORT_PERF,
	TRANSPORT_BPF
};

struct rig {
	pid_t pid;
	int socket;
	struct job_options options;
	struct opener *opener;
	struct live *live;
	struct record *records; /* their pointers dangle, but still tell NULL from not */
	size_t n_records;
	size_t capacity;
};

/* Adds a test for each transport that works here, in `_i`. Ends the program if none does. */
void rig_add_test(TCase *tests, const TTest *test);
bool rig_has_bpf(void);

/* Forks a child that runs `program`, and returns once that has come to its first rig_pause(). */
void rig_fork(struct rig *rig, void (*program)(void));
void rig_attach(struct rig *rig, enum transport transport);
void rig_detach(struct rig *rig);
void rig_done(struct rig *rig);

/* Lets the child run to its next pause, draining all the while or not at all. */
void rig_step(struct rig *rig);
void rig_step_unwatched(struct rig *rig);

void rig_resume(struct rig *rig);
void rig_drain(struct rig *rig);

/* Drains once there is reason to. */
void rig_await(struct rig *rig);

/* Lets the child go on, and drains until the job is over. */
void rig_finish(struct rig *rig);

/* With pid 0, of any process. */
size_t rig_count(const struct rig *rig, enum record_type type, pid_t pid);

/* For the child. */
void rig_pause(void);
void rig_burn(uint64_t cpu_ns);
