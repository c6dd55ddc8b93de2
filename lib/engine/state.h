/* SPDX-License-Identifier: MIT */
#pragma once

/* The inside of an analysis, for the files that make it up. */

#include "analysis/account/account.h"
#include "analysis/account/tally.h"
#include "analysis/apply/apply.h"
#include "analysis/health/device.h"
#include "analysis/health/exertion.h"
#include "analysis/health/stall.h"
#include "analysis/health/supply.h"
#include "analysis/memory/origins.h"
#include "analysis/memory/survey.h"
#include "analysis/phase/calls.h"
#include "analysis/phase/hotspots.h"
#include "analysis/work/work.h"
#include "engine/analysis.h"
#include "engine/backlog.h"
#include "engine/course.h"

/* A sum of CPU time that decays from `time_ns` on. */
struct recent {
	double cpu_ns;
	uint64_t time_ns;
};

struct analysis {
	struct job_context *job;
	pid_t pid;
	pid_t ppid;
	struct image *image;
	struct event_sink sink;

	struct backlog backlog;
	struct reads reads;
	struct origins origins;
	struct detectors *detectors;
	struct reporter reporter;
	struct course *course;  /* of the latest step */
	struct course *resting; /* of the loop that takes turns with its, or NULL */
	const struct course *applied;
	struct account *account;
	struct tally *tally; /* NULL without counters */
	struct stall *stall;
	struct supply *supply; /* NULL until it is needed */
	struct device *device; /* likewise */
	struct exertion exertion;
	struct apply *apply;
	struct work *work; /* NULL where no marker can be set */
	struct hindrances hindrances;
	struct hotspots hotspots;
	struct calls calls;
	struct residents residents;
	bool surveyed; /* since those came */

	uint64_t command;        /* a hash */
	pid_t forked_from;       /* 0 after an exec */
	uint64_t parent_samples; /* when it was forked */
	uint64_t n_samples;
	uint64_t cpu_ns;
	uint64_t collector_ns;
	uint64_t last_sample_ns;
	uint64_t subnormal_ns; /* when the first such operand was seen */
	struct recent recent;  /* with that of its forks */
	bool bystander;        /* and without a loop */
	bool had_loop;         /* at the last tick */
	struct demand demand;
	uint64_t steps_heard;
	uint64_t steps_at_once; /* of late: a count that is read tells of several */
	uint64_t ticked_ns;
	uint64_t unticked_cpu_ns;
	uint64_t next_status_ns;
	enum activity activity;
	enum activity reported;
};

void analysis_classify_overdue(struct analysis *analysis, uint64_t before_ns);

/* Or suspends them, where its loops would be no steps of the job. */
void analysis_tick_detectors(struct analysis *analysis, const struct analysis *parent,
                             uint64_t now_ns, const struct busiest *busiest,
                             const struct marker_budget *budget);
