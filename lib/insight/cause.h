/* SPDX-License-Identifier: MIT */
#pragma once

/* Why one step took longer than a typical one. */

#include "insight/balance.h"

enum cause {
	CAUSE_UNKNOWN, /* the log has neither accounting nor phases */
	CAUSE_EXTRA_PHASE,
	CAUSE_MORE_WORK,
	CAUSE_RUNQUEUE,
	CAUSE_THROTTLING,
	CAUSE_FAULTS,
	CAUSE_IO,
	CAUSE_LAGGING,
	CAUSE_DEVICE,
	CAUSE_BLOCKED,
	CAUSE_STOPPED,
	CAUSE_KINDS,
};

extern const char *const cause_names[CAUSE_KINDS];

/* Only samples tell what a thread spins or waits for, however well its time is measured. */
static inline bool cause_is_sampled(enum cause cause)
{
	return cause == CAUSE_LAGGING || cause == CAUSE_DEVICE;
}

struct reason {
	enum cause cause;
	double ns;
	bool measured;                 /* the time comes from accounting, not from samples */
	const struct run_phase *phase; /* of work; NULL where it is spread over the phases */
	double samples;                /* on which the choice of phase rests, or NaN */
	double amount;                 /* extra faults, or bytes of I/O */
	struct member lagging;         /* its process is NULL where none can be named */
	bool lagging_starved;
};

/* Sizes of extra work, by octaves above the threshold. */
#define BASELINE_OCTAVES 8

/* What the steps of a loop are held against. */
struct baseline {
	const struct run_process *process;
	const struct run_loop *loop;
	struct pace pace;
	struct blend typical; /* the steps near the median */
	double threshold_ns;  /* a step is slow if it exceeds the median by this */
	double *phase_ns;     /* each phase's work in a typical step */

	struct balance ranks;
	double rate_hz;
	double *pooled_ns; /* [octave][phase]: excess summed over the steps with extra work */
	double pooled_work_ns[BASELINE_OCTAVES];
	double *scratch;
};

/* The loop must have steps. Returns 0 or -ENOMEM; either way baseline_done() must follow. */
int baseline_init(struct baseline *baseline, const struct run *run,
                  const struct run_process *process, const struct run_loop *loop);
void baseline_done(struct baseline *baseline);

/* Adds each phase's part of a step, scaled to the time that the leading thread is known to work. */
void baseline_add_phase_work(const struct baseline *baseline, const struct run_step *step,
                             double *sums);

/* Fills in the reasons that add time, the largest first, and returns their number. */
size_t baseline_compare(struct baseline *baseline, const struct run_step *step,
                        struct reason ret[CAUSE_KINDS]);
