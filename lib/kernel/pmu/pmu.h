/* SPDX-License-Identifier: MIT */
#pragma once

/* Chooses the perf events to open for each thread of a job, by trying the best ones first. */

#include "model/options.h"
#include "model/perf.h"
#include "util/error.h"

#define PMU_GROUP_EVENTS_MAX (1 + RECORD_COUNTERS_MAX)
#define PMU_GROUPS_MAX 9 /* code, loads and stores on three kinds of core */
#define PMU_NAME_SIZE 96

/*
 * Events that are opened together, the first as their leader. The attributes say what to count and
 * which fields a sample has; each has PERF_SAMPLE_IDENTIFIER, sample_id_all and CLOCK_MONOTONIC.
 * Whoever opens them adds the rest: disabled, wake-ups, side-band records, a copy of the stack.
 */
struct pmu_group {
	struct perf_event_attr events[PMU_GROUP_EVENTS_MAX];
	size_t n_events;
	size_t sampler; /* the one event that writes samples; the others need no ring */
	struct perf_meaning meaning;
	double rate_share;   /* of the job's rate, for a sampler that has a frequency */
	double events_per_s; /* a guess, for one that has a fixed period of events */

	/*
	 * Normally a group is opened for each thread with cpu -1, also on a hybrid CPU, where it
	 * rests while the thread is on the other kind of core. This one must be opened on each CPU
	 * with pid -1 instead. It then sees every process, and its reader must filter by pid.
	 */
	bool system_wide;
};

/* Plain data without pointers, so it can be sent to a worker. */
struct pmu_plan {
	struct pmu_group groups[PMU_GROUPS_MAX]; /* those that sample code come first */
	size_t n_groups;
	char counter_names[RECORD_COUNTERS_MAX][PMU_NAME_SIZE];
	size_t n_counters;
	char code[16];    /* branch, cycles or clock */
	char memory[16];  /* pebs, ibs, decode or none */
	char reason[384]; /* why no better source is in use, or empty */
	bool user_only;

	/* It is from hardware, and phased's own choice: it may be given up. */
	bool code_on_probation;
	bool memory_on_probation;
};

/*
 * Tries each choice on the calling thread, so it needs the privileges of whoever will open the
 * plan. A source or event that the options name is never replaced: that is an error.
 */
int pmu_select(const struct job_options *options, bool allow_system_wide, struct pmu_plan *ret,
               struct error *error);

/* Puts the timer in the place of the code source, or decoding in that of the memory source. */
int pmu_plan_step_down(struct pmu_plan *plan, bool code);

/* Whether the plan is the timer alone, which a BPF program can serve as well as a perf ring. */
static inline bool pmu_plan_is_timer(const struct pmu_plan *plan)
{
	return plan->n_groups == 1 && plan->groups[0].n_events == 1 &&
	       plan->groups[0].events[0].type == PERF_TYPE_SOFTWARE;
}

/*
 * The sampler's sample_period, and the argument of PERF_EVENT_IOC_PERIOD, at which a plan gives
 * about `rate_hz` samples a second of CPU time. It is a frequency where the sampler has `freq`.
 */
uint64_t pmu_group_period(const struct pmu_group *group, double rate_hz);
