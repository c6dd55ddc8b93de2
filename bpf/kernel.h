/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The few members of the kernel's types that the programs read. libbpf finds each by name in the
 * running kernel's BTF, so their order here means nothing, and building needs no kernel headers
 * beyond the user-space ones.
 */

#include <linux/types.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define TASK_RUNNING 0
#define BINPRM_FLAGS_ENFORCE_NONDUMP 1
#define PID_NAMESPACE_LEVELS 33
#define SIGNAL_GROUP_EXIT 4
#define USER32_CODE_SEGMENT 0x23
#define USER64_CODE_SEGMENT 0x33

typedef struct {
	int counter;
} KERNEL_TYPE atomic_t;

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[];
} KERNEL_TYPE;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
	struct mm_struct *oom_mm;
} KERNEL_TYPE;

struct task_io_accounting {
	__u64 rchar;
	__u64 wchar;
} KERNEL_TYPE;

struct thread_struct {
	unsigned long fsbase;
} KERNEL_TYPE;

struct task_struct {
	unsigned int __state;
	unsigned int in_execve : 1;
	int exit_code;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	__u64 utime;
	__u64 stime;
	unsigned long min_flt;
	unsigned long maj_flt;
	struct task_io_accounting ioac;
	char comm[16];
	struct thread_struct thread;
} KERNEL_TYPE;

/* The suffix keeps it apart from the user-space type. libbpf ignores it. */
struct perf_event_attr___kernel {
	__u64 config1;
} KERNEL_TYPE;

struct perf_event {
	struct perf_event_attr___kernel attr;
} KERNEL_TYPE;

struct bpf_perf_event_data_kern {
	struct perf_event *event;
} KERNEL_TYPE;

struct linux_binprm {
	unsigned int secureexec : 1;
	unsigned int interp_flags;
} KERNEL_TYPE;
