/* SPDX-License-Identifier: MIT */
/*
 * Every event that feeds a perf ring ends with its thread's exec. A marker would fire in the new
 * image, and a sampler would go on reading a program that nobody has authorised.
 *
 * Before Linux 5.13 the kernel ends an event only at an exec that gains privilege. At any other it
 * writes a record, and whoever reads the ring takes that for the ring's end.
 */

#include "kernel/attr.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#define BREAKPOINT_LENGTH HW_BREAKPOINT_LEN_4
#else
#define BREAKPOINT_LENGTH sizeof(long)
#endif

static void add_mappings(struct perf_event_attr *attr)
{
	attr->mmap = 1;
	attr->mmap2 = 1;
	attr->mmap_data = 1;
}

struct perf_event_attr attr_sampler(const struct handle_sources *sources, size_t group,
                                    size_t index, uint64_t period_ns, uint32_t wants)
{
	const struct pmu_group *planned = &sources->plan.groups[group];
	struct perf_event_attr attr = planned->events[index];

	attr.disabled = index == 0;
	if (index != planned->sampler)
		return attr;

	attr.sample_period = pmu_group_period(planned, (double)NS_PER_S / (double)period_ns);
	if (wants & SAMPLER_STACKS && !planned->meaning.memory_only) {
		attr.sample_type |= PERF_SAMPLE_STACK_USER;
		attr.sample_stack_user = STACK_COPY_SIZE;
	}

	/* Up to Linux 6.1, an event hears nothing while its thread is on the other kind of core. */
	if (group == 0 || (planned->meaning.some_cpus && !planned->meaning.memory_only)) {
		add_mappings(&attr);
		attr.task = !sources->bpf;
		attr.context_switch = (wants & SAMPLER_SWITCHES) != 0;
	}
	return attr;
}

struct perf_event_attr attr_clock(uint64_t period_ns, uint32_t job)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.config1 = job, /* for the BPF program: the kernel ignores it */
		.sample_period = period_ns,
		.disabled = 1,
		.inherit = 1,
	};
}

static struct perf_event_attr user_event(uint32_t type)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

struct perf_event_attr attr_mappings(void)
{
	struct perf_event_attr attr = user_event(PERF_TYPE_SOFTWARE);

	attr.config = PERF_COUNT_SW_DUMMY;
	add_mappings(&attr);
	return attr;
}

struct perf_event_attr attr_marker(uint64_t address)
{
	struct perf_event_attr attr = user_event(PERF_TYPE_BREAKPOINT);

	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = address;
	attr.bp_len = BREAKPOINT_LENGTH;
	attr.sample_period = 1;
	attr.wakeup_events = 1;
	attr.sample_type |= PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = PERF_USER_REGISTERS;
	return attr;
}

struct perf_event_attr attr_gauge(uint64_t address, uint32_t stack_bytes)
{
	struct perf_event_attr attr = attr_marker(address);

	attr.sample_type |= PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = roundup(MIN(stack_bytes, GAUGE_STACK_MAX), sizeof(uint64_t));
	return attr;
}

/* x86 cannot watch for reads alone. */
struct perf_event_attr attr_watchpoint(uint64_t address)
{
	struct perf_event_attr attr = attr_marker(address);

	attr.bp_type = HW_BREAKPOINT_RW;
	attr.bp_len = HW_BREAKPOINT_LEN_1;
	return attr;
}

/* What the kernel goes by is that the new image may not be dumped by its user. */
bool attr_ends_at_privilege(void)
{
	return compat_removes_on_exec() ||
	       file_read_number(AT_FDCWD, "/proc/sys/fs/suid_dumpable", 1) != 1;
}

/* The kernel lowers its limit by itself when samples take long, and refuses what is above it. */
void attr_limit_rate(struct perf_event_attr *attr)
{
	if (attr->freq)
		attr->sample_freq =
			MIN(attr->sample_freq,
		            (uint64_t)file_read_number(
				    AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate",
				    INT64_MAX));
}

int attr_open(const struct perf_event_attr *attr, pid_t tid, int leader_fd)
{
	struct perf_event_attr copy = *attr;
	long fd;

	attr_limit_rate(&copy);
	if (!copy.inherit && compat_removes_on_exec())
		compat_set_remove_on_exec(&copy);
	else if (copy.mmap || copy.type == PERF_TYPE_BREAKPOINT)
		copy.comm = copy.comm_exec = 1;
	fd = syscall(SYS_perf_event_open, &copy, tid, -1, leader_fd, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}
