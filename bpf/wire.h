/* SPDX-License-Identifier: MIT */
#pragma once

/* What the BPF programs write to a job's ring, and the page that they share with its reader. */

#include "../lib/model/chain.h"
#include "ration.h"
#include <linux/types.h>

#define WIRE_RING_SIZE (4 << 20) /* 250 samples with stacks, or 16,000 without */
#define WIRE_JOBS_MAX 4          /* that follow one process at once */
#define WIRE_REGISTERS 16
#define WIRE_REGISTER_SP 4
#define WIRE_STACK_SIZE 16384
#define WIRE_NAME_SIZE 16
#define WIRE_PATH_SIZE 512

/* A process's guide lies in one of a few places, which its pid chooses. */
#define WIRE_GUIDES 256
#define WIRE_GUIDE_PROBES 4

/* Without a stack, a chain need only reach the innermost frame that is not a shim. */
#define WIRE_LINKS_FEW 3
#define WIRE_CHAIN_SIZE(links) (sizeof(struct chain) + (links) * sizeof(struct chain_link))

static inline __u32 wire_guide_place(__s32 pid, __u32 probe)
{
	return ((__u32)pid + probe) & (WIRE_GUIDES - 1);
}

struct wire_shared {
	__u64 period_ns;  /* from the reader: what the timers should be set to */
	__u64 stacks;     /* from the reader: whether samples carry a copy of the stack */
	__u64 new_sleeps; /* from the reader: whether a sleep in a new place is always sampled */
	__u64 dropped;    /* records that found no room, and tasks that could not be followed */
	__u64 dropped_ns; /* the first such time since the reader set this to 0 */

	/* The programs' own. CPUs race for these, which can only let a little more through. */
	struct ration waits;
	struct ration wakes;
	struct ration execs;
	struct ration sleeps;
	struct ration reads;
	__u64 sampled_ns;

	/* From the reader. */
	__s32 guided[WIRE_GUIDES]; /* pids, with 0 for a free place */
	struct chain_guide guides[WIRE_GUIDES];
};

enum wire_type {
	WIRE_SAMPLE,
	WIRE_WAIT,
	WIRE_FORK, /* of a process; a thread's is not reported */
	WIRE_EXEC,
	WIRE_EXIT, /* where pid == tid, the whole process has ended or is no longer followed */
	WIRE_READ,
};

struct wire_process_totals {
	__u64 cpu_ns;
	__u64 minor_faults;
	__u64 major_faults;
	__u64 read_bytes;
	__u64 write_bytes;
};

struct wire_process {
	__u32 jobs[WIRE_JOBS_MAX]; /* ids, with 0 for a free place */
	struct wire_process_totals totals;
};

struct wire_header {
	__u64 time_ns;
	__u32 type;
	__s32 pid;
	__s32 tid;

	/* Totals at that time, since the thread and its process were first followed. */
	__u64 user_ns;
	__u64 system_ns;
	__u64 runqueue_ns;
	struct wire_process_totals process;
};

struct wire_sample {
	struct wire_header header;
	__u64 ip;
	__u64 registers[WIRE_REGISTERS];
	__u32 cpu_ns; /* since the thread's previous sample */
	__u16 stack_size;
	__u8 kernel : 1;
	__u8 has_registers : 1;
	__u8 is_32_bit : 1;
	__u8 off_rate : 1; /* its thread keeps being sampled at another period than the shared one
	                    */
	__u8 has_chain : 1;
	__u8 asleep : 1;
	__u8 copying : 1; /* in the kernel, at a repeated string instruction */
	__u8 copies[] __attribute__((aligned(8))); /* the chain, and then the stack */
};

struct wire_wait {
	struct wire_header header;
	__u64 blocked_ns;
	__u64 runqueue_ns;
	__u64 sp; /* of a main thread that slept */
};

struct wire_task {
	struct wire_header header;
	__s32 ppid;
	__s32 wait_status; /* negative while the process lives */
	bool oom_victim;
	bool by_other; /* thread than the main one, whose totals the header then has */
	char name[WIRE_NAME_SIZE];
};

struct wire_read {
	struct wire_header header;
	__u64 file;
	__u64 file_size;
	__u64 offset;
	__u64 bytes;
	__u64 earlier_bytes;
	__u32 path_size; /* 0 where it has none */
	char path[];     /* its names from the last to the first, each terminated */
};
