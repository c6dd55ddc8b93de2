/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What the kernel reported, the same from a perf ring, the BPF ring or a recording. A record
 * borrows what it points to, and never holds a kernel address. A member that the engine reads needs
 * a line in tape/entry.c.
 */

#include "event/device.h"
#include "event/finding.h"
#include "event/job.h"
#include "event/stack.h"
#include "model/registers.h"
#include <sys/types.h>

#define RECORD_COUNTERS_MAX 8

enum record_type {
	RECORD_SAMPLE,
	RECORD_MARK, /* a marker was hit */
	RECORD_WAIT, /* a thread is back on a core after a noticeable time off it */
	RECORD_USAGE,
	RECORD_FORK, /* a new thread, or where pid == tid a new process */
	RECORD_EXEC,
	RECORD_EXIT,  /* of a thread, or where pid == tid of the process */
	RECORD_BRIEF, /* a process has ended unannounced; its samples came with pid 0 */
	RECORD_HINDRANCE,
	RECORD_MMAP,
	RECORD_GAP,
	RECORD_HOLD, /* a process was found stopped or frozen, or no longer so */
	RECORD_AFFINITY,
	RECORD_RESIDENT,
	RECORD_READ,
	RECORD_FOOTPRINT,
	RECORD_THREAD, /* one for each that a look has found, and then one with pid 0 */
	RECORD_FAULT,  /* a hardware source has been given up; with pid 0 */
	RECORD_DEVICE,
};

enum source_fault {
	SOURCE_FAULT_NONE,
	SOURCE_FAULT_CODE_RATE,
	SOURCE_FAULT_BRANCHES,
	SOURCE_FAULT_MEMORY_RATE,
	SOURCE_FAULT_ADDRESSES,
};

static inline bool source_fault_is_of_code(enum source_fault fault)
{
	return fault == SOURCE_FAULT_CODE_RATE || fault == SOURCE_FAULT_BRANCHES;
}

/* What keeps us from seeing a process, or with pid 0 any of the job. */
enum hindrance {
	HINDRANCE_32_BIT,
	HINDRANCE_SYMBOLS,
	HINDRANCE_LOCKED_MEMORY,
	HINDRANCE_OPEN_FILES,
	HINDRANCE_PYTHON_VERSION,
	HINDRANCE_PYTHON_MEMORY,
};

enum memory_level {
	MEMORY_LEVEL_UNKNOWN,
	MEMORY_LEVEL_L1,
	MEMORY_LEVEL_L2,
	MEMORY_LEVEL_L3,
	MEMORY_LEVEL_RAM,
};

struct record_branch {
	uint64_t from;
	uint64_t to;
};

struct chain;

struct record_sample {
	uint64_t ip;        /* in user code, also for a sample taken in the kernel; 0 if unknown */
	uint64_t period_ns; /* the CPU time that it stands for; 0 where the period counts events */
	bool kernel;
	bool is_32_bit;
	bool memory_only; /* from an event that samples loads or stores, not code */
	bool asleep;      /* taken as the thread went to sleep, for its stack alone */
	bool not_copying; /* in the kernel, it is known to be at no string instruction */

	const uint64_t *registers; /* RECORD_REGISTERS of them, or NULL */
	register_set unsaved;      /* those of them that the kernel has not filled in */
	const uint8_t *stack;      /* a copy from the stack pointer up */
	size_t stack_size;
	const struct chain *chain; /* the interpreter's frames, or NULL */
	const struct record_branch *branches;
	size_t n_branches;
	const double *counters; /* counts since this thread's previous sample, scaled */
	size_t n_counters;

	bool has_address; /* the hardware saw a load or store */
	bool store;
	uint64_t address;
	uint32_t latency_cycles;
	enum memory_level level;
};

/*
 * A marker's hit switches Intel's branch stack off until the next tick. Its branches are then from
 * wherever the thread was before, where else one at least is close by.
 */
static inline bool record_branches_are_stale(const struct record_sample *sample)
{
	const uint64_t reach = 16 * KIB;

	FOREACH(branch, sample->branches, sample->n_branches)
		if (branch->to + reach - sample->ip < 2 * reach ||
		    branch->from + reach - sample->ip < 2 * reach)
			return false;
	return sample->n_branches > 0;
}

enum mark_kind {
	MARK_EXACT,
	MARK_ESTIMATED, /* it was made from readings of the loop's count */
	MARK_GIVEN_UP,  /* no hit: the marker would slow the job, and is gone */
	MARK_ARMED,     /* no hit: a gauge counts from now on */
};

/* What a gauge's hit says: the rounds of the loop that it enters, or the bytes of an MPI call. */
struct gauge_reading {
	bool known;
	bool to_peer;
	bool in_world; /* the peer's rank is that in MPI_COMM_WORLD */
	uint32_t peer;
	uint64_t amount;
	uint64_t outer_left; /* rounds of the loop around, with the present one; 0 if unknown */
};

struct record_mark {
	uint64_t marker; /* the id of the request that set it */
	uint64_t sp;     /* the stack pointer, or 0 */
	enum mark_kind kind;
	uint64_t rounds; /* for an estimate: finished by then, as in struct progress */
	struct gauge_reading reading;

	/* For the target layer alone. */
	uint64_t ip;
	const uint64_t *registers; /* RECORD_REGISTERS of them, or NULL */
	const uint8_t *stack;      /* of a gauge */
	size_t stack_size;
};

/* Ends at the record's time: first blocked, then waiting for a core. */
struct record_wait {
	uint64_t blocked_ns;
	uint64_t runqueue_ns;
	uint64_t sp; /* where it slept, or 0 */
};

/* Totals at the record's time, from any fixed origin. */
struct record_usage {
	bool has_thread;
	uint64_t user_ns;
	uint64_t system_ns;
	uint64_t runqueue_ns;

	bool has_process;
	uint64_t cpu_ns;
	uint64_t minor_faults;
	uint64_t major_faults;
	uint64_t read_bytes;
	uint64_t write_bytes;
	uint64_t throttled_ns;
	uint64_t resident_bytes;
	uint64_t huge_bytes;
	double steal; /* as in `status` */
};

struct record_hold {
	enum activity activity; /* ACTIVITY_STOPPED, ACTIVITY_FROZEN or 0 */
	uint64_t earliest_ns;   /* the hold began after this */
};

/* A bit for each core that the thread may run on. */
struct record_affinity {
	uint64_t words[CPU_MASK_WORDS];
};

/* One of a process's larger mappings. A survey gives at most so many, by address. */
#define RESIDENT_MAPPINGS_MAX 64
struct record_resident {
	bool first; /* of its survey */
	uint64_t start;
	uint64_t end;
	uint64_t bytes;
	uint64_t huge_bytes;
	uint64_t nodes; /* a bit for each NUMA node that holds a fair part of it */
};

/* Of a file, by a system call or a page fault. */
struct record_read {
	uint64_t file;
	uint64_t file_size;
	uint64_t offset;
	uint64_t bytes;
	uint64_t earlier_bytes; /* by which the thread's previous one has grown */
	const char *path;       /* under the process's root; mostly NULL after the first */
};

/* As in struct event_stack. */
struct record_thread {
	const char *name;
	const char *path;
	enum thread_state state;
	enum awaited awaited;
	pid_t holder;
	bool timed;
	bool hidden; /* its system call could not be read */
	uint64_t age_ns;
	uint64_t cpu_ns; /* these three are totals */
	uint64_t io_bytes;
	uint64_t turns; /* on a core */

	/* For the target layer alone. They are 0 while it runs. */
	uint64_t sp;
	uint64_t ip;
	uint64_t futex;
};

struct record_fault {
	enum source_fault fault;
	bool through_bpf; /* the samples come from now on */
};

enum device_fault {
	DEVICE_FAULT_NONE,
	DEVICE_FAULT_NO_ACCESS,
	DEVICE_FAULT_NO_LIBRARY,
	DEVICE_FAULT_FAILED,
	DEVICE_FAULT_SILENT,
};

/* A process's use of its devices since the last such record. */
struct record_device {
	enum device_source source;
	enum device_fault fault;
	uint64_t span_ns;
	uint64_t busy_ns;
	uint64_t memory_bytes;
};

struct record_task {
	pid_t ppid;
	bool existing;    /* an EXEC that stands for a process found running */
	const char *name; /* comm, or NULL */
	bool has_ending;
	struct event_ending ending;
};

struct record_brief {
	uint64_t unsampled_ns; /* of its CPU time, what no sample stood for */
};

struct record_mmap {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	bool executable;
	const char *path;
	const uint8_t *build_id;
	size_t build_id_size;
};

struct record {
	enum record_type type;
	uint64_t time_ns;
	pid_t pid;
	pid_t tid;
	union {
		struct record_sample sample;
		struct record_mark mark;
		struct record_wait wait;
		struct record_usage usage;
		struct record_task task;
		struct record_brief brief;
		enum hindrance hindrance;
		struct record_mmap mmap;
		struct event_gap gap;
		struct record_hold hold;
		struct record_affinity affinity;
		struct record_resident resident;
		struct record_read read;
		struct event_footprint footprint;
		struct record_thread thread;
		struct record_fault fault;
		struct record_device device;
	};
};
