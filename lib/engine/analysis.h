/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * One process, from its fork or exec to its next exec or its exit. Samples wait in a backlog until
 * a detector gives a boundary; the step that this closes goes to each analyser in turn.
 */

#include "analysis/health/look.h"
#include "analysis/loop/detectors.h"
#include "engine/engine.h"
#include "engine/hindrance.h"

struct analysis;

/* What the analyses of one job share. */
struct job_context {
	struct job_options options;
	struct job_ids ids;
	struct loop_job loops;
	struct control *control;
	struct event_sink sink;
	enum accounting accounting;
	const char *const *counter_names;
	size_t n_counters;
	struct hindrances hindrances;
	bool starved;     /* the budget allows far fewer samples than are asked for */
	bool crowded;     /* it has many processes */
	bool prefetching; /* one of them is, as of this tick */
};

/* `parent` may be NULL. */
struct analysis *analysis_new(struct job_context *job, pid_t pid,
                              const struct event_process *process, struct image *image,
                              const struct analysis *parent);
void analysis_free(struct analysis *analysis);

/* The pid of the process that it is a copy of, or 0. */
pid_t analysis_forked_from(const struct analysis *analysis);

/* Counts a fork's sample as work that this process has handed out. */
void analysis_credit(struct analysis *analysis, const struct sample *sample);

void analysis_sample(struct analysis *analysis, const struct sample *sample,
                     const struct stack *stack);
void analysis_record(struct analysis *analysis, const struct record *record);

/* A fork without a loop reads for the steps of its parent, which may be NULL. */
void analysis_read(struct analysis *analysis, struct analysis *parent, const struct record *record);
void analysis_advised(struct analysis *analysis, const struct advice_result *result);

/* The highest recent CPU time among a job's processes, and among those with a loop. */
struct busiest {
	double any_ns;
	double looping_ns;
};

void analysis_raise_busiest(const struct analysis *analysis, uint64_t now_ns,
                            struct busiest *busiest);

/* Returns what it wants of the source. That is nothing while the process hardly runs. */
struct demand analysis_tick(struct analysis *analysis, const struct analysis *parent,
                            uint64_t now_ns, const struct busiest *busiest,
                            const struct marker_budget *budget);

struct condition analysis_condition(const struct analysis *analysis, uint64_t now_ns);

/* Returns whether its steps are often blocked, and it has helpers that they may wait for. */
bool analysis_look(struct analysis *analysis, const struct look *look);

/* Whether a `status` event is due, which it then is not for a while. */
bool analysis_status_due(struct analysis *analysis, uint64_t now_ns);

/* These emit an event, given the keys that belong to the job. */
void analysis_emit_status(struct analysis *analysis, struct event_status status);
void analysis_emit_summary(struct analysis *analysis, uint64_t now_ns, struct event_status status);
