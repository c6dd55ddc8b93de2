/* SPDX-License-Identifier: MIT */
#pragma once

/* The threads that belong to a job, their totals, and the way from each to its jobs' rings. */

#include "kernel.h"
#include "ration.h"
#include "wire.h"
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PAGE_SIZE 4096
#define SHARE_ONE 1024

/* Of all jobs together. An unused place takes 16 bytes. */
#define JOBS_MAX 4096
#define PROCESSES_MAX 131072

/* As the ring fills: wake the reader, give up stacks, and keep the rest for births and ends. */
#define FILL_WAKE (WIRE_RING_SIZE / 8)
#define FILL_STACKS (WIRE_RING_SIZE / 4 * 3)
#define FILL_SAMPLES (WIRE_RING_SIZE / 16 * 15)
#define WAKE_INTERVAL_NS 5000000

/* The inode of the pid namespace whose ids user space speaks, or 0 for the initial one. */
const volatile __u32 pid_namespace;

/* What the kernel counts for a task. */
struct counts {
	__u64 user_ns; /* these two move a whole tick at a time */
	__u64 system_ns;
	__u64 minor_faults;
	__u64 major_faults;
	__u64 read_bytes;
	__u64 write_bytes;
};

/* What one job has been told of a thread. */
#define SLEEP_PLACES 4

struct view {
	__u32 job;
	__u32 off_rate_score;
	__u64 sampled_ns; /* run_ns at the latest sample */
	__u64 seen_ns;    /* when that was, or that of a sleep */
	__u32 sleeps;
	__u32 sleep_places[SLEEP_PLACES]; /* the stack pointers of the latest that were sampled */
	struct ration waits;
	struct run {
		__u64 file;
		__u64 start; /* of the latest read that it was told of */
		__u64 told_end;
		__u64 end; /* with those that have gone on from it */
		__u64 told_ns;
		__u32 reads; /* of that file */
	} run;
	bool reported;
};

struct thread {
	__s32 pid; /* 0 while it belongs to no job */
	__s32 tid;
	__u64 since_ns; /* its time is accounted for up to here */
	__u64 woken_ns; /* off a core: since when it could run, or 0 */
	__u64 sleep_sp;
	__u64 run_ns;
	__u64 runqueue_ns;

	__u64 settled_ns; /* of run_ns: what has been split, and added to the process */
	__u64 system_ns;
	__u64 system_share;
	struct counts counts; /* as they stood then */

	bool off_core;
	bool ended;
	bool stands_in;                   /* for the main thread, as the last one of its process */
	struct view views[WIRE_JOBS_MAX]; /* in the places of the process's jobs */
};

/* Where a thread's records for one job go. */
struct outlet {
	void *ring;
	struct wire_shared *page;
	struct view *view;
	const struct wire_process *process;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PROCESSES_MAX);
	__type(key, __s32);
	__type(value, struct wire_process);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

/* These two go by a job's id. Its reader may write to its page. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, JOBS_MAX);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_RINGBUF);
			__uint(max_entries, PAGE_SIZE); /* a job's may have any size */
		});
} rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, JOBS_MAX);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(map_flags, BPF_F_MMAPABLE);
			__uint(max_entries, 1);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(struct wire_shared));
		});
} pages SEC(".maps");

/* NULL for a job that has ended. */
static struct wire_shared *page_of(__u32 job)
{
	void *array = job ? bpf_map_lookup_elem(&pages, &job) : NULL;
	__u32 zero = 0;

	return array ? bpf_map_lookup_elem(array, &zero) : NULL;
}

static void count_drop(struct wire_shared *page)
{
	if (!page)
		return;
	if (page->dropped_ns == 0)
		page->dropped_ns = bpf_ktime_get_ns();
	__sync_fetch_and_add(&page->dropped, 1);
}

static void count_drop_for_all(const struct wire_process *process)
{
	for (int place = 0; place < WIRE_JOBS_MAX; place++)
		count_drop(page_of(process->jobs[place]));
}

/* A task's id in our namespace, or 0 where it has none. Global, so that it is verified once. */
__noinline __s32 id_in_namespace(__u64 pid_address)
{
	const struct pid *pid = (const struct pid *)pid_address;
	__u64 number = pid_address + bpf_core_field_offset(struct pid, numbers);
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level < PID_NAMESPACE_LEVELS && level <= deepest; level++) {
		const struct upid *upid = (const struct upid *)number;

		if (BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(upid, nr);
		number += bpf_core_type_size(struct upid);
	}
	return 0;
}

static __s32 tid_of(const struct task_struct *task)
{
	return pid_namespace ? id_in_namespace((__u64)BPF_CORE_READ(task, thread_pid)) : task->pid;
}

static __s32 pid_of(const struct task_struct *task)
{
	return pid_namespace ? id_in_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid))
	                     : task->tgid;
}

static void read_counts(const struct task_struct *task, struct counts *counts)
{
	counts->user_ns = task->utime;
	counts->system_ns = task->stime;
	counts->minor_faults = task->min_flt;
	counts->major_faults = task->maj_flt;
	if (bpf_core_field_exists(task->ioac.rchar)) {
		counts->read_bytes = task->ioac.rchar;
		counts->write_bytes = task->ioac.wchar;
	}
}

static struct thread *thread_find(struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	return thread && thread->pid ? thread : NULL;
}

/* A member thread's state, which is made when it is first seen. NULL for any other task. */
static struct thread *thread_ensure(struct task_struct *task)
{
	struct thread *thread = thread_find(task);
	const struct wire_process *process;
	__s32 pid;

	if (thread)
		return thread->ended ? NULL : thread;
	pid = pid_of(task);
	process = bpf_map_lookup_elem(&processes, &pid);
	if (!process)
		return NULL;
	thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_drop_for_all(process);
		return NULL;
	}
	__builtin_memset(thread, 0, sizeof(*thread));
	thread->pid = pid;
	thread->tid = tid_of(task);
	thread->since_ns = bpf_ktime_get_ns();
	read_counts(task, &thread->counts);
	return thread;
}

/* For a thread that is on a core. */
static void thread_run_until(struct thread *thread, __u64 now_ns)
{
	if (now_ns > thread->since_ns && !thread->off_core)
		thread->run_ns += now_ns - thread->since_ns;
	thread->since_ns = now_ns;
	thread->off_core = false;
}

static void add_growth(__u64 *total, __u64 before, __u64 after)
{
	if (after > before)
		__sync_fetch_and_add(total, after - before);
}

/*
 * Splits the time run since the last call by where the latest ticks fell, and adds the thread's
 * counts to its process's. Returns that, or NULL if it is no longer a member.
 */
static const struct wire_process *thread_settle(struct thread *thread, struct task_struct *task)
{
	__s32 pid = thread->pid;
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);
	struct counts *before = &thread->counts, now = { 0 };
	__u64 system_ns, ticks_ns;

	if (!process) {
		thread->pid = 0;
		return NULL;
	}
	read_counts(task, &now);
	system_ns = now.system_ns - before->system_ns;
	ticks_ns = now.user_ns - before->user_ns + system_ns;
	if (ticks_ns > 0)
		thread->system_share = SHARE_ONE * system_ns / ticks_ns;
	thread->system_ns +=
		(thread->run_ns - thread->settled_ns) * thread->system_share / SHARE_ONE;

	add_growth(&process->totals.cpu_ns, thread->settled_ns, thread->run_ns);
	add_growth(&process->totals.minor_faults, before->minor_faults, now.minor_faults);
	add_growth(&process->totals.major_faults, before->major_faults, now.major_faults);
	add_growth(&process->totals.read_bytes, before->read_bytes, now.read_bytes);
	add_growth(&process->totals.write_bytes, before->write_bytes, now.write_bytes);
	thread->settled_ns = thread->run_ns;
	*before = now;
	return process;
}

/* False if no job is in that place. */
static __always_inline bool outlet_find(struct thread *thread, const struct wire_process *process,
                                        __u64 place, struct outlet *ret)
{
	__u32 job = process->jobs[place];

	ret->page = page_of(job);
	if (!ret->page)
		return false;
	ret->ring = bpf_map_lookup_elem(&rings, &job);
	ret->process = process;
	ret->view = &thread->views[place];
	if (ret->view->job != job)
		*ret->view = (struct view){ .job = job };
	return ret->ring;
}

static __always_inline __u64 outlet_fill(const struct outlet *outlet)
{
	return bpf_ringbuf_query(outlet->ring, BPF_RB_AVAIL_DATA);
}

/* Fills in the header of a new record, which is dated to the thread's latest accounting. */
static __always_inline void *record_begin(const struct outlet *outlet, enum wire_type type,
                                          __u64 size, __u64 fill_max, const struct thread *thread)
{
	struct wire_header *header =
		outlet_fill(outlet) < fill_max ? bpf_ringbuf_reserve(outlet->ring, size, 0) : NULL;

	if (!header) {
		count_drop(outlet->page);
		return NULL;
	}
	header->time_ns = thread->since_ns;
	header->type = type;
	header->pid = thread->pid;
	header->tid = thread->tid;
	header->user_ns = thread->run_ns - thread->system_ns;
	header->system_ns = thread->system_ns;
	header->runqueue_ns = thread->runqueue_ns;
	header->process = outlet->process->totals;
	outlet->view->reported = true;
	return header;
}

static __always_inline void record_submit(const struct outlet *outlet, void *record, __u64 now_ns,
                                          bool urgent)
{
	bool wake = (urgent || outlet_fill(outlet) > FILL_WAKE) &&
	            ration_take(&outlet->page->wakes, now_ns, WAKE_INTERVAL_NS, 4);

	bpf_ringbuf_submit(record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
