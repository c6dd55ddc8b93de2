/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The fixed list of kernel handles that watching a job takes. Whoever watches needs no privilege:
 * it names a handle, and a provider opens it. Requests and replies are plain data of one size, so
 * they can cross a socket. A request says what is wanted and never how: no perf_event_attr, no
 * program and no path to open comes from the watcher.
 */

#include "kernel/pmu/pmu.h"
#include "model/control.h"
#include "model/reader.h"

#define HANDLE_FDS_MAX 32

/* The sample periods that may be asked for: 10 kHz down to 1 Hz. */
#define HANDLE_PERIOD_MIN_NS UINT64_C(100000)
#define HANDLE_PERIOD_MAX_NS UINT64_C(1000000000)

enum handle_kind {
	HANDLE_SOURCES,     /* chooses the job's sources and loads its BPF objects; names no task */
	HANDLE_FOLLOW,      /* makes the BPF programs report a process and what it starts */
	HANDLE_CLOCK,       /* a thread's inherited timer, which feeds the BPF ring */
	HANDLE_SAMPLER,     /* a thread's sampling events, for a perf ring */
	HANDLE_MAPPINGS,    /* a thread's new mappings, for a perf ring */
	HANDLE_MARKER,      /* a breakpoint or watchpoint in a thread */
	HANDLE_PROC,        /* a file of enum proc_file, read-only */
	HANDLE_IO,          /* /proc/PID/io */
	HANDLE_THREADS,     /* a file of struct thread_entry */
	HANDLE_MAPPED_FILE, /* an O_PATH descriptor of the file mapped at an address */
	HANDLE_DEBUG_FILES, /* those that may hold what was stripped from that file */
	HANDLE_ADVISER,     /* a socket that takes advice_request and gives advice_result */
	HANDLE_COST,        /* nothing but the reply's `cpu_ns`; names no task */
	HANDLE_STEP_DOWN,   /* gives up a source that is on probation; names no task */
	HANDLE_GPUS,        /* the fdinfo of each DRM device that a process has open */
	HANDLE_NVML,        /* a pipe of struct nvml_reading; never from the broker */
	HANDLE_KINDS,
};

enum sampler_want {
	SAMPLER_STACKS = 1,
	SAMPLER_SWITCHES = 2,
};

enum step_down_want {
	STEP_DOWN_CODE = 1, /* and not the memory source */
};

enum threads_want {
	THREADS_CALLS = 1, /* which show as much as its memory does */
};

/* Of any process on the machine. With pid 0 it is a sign of life, or tells of a fault. */
struct nvml_reading {
	pid_t pid;
	enum device_fault fault;
	uint64_t span_ns;
	uint64_t busy_ns;
	uint64_t memory_bytes;
};

struct handle_request {
	enum handle_kind kind;
	pid_t pid;
	pid_t tid; /* a thread of `pid`; equal to it where the handle is for a whole process */
	enum proc_file file;
	uint32_t wants; /* a set of the kind's own enum */
	uint64_t period_ns;
	uint64_t address;
	uint64_t end; /* of the mapping that starts there, where known: it spares a search */
	struct debuglink link;
	uint32_t data; /* of a marker: not 0 for a watchpoint */
	uint32_t stack_bytes;
};

/* What HANDLE_SOURCES found. With `bpf`, its descriptors are the BPF ring and the shared page. */
struct handle_sources {
	struct pmu_plan plan;
	struct costs costs;
	int64_t clock_offset_ns; /* makes the time of a record that of our CLOCK_MONOTONIC */
	bool numa;               /* the machine has several nodes */
	bool outlive_exec; /* an exec does not hang up a ring, but only leaves a record in it */
	bool bpf;
	char bpf_reason[256]; /* why not, unless the user asked for that */
};

/* What HANDLE_GPUS found besides. */
struct handle_gpus {
	bool nvidia;
	uint32_t descriptors; /* that it looked at */
};

struct handle_reply {
	size_t n_fds;
	int fds[HANDLE_FDS_MAX]; /* close-on-exec, and the receiver's to close */
	struct handle_sources sources;
	struct handle_gpus gpus;
	uint64_t cpu_ns;    /* that other threads than the asking one have spent on the job */
	struct error error; /* may explain a failure */
};

struct handle_provider {
	/* Returns 0 and fills in the reply, or a negative errno and no descriptors. */
	int (*open)(struct handle_provider *provider, const struct handle_request *request,
	            struct handle_reply *reply);
};

void handle_reply_done(struct handle_reply *reply);

/* For the kinds that give one descriptor. Returns it or a negative errno. */
int handle_open_fd(struct handle_provider *provider, const struct handle_request *request);
