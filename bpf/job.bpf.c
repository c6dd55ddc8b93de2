/* SPDX-License-Identifier: MIT */
/*
 * Samples and accounts for all the jobs of one watcher, so that the machine's context switches pay
 * for one program however many jobs there are.
 *
 * `processes` says which jobs a process belongs to: mostly one, but a job may be started on a part
 * of another. The broker adds what it has authorised, a fork adds a member's child, and an exit or
 * an exec that gains privileges removes a process. No record is written to a job's ring without
 * finding the job there at that moment.
 *
 * Each member thread has a `struct thread`, whose clocks the scheduler's tracepoints keep. Totals
 * ride on every record, so a record that is rationed or dropped costs detail and never a sum.
 *
 * Only a thread's own CPU writes its state, but for `woken_ns`, which is set while it sleeps.
 */

#include "files.h"
#include "interpreter.h"
#include "kernel.h"
#include "path.h"
#include "ration.h"
#include "wire.h"
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define SHARE_ONE 1024

/* The kernel maps so many pages around one that is faulted in, by default. */
#define FAULT_AROUND_PAGES 16

/* Of all jobs together. An unused place takes 16 bytes. */
#define JOBS_MAX 4096
#define PROCESSES_MAX 131072

/* As the ring fills: wake the reader, give up stacks, and keep the rest for births and ends. */
#define FILL_WAKE (WIRE_RING_SIZE / 8)
#define FILL_STACKS (WIRE_RING_SIZE / 4 * 3)
#define FILL_SAMPLES (WIRE_RING_SIZE / 16 * 15)
#define WAKE_INTERVAL_NS 5000000

/* Adding to the process's totals takes a lookup and a shared cache line, so not at every switch. */
#define SETTLE_AFTER_NS 1000000

#define SAMPLE_CPU_MAX_NS 4000000000

/* A period that is off by a third scores 2, and any other -1. One change of rate cannot get here.
 */
#define OFF_RATE_SCORE 8

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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
struct view {
	__u32 job;
	__u32 off_rate_score;
	__u64 sampled_ns; /* run_ns at the latest sample */
	__u64 seen_ns;    /* when that was, or that of a sleep */
	__u32 sleeps;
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
	__u64 run_ns;
	__u64 runqueue_ns;

	__u64 settled_ns; /* of run_ns: what has been split, and added to the process */
	__u64 system_ns;
	__u64 system_share;
	struct counts counts; /* as they stood then */

	bool off_core;
	bool ended;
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

/* Page by page, since a read fails as a whole where it runs off the stack. Returns the size. */
static __always_inline __u32 copy_stack(__u8 *copy, __u64 pointer)
{
	__u64 size = PAGE_SIZE - (pointer & (PAGE_SIZE - 1));

	if (bpf_probe_read_user(copy, size, (const void *)pointer) < 0)
		return 0;
	for (int page = 1; page < WIRE_STACK_SIZE / PAGE_SIZE; page++) {
		if (bpf_probe_read_user(copy + size, PAGE_SIZE, (const void *)(pointer + size)) < 0)
			break;
		size += PAGE_SIZE;
	}
	return size;
}

static void read_registers(struct wire_sample *sample, struct task_struct *task)
{
	struct pt_regs user;

	bpf_probe_read_kernel(&user, sizeof(user), (const void *)bpf_task_pt_regs(task));

	/* A kernel worker among the process's threads has no user state. */
	sample->ip = (__s64)user.rip > 0 ? user.rip : 0;
	sample->has_registers = sample->ip && (__u16)user.cs == USER64_CODE_SEGMENT;
	sample->is_32_bit = sample->ip && (__u16)user.cs == USER32_CODE_SEGMENT;

	const __u64 ordered[WIRE_REGISTERS] = {
		user.rax, user.rcx, user.rdx, user.rbx, user.rsp, user.rbp, user.rsi, user.rdi,
		user.r8,  user.r9,  user.r10, user.r11, user.r12, user.r13, user.r14, user.r15,
	};

	__builtin_memcpy(sample->registers, ordered, sizeof(ordered));
}

/* The size of a record must be a constant, and so must the last two arguments. */
static __always_inline struct wire_sample *
sample_begin(const struct outlet *outlet, const struct thread *thread, struct task_struct *task,
             const struct chain_guide *guide, __u32 links, bool stack)
{
	__u64 chain_size = links ? WIRE_CHAIN_SIZE(links) : 0;
	__u64 size = sizeof(struct wire_sample) + chain_size + (stack ? WIRE_STACK_SIZE : 0);
	struct wire_sample *sample = record_begin(outlet, WIRE_SAMPLE, size, FILL_SAMPLES, thread);

	if (!sample)
		return NULL;

	read_registers(sample, task);
	sample->has_chain = links > 0;
	if (links > 0)
		chain_copy((struct chain *)sample->copies, links, guide, task);
	sample->stack_size = 0;
	if (stack && sample->has_registers)
		sample->stack_size = copy_stack(sample->copies + chain_size,
		                                sample->registers[WIRE_REGISTER_SP]);
	return sample;
}

static bool is_off_rate(struct view *view, __u64 cpu_ns, __u64 period_ns)
{
	if (3 * cpu_ns < 2 * period_ns || 3 * cpu_ns > 4 * period_ns)
		view->off_rate_score += 2;
	else if (view->off_rate_score > 0)
		view->off_rate_score--;
	if (view->off_rate_score < OFF_RATE_SCORE)
		return false;
	view->off_rate_score = 0;
	return true;
}

/* A timer's attributes name its job: unlike a BPF cookie, they pass to its inherited copies. */
static __always_inline bool outlet_of_timer(const void *context, struct thread *thread,
                                            const struct wire_process *process, struct outlet *ret)
{
	const struct bpf_perf_event_data_kern *timer = context;
	__u32 job = BPF_CORE_READ(timer, event, attr.config1);

	for (__u64 place = 0; place < WIRE_JOBS_MAX; place++)
		if (process->jobs[place] == job)
			return outlet_find(thread, process, place, ret);
	return false;
}

/* REP, perhaps REX, and MOVS or STOS. Only that much of the kernel's code is told. */
static bool kernel_copies(__u64 ip)
{
	__u8 bytes[3], code;

	bpf_probe_read_kernel(bytes, sizeof(bytes), (const void *)ip);
	code = ((bytes[1] & 0xf0) == 0x40 ? bytes[2] : bytes[1]) & ~1;
	return bytes[0] == 0xf3 && (code == 0xa4 || code == 0xaa);
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_ensure(task);
	const struct wire_process *process;
	const struct chain_guide *guide;
	struct wire_sample *sample;
	struct outlet outlet;
	__u64 cpu_ns;
	bool stack;

	/* Late in an exec the registers are those of a program that may not be ours to see. */
	if (!thread || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;
	thread_run_until(thread, bpf_ktime_get_ns());
	process = thread_settle(thread, task);
	if (!process || !outlet_of_timer(context, thread, process, &outlet))
		return 0;
	cpu_ns = outlet.view->sampled_ns ? thread->run_ns - outlet.view->sampled_ns
	                                 : context->sample_period;
	outlet.view->sampled_ns = thread->run_ns | 1;
	outlet.view->seen_ns = thread->since_ns;
	outlet.page->sampled_ns += cpu_ns;

	stack = outlet.page->stacks && outlet_fill(&outlet) < FILL_STACKS;
	guide = guide_find(outlet.page, thread->pid);
	if (stack && guide)
		sample = sample_begin(&outlet, thread, task, guide, CHAIN_LINKS_MAX, true);
	else if (guide)
		sample = sample_begin(&outlet, thread, task, guide, WIRE_LINKS_FEW, false);
	else if (stack)
		sample = sample_begin(&outlet, thread, task, NULL, 0, true);
	else
		sample = sample_begin(&outlet, thread, task, NULL, 0, false);
	if (!sample)
		return 0;

	sample->kernel = (context->regs.cs & 3) == 0;
	sample->cpu_ns = cpu_ns < SAMPLE_CPU_MAX_NS ? cpu_ns : SAMPLE_CPU_MAX_NS;
	sample->asleep = false;
	sample->copying = sample->kernel && kernel_copies(context->regs.rip);
	sample->off_rate = is_off_rate(outlet.view, cpu_ns, outlet.page->period_ns);
	record_submit(&outlet, sample, thread->since_ns, false);
	return 0;
}

/* For the task that is still the current one. Global, so that it is verified once. */
__noinline int sample_sleep(__u64 place)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);
	__s32 pid = thread ? thread->pid : 0;
	const struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);
	const struct chain_guide *guide;
	struct wire_sample *sample;
	struct outlet outlet;

	if (!thread || !process || place >= WIRE_JOBS_MAX ||
	    !outlet_find(thread, process, place, &outlet) || !outlet.page->stacks ||
	    outlet_fill(&outlet) >= FILL_STACKS)
		return 0;

	outlet.view->seen_ns = thread->since_ns;
	if (!ration_take(&outlet.page->sleeps,
	                 outlet.page->sampled_ns + thread->since_ns / SLEEP_SAMPLE_BURST,
	                 SLEEP_SAMPLE_INTERVAL_NS, SLEEP_SAMPLE_BURST))
		return 0;

	guide = guide_find(outlet.page, pid);
	sample = guide ? sample_begin(&outlet, thread, task, guide, CHAIN_LINKS_MAX, true)
	               : sample_begin(&outlet, thread, task, NULL, 0, true);
	if (!sample)
		return 0;

	sample->kernel = sample->asleep = true;
	sample->off_rate = sample->copying = false;
	sample->cpu_ns = 0;
	record_submit(&outlet, sample, thread->since_ns, false);
	return 0;
}

static void main_thread_sleeps(struct thread *thread)
{
	for (__u64 place = 0; place < WIRE_JOBS_MAX; place++) {
		struct view *view = &thread->views[place];

		if (view->job && ++view->sleeps > SLEEP_SAMPLE_AFTER &&
		    thread->since_ns - view->seen_ns > SLEEP_SAMPLE_INTERVAL_NS)
			sample_sleep(place);
	}
}

static void switch_out(struct task_struct *task, bool preempted)
{
	struct thread *thread = thread_ensure(task);

	if (!thread)
		return;
	thread_run_until(thread, bpf_ktime_get_ns());
	thread->off_core = true;
	thread->woken_ns = preempted || task->__state == TASK_RUNNING ? thread->since_ns : 0;
	if (thread->run_ns - thread->settled_ns >= SETTLE_AFTER_NS)
		thread_settle(thread, task);
	if (thread->woken_ns == 0 && thread->tid == thread->pid &&
	    !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		main_thread_sleeps(thread);
}

static void report_wait(struct thread *thread, const struct wire_process *process, __u64 place,
                        __u64 off_ns, __u64 runqueue_ns)
{
	struct wire_wait *wait;
	struct outlet outlet;

	if (!outlet_find(thread, process, place, &outlet) ||
	    !wait_is_reported(off_ns, &outlet.view->waits, thread->run_ns, &outlet.page->waits,
	                      thread->since_ns))
		return;
	wait = record_begin(&outlet, WIRE_WAIT, sizeof(*wait), FILL_SAMPLES, thread);
	if (!wait)
		return;
	wait->blocked_ns = off_ns - runqueue_ns;
	wait->runqueue_ns = runqueue_ns;
	record_submit(&outlet, wait, thread->since_ns, false);
}

static void switch_in(struct task_struct *task)
{
	struct thread *thread = thread_find(task);
	const struct wire_process *process;
	__u64 now_ns, off_ns, runqueue_ns;

	if (!thread || thread->ended || !thread->off_core)
		return;
	now_ns = bpf_ktime_get_ns();
	off_ns = now_ns > thread->since_ns ? now_ns - thread->since_ns : 0;
	runqueue_ns = thread->woken_ns && now_ns > thread->woken_ns ? now_ns - thread->woken_ns : 0;
	runqueue_ns = runqueue_ns < off_ns ? runqueue_ns : off_ns;
	thread->runqueue_ns += runqueue_ns;
	thread_run_until(thread, now_ns);

	/* A thread's first wait is no part of any iteration. */
	if (thread->run_ns == 0 || off_ns < WAIT_MIN_NS)
		return;
	process = thread_settle(thread, task);
	for (__u64 place = 0; process && place < WIRE_JOBS_MAX; place++)
		report_wait(thread, process, place, off_ns, runqueue_ns);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	if (previous->pid != 0)
		switch_out(previous, preempted);
	if (next->pid != 0)
		switch_in(next);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct thread *thread = thread_find(task);

	if (thread && thread->woken_ns == 0)
		thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}

struct extent {
	__u64 address; /* of the struct file */
	__u64 file;
	__u64 file_size;
	__u64 start;
	__u64 end;
};

/* Global, so that it is verified once. */
__noinline int report_read(const struct extent *extent, __u64 place)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);
	__s32 pid = thread ? thread->pid : 0;
	const struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);
	__u64 now_ns = bpf_ktime_get_ns();
	struct wire_read *read;
	struct outlet outlet;
	struct run *run;
	__u32 reads;

	if (!extent || !thread || !process || place >= WIRE_JOBS_MAX ||
	    !outlet_find(thread, process, place, &outlet))
		return 0;

	run = &outlet.view->run;
	reads = run->file == extent->file ? run->reads : 0;
	if (reads > 0 && extent->start >= run->start && extent->start <= run->end &&
	    now_ns - run->told_ns < READ_JOINED_NS) {
		run->end = extent->end > run->end ? extent->end : run->end;
		return 0;
	}
	if (outlet_fill(&outlet) >= FILL_STACKS ||
	    !ration_take(&outlet.page->reads, now_ns, READ_INTERVAL_NS, READ_BURST))
		return 0;

	if (reads % READ_PATH_EVERY == 0) {
		read = record_begin(&outlet, WIRE_READ, sizeof(*read) + sizeof(struct path_names),
		                    FILL_SAMPLES, thread);
		if (!read)
			return 0;
		read->path_size = path_copy((const struct file *)extent->address, task,
		                            (struct path_names *)read->path);
	} else {
		read = record_begin(&outlet, WIRE_READ, sizeof(*read), FILL_SAMPLES, thread);
		if (!read)
			return 0;
		read->path_size = 0;
	}
	read->header.time_ns = now_ns;
	read->file = extent->file;
	read->file_size = extent->file_size;
	read->offset = extent->start;
	read->bytes = extent->end - extent->start;
	read->earlier_bytes = run->end - run->told_end;
	*run = (struct run){ extent->file, extent->start, extent->end,
		             extent->end,  now_ns,        reads + 1 };
	record_submit(&outlet, read, now_ns, false);
	return 0;
}

/* The scheduler's programs may interrupt this, so it leaves the thread's clocks alone. */
static __always_inline void note_read(const struct file *file, const struct address_space *cache,
                                      __u64 start, __u64 end)
{
	const struct inode *inode = BPF_CORE_READ(cache, host);
	struct extent extent = { (__u64)file, .file_size = BPF_CORE_READ(inode, i_size),
		                 .start = start };

	extent.end = end < extent.file_size ? end : extent.file_size;
	if (!file || extent.file_size < READ_FILE_SIZE_MIN || start >= extent.end)
		return;

	extent.file = BPF_CORE_READ(inode, i_ino) * 0x9e3779b97f4a7c15 +
	              ((__u64)BPF_CORE_READ(inode, i_sb, s_dev) << 32 |
	               BPF_CORE_READ(inode, i_generation));
#pragma clang loop unroll(disable)
	for (__u64 place = 0; place < WIRE_JOBS_MAX; place++)
		report_read(&extent, place);
}

/* Global, so that it is verified once. */
__noinline int note_fault(__u64 cache_address, __u64 first, __u64 last)
{
	const struct address_space *cache = (const void *)cache_address;
	struct task_struct *task = bpf_get_current_task_btf();

	if (thread_find(task))
		note_read(file_mapped_at(task, cache, first), cache, first * PAGE_SIZE,
		          (last + 1) * PAGE_SIZE);
	return 0;
}

/* Reads are seen through these three from Linux 6.12, and before that through the last two. */
SEC("tp_btf/mm_filemap_get_pages")
int BPF_PROG(on_get_pages, struct address_space *cache, unsigned long first, unsigned long last)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (thread_find(task))
		note_read(file_being_read(task), cache, first * PAGE_SIZE, (last + 1) * PAGE_SIZE);
	return 0;
}

/* An address can be passed on as a number only by way of memory. */
static __always_inline __u64 number_of(const void *pointer)
{
	__u64 number;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

SEC("tp_btf/mm_filemap_map_pages")
int BPF_PROG(on_map_pages, struct address_space *cache, unsigned long first, unsigned long last)
{
	return note_fault(number_of(cache), first, last);
}

SEC("tp_btf/mm_filemap_fault")
int BPF_PROG(on_fault, struct address_space *cache, unsigned long page)
{
	return note_fault(number_of(cache), page & -FAULT_AROUND_PAGES,
	                  page | (FAULT_AROUND_PAGES - 1));
}

SEC("fentry/filemap_read")
int BPF_PROG(in_read, struct kiocb *request, struct iov_iter *destination)
{
	if (thread_find(bpf_get_current_task_btf()))
		note_read((void *)number_of(request->ki_filp), request->ki_filp->f_mapping,
		          request->ki_pos, request->ki_pos + destination->count);
	return 0;
}

SEC("fentry/filemap_map_pages")
int BPF_PROG(in_map_pages, struct vm_fault *fault, unsigned long first, unsigned long last)
{
	return note_fault(number_of(fault->vma->vm_file->f_mapping), first, last);
}

/* What wait() will say of a process whose last thread exits. */
static int wait_status(const struct task_struct *task)
{
	return task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code
	                                               : task->group_leader->exit_code;
}

static void report_task_to(const struct outlet *outlet, enum wire_type type,
                           const struct thread *thread, const struct task_struct *task)
{
	struct wire_task *record =
		record_begin(outlet, type, sizeof(*record), WIRE_RING_SIZE, thread);

	if (!record)
		return;
	record->ppid = pid_of(task->real_parent);
	record->wait_status = task->signal->live.counter == 0 ? wait_status(task) : -1;
	record->oom_victim = BPF_CORE_READ(task, signal, oom_mm) != NULL;
	bpf_core_read_str(record->name, sizeof(record->name), &task->comm);

	/* A command line can be read only while its process lives. */
	record_submit(outlet, record, thread->since_ns,
	              type == WIRE_EXEC && ration_take(&outlet->page->execs, thread->since_ns,
	                                               PROMPT_INTERVAL_NS, PROMPT_BURST));
}

/* A job hears of a thread's end only if it has heard of the thread. */
static void report_task(enum wire_type type, struct thread *thread, struct task_struct *task)
{
	const struct wire_process *process = thread_settle(thread, task);
	struct outlet outlet;

	for (__u64 place = 0; process && place < WIRE_JOBS_MAX; place++)
		if (outlet_find(thread, process, place, &outlet) &&
		    (thread->tid == thread->pid || outlet.view->reported))
			report_task_to(&outlet, type, thread, task);
}

/* The broker is taking an ended job out of every process, so it must not pass to a new one. */
static bool inherit_jobs(const struct wire_process *parent, __s32 pid)
{
	struct wire_process child = { 0 };
	bool any = false;

	for (int place = 0; place < WIRE_JOBS_MAX; place++) {
		__u32 job = parent->jobs[place];

		if (page_of(job)) {
			child.jobs[place] = job;
			any = true;
		}
	}
	if (any && bpf_map_update_elem(&processes, &pid, &child, BPF_ANY) == 0)
		return true;
	count_drop_for_all(&child);
	return false;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	__s32 parent_pid = pid_of(parent), pid = pid_of(child);
	const struct wire_process *process = bpf_map_lookup_elem(&processes, &parent_pid);
	struct thread *thread;

	if (pid != parent_pid && !(process && inherit_jobs(process, pid))) {
		/* The broker may have added this pid just after its last holder ended. */
		bpf_map_delete_elem(&processes, &pid);
		return 0;
	}
	thread = thread_ensure(child);
	if (!thread)
		return 0;
	thread->off_core = true;
	thread->woken_ns = thread->since_ns;
	if (pid != parent_pid)
		report_task(WIRE_FORK, thread, child);
	return 0;
}

static void end_process(struct thread *thread, struct task_struct *task)
{
	__s32 pid = thread->pid;

	thread->tid = pid;
	report_task(WIRE_EXIT, thread, task);
	bpf_map_delete_elem(&processes, &pid);
	thread->pid = 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_tid, struct linux_binprm *program)
{
	struct thread *thread = thread_ensure(task);

	if (!thread)
		return 0;
	thread_run_until(thread, bpf_ktime_get_ns());
	thread->tid = thread->pid; /* whichever thread execs becomes the first */

	/* It has gained ids or capabilities, or runs a file that its user may not read. */
	if (BPF_CORE_READ_BITFIELD_PROBED(program, secureexec) ||
	    program->interp_flags & BINPRM_FLAGS_ENFORCE_NONDUMP)
		end_process(thread, task);
	else
		report_task(WIRE_EXEC, thread, task);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct thread *thread = thread_ensure(task);

	if (!thread)
		return 0;
	thread_run_until(thread, bpf_ktime_get_ns());
	if (task->signal->live.counter == 0)
		end_process(thread, task);
	else if (thread->tid != thread->pid)
		report_task(WIRE_EXIT, thread, task);
	else
		thread_settle(thread, task);
	thread->ended = true;
	return 0;
}
