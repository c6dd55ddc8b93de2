/* SPDX-License-Identifier: MIT */
#pragma once

/* All that a report says of one program: a process, with the ranks that run in step with it. */

#include "insight/findings/findings.h"
#include "insight/forecast/eta.h"
#include "insight/outline.h"
#include "insight/slow.h"

/* A phase's weight: in a step where the log tells, else in the whole process. */
struct study_phase {
	const struct run_phase *phase;
	double step_ns; /* NaN where unknown */
	double share;
};

struct study {
	const struct run *run;
	const struct run_process *process;
	const struct run_loop *loop; /* NULL if none was found; then `slow` is empty */
	uint64_t iterations; /* since the attach, also those whose events are no longer at hand */
	struct eta eta;
	struct slow_steps slow;
	struct balance ranks;
	struct balance threads;
	struct study_phase *phases; /* the heaviest first */
	size_t n_phases;
	struct finding findings[FINDING_KINDS]; /* the weightiest first */
	size_t n_findings;
};

/* Returns 0 or -ENOMEM; either way study_done() must follow. */
int study_init(struct study *study, const struct run *run, const struct run_process *process,
               const struct run_loop *loop);
void study_done(struct study *study);

static inline const struct event_device *study_device(const struct study *study)
{
	return study->loop ? study->loop->device : NULL;
}

/* Weighs the phases over some steps, of which there may be none. Returns their number or -ENOMEM.
 */
int study_weigh_phases(const struct run_process *process, const struct run_loop *loop,
                       const struct run_step *steps, size_t n_steps, struct study_phase **ret);

/* The same by a status alone: its heaviest phase and that one's share, or NULL. */
const struct event_phase_profile *study_hottest(const struct event_status *status,
                                                double *ret_share);

/* A report that goes deeper into more programs than this is no summary. */
#define STUDIES_MAX 12

struct studies {
	struct study *items; /* the longest in a loop first */
	size_t n;
	size_t n_omitted; /* further processes with a loop */
};

/* One for each program with a loop, or where no process has one, for the busiest. */
int studies_init(struct studies *studies, const struct run *run);

/* Only that of one loop. */
int studies_init_loop(struct studies *studies, const struct run *run,
                      const struct run_process *process, const struct run_loop *loop);
void studies_done(struct studies *studies);
