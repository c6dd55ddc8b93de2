/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What the events of one or more jobs say, held for questions. Feed run_add(), call run_settle(),
 * then read the structs; the three may repeat. Every string is raw, as the target or log gave it.
 *
 *   run -> jobs -> processes (one for each exec) -> loops (one for each lineage) -> steps
 *
 * Jobs, processes and loops keep their addresses. Steps and spans move as more arrive.
 */

#include "event/parse.h"
#include "util/map.h"

/* Indexes run_step.usage. The first four are the leading thread's, and add up to the duration. */
enum run_usage {
	USAGE_USER_NS,
	USAGE_SYSTEM_NS,
	USAGE_RUNQUEUE_NS,
	USAGE_BLOCKED_NS,
	USAGE_SPIN_NS,
	USAGE_CPU_NS,
	USAGE_MINOR_FAULTS,
	USAGE_MAJOR_FAULTS,
	USAGE_READ_BYTES,
	USAGE_WRITE_BYTES,
	USAGE_THROTTLED_NS,
	USAGE_DEVICE_NS,
	USAGE_KINDS,
};

/* One `iteration` event. Usage and parts are means for one of its `count` iterations. */
struct run_step {
	uint64_t index;
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t count; /* at least 1 */
	uint32_t first_part;
	float usage[USAGE_KINDS]; /* zeros unless run_step_is_accounted() */
	float stopped_ns;         /* of its blocked time */
	uint16_t n_parts;         /* 0 where the step's phases are unknown */
	uint8_t accounting;       /* enum accounting */
	bool exact : 1;
	bool late : 1;
};

/* A phase's time in a step: an estimate from a few samples. */
struct run_part {
	uint32_t phase; /* indexes run_process.phases */
	float ns;
};

/* One `phase` event. */
struct run_span {
	uint64_t start_ns;
	float ns;
	uint32_t phase;
};

/* An event that outlives its line. It is of type EVENT_UNKNOWN, all zeros, while there is none. */
struct run_kept {
	struct event event;
	struct event_parser parser;
};

/* A `calls` event with more is ignored. */
#define RUN_CALLS_MAX 512

/* A loop together with those that it replaced. It is described as it last was. */
struct run_loop {
	uint64_t id;
	uint64_t parent;
	bool main; /* now; loops take turns at it */
	bool lost;
	enum loop_method method;
	uint64_t period_ns;
	double confidence;
	char *marker;
	const struct event_loop *about; /* never NULL: zeros while it is unannounced */
	uint64_t done;                  /* the program's own count after the latest step, or 0 */
	uint64_t main_ns;               /* the time of the steps that it took as the main loop */
	uint64_t main_end_ns;           /* and the end of the latest */
	uint64_t iterations;            /* the sum of the counts, also of steps that were dropped */
	uint64_t total_ns;              /* and of their durations */
	struct run_step *steps;         /* in the order of time */
	size_t n_steps;
	struct run_part *parts;
	size_t n_parts;

	const struct event_calls *calls; /* the latest, or NULL; its parents are sound */
	const struct event_work *work;   /* these are the latest too */
	const struct event_messages *messages;
	const struct event_device *device;

	struct run_kept kept;
	struct run_kept kept_calls;
	struct run_kept kept_work;
	struct run_kept kept_messages;
	struct run_kept kept_device;
	size_t steps_capacity;
	size_t parts_capacity;
	size_t n_settled;   /* steps that have all the parts that they will get */
	unsigned thinnings; /* each has left out half of the steps, at random */
	bool unsorted;
};

struct run_phase {
	uint64_t id;
	char *label;                               /* never NULL */
	const struct event_phase_profile *profile; /* from the latest status, or NULL */
	double span_ns;                            /* the sum over its `phase` events */
};

#define RUN_REGION_PHASES 8

/* A region of the latest prediction. In `about`, the name and phases point into this struct. */
struct run_region {
	struct event_region about;
	char name[128];
	uint64_t phases[RUN_REGION_PHASES];
};

/* What became of one kind of --apply. */
struct run_action {
	bool seen;
	uint64_t bytes;          /* acted on, less those brought back */
	struct run_kept verdict; /* the latest event that is not about a single range */
};

struct run_footprint {
	uint64_t time_ns;
	struct event_footprint size;
};

struct run_process {
	struct run_job *job;
	uint64_t pid;
	uint64_t ppid;
	char *command; /* its words, joined by spaces; never NULL */
	char *name;    /* the program, without its folder; never NULL */
	int64_t rank;  /* negative for none */
	uint64_t ranks;
	uint64_t limit_realtime_ns;
	bool existing; /* it ran before the job began, so its first steps were not seen */
	bool ended;
	struct event_ending ending; /* zeros unless it is known to have failed */
	bool replaced; /* by an exec: the process lives on as a later one of the list */
	uint64_t first_ns;
	uint64_t last_ns;
	const struct event_status *status; /* the latest status or the summary, or NULL */
	struct run_loop **loops;
	size_t n_loops;
	struct run_phase *phases;
	size_t n_phases;
	struct run_span *spans; /* the latest ones */
	size_t n_spans;
	struct run_region *regions;
	size_t n_regions;
	double coverage; /* of the latest prediction */
	struct run_kept
		*alerts; /* the latest stalls, slowdowns, pressures and verdicts of actions */
	size_t n_alerts;

	struct run_action actions[ACTION_KIND_DEMOTE + 1];
	const struct event_memory *memory; /* the latest, or NULL */
	const struct event_supply *supply; /* the same */
	struct run_footprint *footprints;  /* thinned evenly, but for the latest */
	size_t n_footprints;
	struct event_footprint headroom; /* the latest that has a limit */
	struct run_kept *findings; /* the latest of each kind, of a job that began in a replay */
	size_t n_findings;

	struct run_kept kept_supply;
	size_t footprints_capacity;
	size_t findings_capacity;
	uint64_t footprints_apart_ns;
	struct run_kept kept_status;
	struct run_kept kept_memory;
	struct map loop_by_id;
	struct map phase_by_id;
	size_t loops_capacity;
	size_t phases_capacity;
	size_t spans_capacity;
	size_t regions_capacity;
	size_t alerts_capacity;
	bool exited;
	bool has_looped;    /* also before an exec */
	bool has_own_parts; /* its iterations carry phase times, so spans need not supply them */
};

struct run_job {
	char *id;
	uint64_t pid;
	char *command;                       /* as a process's */
	const struct event_start *start;     /* never NULL: zeros if the log lacks its head */
	const struct event_end *end;         /* NULL while it runs, or if the log was cut */
	const struct event_sources *sources; /* the latest, or NULL */
	double rate_hz;                      /* the latest, or NaN */
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t gaps[GAP_NO_SPACE + 1]; /* the sum of the counts, by reason */
	struct run_process **processes;  /* in order of appearance */
	size_t n_processes;
	size_t n_started; /* processes as a user counts them: also pruned ones, and an exec is none
	                   */
	size_t n_looping; /* of those, the ones that made steps */
	size_t n_stalls;
	struct run_job *sibling; /* a ring of the tasks of its Slurm step on its host, or NULL */
	int64_t skew_ns;         /* by which its host's calendar clock is ahead of the lead's */
	bool resumed;            /* by a later job, after the daemon was restarted */
	bool replayed; /* it began in a daemon's replay, and so may lack much of its past */

	/* These are the latest, or those with which a process failed. */
	struct event_standstill standstill;
	uint64_t standstill_ns;
	struct run_kept *stacks;
	size_t n_stacks;

	size_t stacks_capacity;
	size_t n_pruned; /* processes that the last pruning left */
	struct run_kept kept_start;
	struct run_kept kept_source;
	struct run_kept kept_end;
	struct map process_by_pid;
	struct map seen; /* seq / 64 -> a bit for each seq */
	size_t processes_capacity;
};

/* Start from zeros. */
struct run {
	size_t max_steps; /* of a loop: beyond it the older half is dropped; 0 keeps all */
	bool thins;  /* drop a random half instead, so that the rest stands for the whole run */
	bool prunes; /* forget processes that have ended, in lots */
	struct run_job **jobs; /* in order of appearance */
	size_t n_jobs;
	uint64_t broken_lines; /* that the reader left out */
	/* What took the last event; NULL if it was ignored, or was not about a process. */
	const struct run_job *latest_job;
	const struct run_process *latest_process;

	struct map job_by_id;
	size_t jobs_capacity;
};

void run_done(struct run *run);

/* Takes events in any mix of jobs, and ignores those that it has had. Returns 0 or -ENOMEM. */
int run_add(struct run *run, const struct event *event);

/* Orders the steps and gives phase times to the last ones. Returns 0 or -ENOMEM. */
int run_settle(struct run *run);

/* The process that an event is about, or NULL. */
const struct run_process *run_find_process(const struct run *run, const struct event *event);

void run_remove_job(struct run *run, struct run_job *job);

/* Frees the processes that have ended, all but the lead. */
void run_job_prune(struct run_job *job);

/* Whether `b` used next to no CPU time beside `a`, as a launcher or a logger does. */
bool run_process_dwarfs(const struct run_process *a, const struct run_process *b);

/* Whether `a` is the better one to stand for a job. */
bool run_process_outweighs(const struct run_process *a, const struct run_process *b);

/* The process that stands for a job: the one longest in a main loop, else the busiest, or NULL. */
const struct run_process *run_job_lead(const struct run_job *job);

/* The same among the processes that still run, if there are any. */
const struct run_process *run_job_current(const struct run_job *job);

/* The lead of all jobs. */
const struct run_process *run_lead(const struct run *run);

/* Whether they are one process, also if it was followed by two jobs in turn. */
bool run_process_is_same(const struct run_process *a, const struct run_process *b);

/* Whether they are tasks of one step of a Slurm job. */
bool run_jobs_share_step(const struct run_job *a, const struct run_job *b);

/* With spaces. NULL when out of memory. */
char *run_join_words(const char *const *words, size_t n);

/* The value of a --param, or NULL. */
const char *run_job_param(const struct run_job *job, const char *name);

/*
 * Of the loops that have had steps as a process's main loop: the one that the log is about, and the
 * latest. Or NULL.
 */
const struct run_loop *run_process_main_loop(const struct run_process *process);
const struct run_loop *run_process_latest_loop(const struct run_process *process);

/* The latest or, of several that take turns with it, the one with most time. Or NULL. */
const struct run_loop *run_process_current_loop(const struct run_process *process);

/* By the program's own count. */
bool run_loop_has_steps_to_go(const struct run_loop *loop);

/* The loop that an id belongs to, or NULL. */
const struct run_loop *run_process_loop(const struct run_process *process, uint64_t id);

/* Whether a loop lies within another, at any depth. */
bool run_loop_is_within(const struct run_process *process, const struct run_loop *inner,
                        const struct run_loop *outer);

/* A phase's label, or NULL for an unknown id. */
const char *run_process_label(const struct run_process *process, uint64_t phase);

/* The latest event of a type if it `began` and has not `ended`, else NULL. */
const struct event *run_process_open_alert(const struct run_process *process, enum event_type type);

/* The steps of the current main loop so far, also those from before a replay began. */
uint64_t run_process_iterations(const struct run_process *process);

/* Lists an event's usage, which may be NULL, or zeros for ACCOUNTING_NONE. */
enum accounting run_usage_values(const struct event_usage *usage, uint64_t ret[USAGE_KINDS]);

/* The level around it has come round, and may yet turn out to be the main loop. */
static inline bool run_loop_is_in_doubt(const struct run_loop *loop)
{
	return loop->parent && loop->about->code && loop->confidence < 0.5;
}

/* The time of one iteration. */
static inline double run_step_ns(const struct run_step *step)
{
	return (double)(step->end_ns - step->start_ns) / step->count;
}

static inline bool run_step_is_accounted(const struct run_step *step)
{
	return step->accounting >= ACCOUNTING_COARSE;
}

static inline struct run_part *run_step_parts(const struct run_loop *loop,
                                              const struct run_step *step)
{
	return step->n_parts > 0 ? loop->parts + step->first_part : NULL;
}
