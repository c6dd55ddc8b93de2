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
#include "member.h"
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* Adding to the process's totals takes a lookup and a shared cache line, so not at every switch. */
#define SETTLE_AFTER_NS 1000000

#define SAMPLE_CPU_MAX_NS 4000000000

/* A period that is off by a third scores 2, and any other -1. One change of rate cannot get here.
 */
#define OFF_RATE_SCORE 8

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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
	for (int i = SLEEP_PLACES - 1; i > 0; i--)
		outlet.view->sleep_places[i] = outlet.view->sleep_places[i - 1];
	outlet.view->sleep_places[0] = thread->sleep_sp;
	return 0;
}

static bool is_new_place(const struct view *view, __u32 sp)
{
	const struct wire_shared *page = page_of(view->job);

	for (int i = 0; i < SLEEP_PLACES; i++)
		if (view->sleep_places[i] == sp)
			return false;
	return page && page->new_sleeps;
}

static void main_thread_sleeps(struct thread *thread, struct task_struct *task)
{
	bpf_probe_read_kernel(&thread->sleep_sp, sizeof(thread->sleep_sp),
	                      &((const struct pt_regs *)bpf_task_pt_regs(task))->rsp);
	for (__u64 place = 0; place < WIRE_JOBS_MAX; place++) {
		struct view *view = &thread->views[place];

		if (view->job && ++view->sleeps > SLEEP_SAMPLE_AFTER &&
		    (thread->since_ns - view->seen_ns > SLEEP_SAMPLE_INTERVAL_NS ||
		     is_new_place(view, thread->sleep_sp)))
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
	thread->sleep_sp = 0;
	thread->woken_ns = preempted || task->__state == TASK_RUNNING ? thread->since_ns : 0;
	if (thread->run_ns - thread->settled_ns >= SETTLE_AFTER_NS)
		thread_settle(thread, task);
	if (thread->woken_ns == 0 && thread->tid == thread->pid &&
	    !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		main_thread_sleeps(thread, task);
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
	wait->sp = thread->sleep_sp;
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
	record->by_other = thread->stands_in;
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

	thread->stands_in = thread->tid != pid;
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
