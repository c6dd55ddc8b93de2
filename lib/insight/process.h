/* SPDX-License-Identifier: MIT */
#pragma once

/* What the files that build a run share. Each function that can fail returns 0 or
 * -ENOMEM. */

#include "insight/run.h"

int run_keep(struct run_kept *kept, const struct event *event);

struct run_process *run_process_new(struct run_job *job, const struct event *event);
void run_process_free(struct run_process *process);
int run_process_add(struct run_process *process, const struct event *event, const struct run *run);

/* The index of a phase, which is added if new, or -ENOMEM. The label may be NULL. */
int run_process_phase(struct run_process *process, uint64_t id, const char *label);

/* How many of something a process may keep, where that is at most `alone`. */
size_t run_process_allowance(const struct run_process *process, size_t alone, size_t all_ranks);

void run_relate_jobs(struct run *run);
void run_measure_skews(struct run *run);

int run_loop_add_step(struct run_loop *loop, struct run_process *process,
                      const struct event_iteration *iteration, const struct run *run);

/* Gives phase times, from the process's spans, to the steps that end by `until_ns`. */
int run_loop_settle(struct run_loop *loop, const struct run_process *process, uint64_t until_ns);
