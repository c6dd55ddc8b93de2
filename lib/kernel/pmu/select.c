/* SPDX-License-Identifier: MIT */
#include "kernel/attr.h"
#include "kernel/pmu/choose.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Several turns of the kernel's multiplexing, which rotates at most every 10 ms. */
#define PATIENCE_NS (40 * NS_PER_MS)

struct open_group {
	int fds[PMU_GROUP_EVENTS_MAX];
	size_t count;
};

static void open_group_done(struct open_group *group)
{
	while (group->count > 0)
		closep(&group->fds[--group->count]);
}

/*
 * The kernel accepts a group that would fit an empty PMU, though the NMI watchdog may hold a
 * counter for good. And some hypervisors show a PMU that counts nothing.
 */
static int check_counting(int leader_fd)
{
	uint64_t deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + PATIENCE_NS;
	struct {
		uint64_t count, enabled_ns, running_ns, values[PMU_GROUP_EVENTS_MAX];
	} totals;

	if (ioctl(leader_fd, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP) < 0)
		return -errno;
	do {
		if (read(leader_fd, &totals, sizeof(totals)) < 0)
			return -errno;
		if (totals.running_ns > 0 && totals.values[0] > 0)
			return 0;
	} while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline_ns);
	return -ETIME;
}

static int try_on_this_thread(struct trial *trial, const struct pmu_group *group)
{
	CLEANUP(open_group_done) struct open_group opened = { 0 };

	for (size_t i = 0; i < group->n_events; i++) {
		struct perf_event_attr attr = group->events[i];
		long fd;

		attr.disabled = i == 0;
		attr_limit_rate(&attr);
		fd = syscall(SYS_perf_event_open, &attr, group->system_wide ? -1 : 0,
		             group->system_wide ? sched_getcpu() : -1, i == 0 ? -1 : opened.fds[0],
		             PERF_FLAG_FD_CLOEXEC);
		if (fd < 0)
			return -errno;
		opened.fds[opened.count++] = (int)fd;
	}

	/* This thread may be on the other kind of core. What is not tried here is on probation. */
	if (!(group->events[0].read_format & PERF_FORMAT_GROUP) || group->meaning.some_cpus)
		return 0;
	return check_counting(opened.fds[0]);
}

int pmu_select(const struct job_options *options, bool allow_system_wide, struct pmu_plan *ret,
               struct error *error)
{
	struct trial trial = { try_on_this_thread };
	struct pmu_machine machine;

	pmu_machine_read(MACHINE_SYSFS, &machine);
	machine.tickless = pmu_machine_is_tickless(MACHINE_NOHZ_FULL);
	return pmu_choose(&machine, options, allow_system_wide, &trial, ret, error);
}
