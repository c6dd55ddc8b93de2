/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The threads that have a perf ring of their own. Without BPF that is every thread, and its ring
 * carries everything. With BPF it is the busy ones, for what BPF cannot give: new mappings, and
 * the samples of a plan that is more than a timer.
 */

#include "kernel/proc.h"
#include "ration.h"
#include "source/live/intake.h"
#include "util/map.h"

struct samplers {
	struct intake *intake;
	bool sampling;                  /* the rings carry samples, and not only mappings */
	int layouts[PMU_GROUPS_MAX][2]; /* without and with stacks */
	int mappings_layout;
	struct map by_tid;
	struct pids lively; /* the threads that are looked at between sweeps */
	struct pids outlived;
	uint64_t next_sweep_ns;
	uint64_t period_ns;
	bool stacks;
	size_t n_with_stacks;
	uint64_t n_samples;
	struct ration waits;
	struct queue forks; /* without BPF: of threads and processes, for the owner to act on */
};

int samplers_init(struct samplers *samplers, struct intake *intake, uint64_t period_ns);
void samplers_done(struct samplers *samplers);

bool samplers_has(const struct samplers *samplers, pid_t tid);
bool samplers_has_process(const struct samplers *samplers, pid_t pid);
int samplers_add(struct samplers *samplers, pid_t pid, pid_t tid);

/* These queue what is left in the rings. Returns the thread's process, or 0 if it had no ring. */
pid_t samplers_remove(struct samplers *samplers, pid_t tid);
void samplers_remove_process(struct samplers *samplers, pid_t pid);

/* A thread whose exec has shown as a record, where it would else have hung up its ring; or 0. */
pid_t samplers_next_outlived(struct samplers *samplers);

/* Opens every thread's events anew, by the plan as it is now. One that has hung up is outlived.
 */
void samplers_change_plan(struct samplers *samplers);

void samplers_set_period(struct samplers *samplers, uint64_t period_ns);

/* Takes effect with the next collection, and only for a few busy threads. */
void samplers_set_stacks(struct samplers *samplers, bool stacks);

void samplers_collect(struct samplers *samplers, uint64_t now_ns);

/* Without BPF: queues the RECORD_USAGE of the threads that have run. */
void samplers_report(struct samplers *samplers, uint64_t now_ns);
