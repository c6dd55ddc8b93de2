/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/field.h"
#include "event/loop.h"
#include "event/memory.h"
#include "event/phase.h"
#include "event/python.h"
#include "event/usage.h"

/* A machine with more than 1,024 cores gives no mask. */
#define CPU_MASK_WORDS 16

enum process_state {
	PROCESS_FORK = 1,
	PROCESS_EXEC,
	PROCESS_EXIT,
};

enum gap_reason {
	GAP_LOST = 1,
	GAP_THROTTLED,
	GAP_SLOW_READER,
	GAP_NO_SPACE,
};

enum activity {
	ACTIVITY_SEARCHING = 1,
	ACTIVITY_TRACKING,
	ACTIVITY_NO_LOOP,
	ACTIVITY_IDLE,
	ACTIVITY_STOPPED,
	ACTIVITY_FROZEN,
};

struct event_sources {
	const char *code;      /* branch, cycles or clock */
	const char *memory;    /* pebs, ibs, decode or none */
	const char *transport; /* bpf, perf or file */
	enum accounting accounting;
	const char *reason; /* why no better source is in use */
};

/* The part of a Slurm job that one task is. */
struct event_slurm {
	uint64_t job;
	const char *step; /* a number, "batch" or "interactive" */
	const char *name;
	uint64_t limit_realtime_ns;
};

struct event_start {
	uint64_t format;
	const char *version;
	const char *const *command;
	size_t n_command;
	const char *host;
	const char *boot_id;
	const char *cpu;
	uint64_t cpus; /* that the job may run on */
	const char *clock;
	uint64_t realtime_ns;
	const struct named_text *params;
	size_t n_params;
	const struct event_sources *sources;
	double budget;
	uint64_t total; /* iterations that the user expects */
	const struct event_slurm *slurm;
	bool thinned;
};

/* How a process ended. */
struct event_ending {
	int64_t exit_code; /* negative if it was killed */
	uint64_t signal;
	bool out_of_memory;
};

struct event_process {
	enum process_state state;
	uint64_t ppid;
	const char *const *command;
	size_t n_command;
	int64_t rank;
	uint64_t ranks;
	const struct event_ending *ending;
	bool existing;              /* it ran before the job began */
	uint64_t limit_realtime_ns; /* when its batch system will end it */
};

struct event_source {
	double rate_hz;
	const struct event_sources *sources;
	const char *reason;
};

struct event_gap {
	enum gap_reason reason;
	uint64_t count;
};

/* A process as it stands. Its last one is the `summary`. */
struct event_status {
	enum activity activity;
	const char *reason; /* why there is no loop, or why the analysis ended */
	uint64_t main_loop;
	enum loop_method method;
	uint64_t iterations; /* of the main loop and the loops that it replaced */
	uint64_t period_ns;
	uint64_t phases; /* how many were seen */
	const struct event_score *score;
	uint64_t resident_bytes;
	uint64_t huge_bytes;
	double steal; /* the share of the machine's busy time that its hypervisor has taken */
	uint64_t samples;
	uint64_t cpu_ns;
	uint64_t collector_ns; /* of that: collecting garbage */
	double rate_hz;
	double overhead; /* of the whole job so far */
	double recent_overhead;
	uint64_t thread_count;    /* threads that did a fair share of the work */
	const uint64_t *cpu_mask; /* the cores that those may run on, 64 in a word */
	size_t n_cpu_mask;
	const struct event_thread *threads; /* the busiest */
	size_t n_threads;
	const struct event_phase_profile *profile; /* the hottest phase first */
	size_t n_profile;
	const struct event_python *python;
};

struct event_end {
	const char *reason;
	double overhead;
	uint64_t samples;
	uint64_t memory_samples;
	uint64_t branch_records;
	uint64_t lost;
	uint64_t attach_ns; /* our CPU time before following began, which `overhead` leaves out */
	uint64_t brief_processes;          /* that ended without having been announced */
	const struct event_ending *ending; /* of the first process */
};

extern const char *const process_state_names[];
extern const char *const gap_reason_names[];
extern const char *const activity_names[];
extern const struct field event_sources_fields[];
extern const struct field event_start_fields[];
extern const struct field event_process_fields[];
extern const struct field event_source_fields[];
extern const struct field event_gap_fields[];
extern const struct field event_status_fields[];
extern const struct field event_end_fields[];
