/* SPDX-License-Identifier: MIT */
#include "source/live/meter.h"
#include "kernel/proc.h"
#include "source/live/resident.h"
#include "util/clock.h"
#include "util/fd.h"
#include <fcntl.h>
#include <unistd.h>

/* A tracer, or a tool that rations the CPU with signals, stops a process for less than this. */
#define HOLD_MIN_NS (500 * NS_PER_MS)

/*
 * To count huge pages the kernel walks the page tables, in about 0.2 ms and, with cold caches,
 * 200 ns for each entry. The process must run for 2,000 times as long between two walks.
 */
#define HUGE_CPU_NS (400 * NS_PER_MS)
#define HUGE_CPU_PER_PAGE_NS (400 * NS_PER_US)

/* Surveys of its mappings come as its CPU time doubles, and take this part of that at most. */
#define SURVEY_EVERY_NS (30 * NS_PER_S)
#define SURVEY_PART 2500

void meter_done(struct meter *meter)
{
	closep(&meter->stat_fd);
	closep(&meter->io_fd);
	throttle_done(&meter->throttle);
}

static void read_huge_pages(struct meter *meter, struct intake *intake, pid_t pid)
{
	struct record_usage *usage = &meter->usage;
	struct handle_request request = {
		.kind = HANDLE_PROC, .pid = pid, .tid = pid, .file = PROC_FILE_SMAPS_ROLLUP
	};
	/* Each entry took a fault, so memory that is huge already is cheap to walk. */
	uint64_t entries = MIN(usage->resident_bytes / getpagesize(), usage->minor_faults);
	CLEANUP(closep) int fd = -1;
	char text[2048];

	if (usage->cpu_ns - meter->huge_cpu_ns < HUGE_CPU_NS + entries * HUGE_CPU_PER_PAGE_NS)
		return;

	meter->huge_cpu_ns = usage->cpu_ns;
	fd = handle_open_fd(intake->provider, &request);
	if (fd >= 0 && fd_read_text(fd, text, sizeof(text)) > 0)
		usage->huge_bytes = KIB * (proc_value(text, "AnonHugePages:") +
		                           proc_value(text, "ShmemPmdMapped:") +
		                           proc_value(text, "Private_Hugetlb:") +
		                           proc_value(text, "Shared_Hugetlb:"));
}

static void survey_mappings(struct meter *meter, struct intake *intake, pid_t pid, uint64_t now_ns)
{
	uint64_t cpu_ns = meter->usage.cpu_ns, began_ns;

	if (!meter->surveys || cpu_ns < meter->survey_cpu_ns)
		return;

	began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	resident_survey(intake, pid, now_ns);
	meter->survey_cpu_ns =
		cpu_ns + MAX(MIN(cpu_ns, SURVEY_EVERY_NS),
	                     SURVEY_PART * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns));
}

static void report_hold(struct meter *meter, struct intake *intake, pid_t pid,
                        const struct proc_stat *stat)
{
	struct record record = {
		.type = RECORD_HOLD,
		.time_ns = meter->read_ns,
		.pid = pid,
		.tid = pid,
		.hold.earliest_ns = meter->running_ns,
	};

	if (meter->read_ns - meter->ran_ns >= HOLD_MIN_NS)
		record.hold.activity = meter->frozen   ? ACTIVITY_FROZEN
		                       : stat->stopped ? ACTIVITY_STOPPED
		                                       : 0;
	if (record.hold.activity != meter->hold)
		queue_add(&intake->queue, &record);
	meter->hold = record.hold.activity;
}

static bool read_totals(struct meter *meter, pid_t pid, uint64_t now_ns, struct proc_stat *ret)
{
	clockid_t cpu_clock;
	uint64_t cpu_ns;
	char text[1024];

	if (fd_read_text(meter->stat_fd, text, sizeof(text)) < 0 ||
	    proc_parse_stat(text, ret) < 0 || clock_getcpuclockid(pid, &cpu_clock) != 0)
		return false;

	cpu_ns = clock_ns(cpu_clock);
	if (cpu_ns > meter->usage.cpu_ns) {
		meter->usage.cpu_ns = cpu_ns;
		meter->running_ns = meter->read_ns ?: now_ns;
		meter->ran_ns = now_ns;
		meter->frozen = false;
	}
	meter->read_ns = now_ns;
	meter->usage.minor_faults = ret->minor_faults;
	meter->usage.major_faults = ret->major_faults;
	meter->usage.resident_bytes = ret->resident_bytes ?: proc_resident_bytes(pid);
	if (meter->io_fd >= 0 && fd_read_text(meter->io_fd, text, sizeof(text)) > 0) {
		meter->usage.read_bytes = proc_value(text, "rchar:");
		meter->usage.write_bytes = proc_value(text, "wchar:");
	}
	return true;
}

bool meter_read(struct meter *meter, struct intake *intake, pid_t pid, uint64_t now_ns,
                uint64_t cgroup_interval_ns)
{
	struct handle_request io = { .kind = HANDLE_IO, .pid = pid, .tid = pid };
	struct proc_stat stat;
	pid_t tid;

	if (!meter->usage.has_process) {
		meter->usage.has_process = true;
		meter->stat_fd = proc_open(pid, 0, "stat", O_RDONLY);
		if (!intake->sources.bpf)
			meter->io_fd = handle_open_fd(intake->provider, &io);
	}
	if (!read_totals(meter, pid, now_ns, &stat))
		return false;

	/* A main thread that has exited has no state or cgroup that says anything of the others. */
	tid = stat.exiting ? proc_live_thread(pid) : pid;
	if (tid != pid)
		proc_read_stat(pid, tid, &stat);
	if (now_ns >= meter->next_cgroup_ns) {
		meter->next_cgroup_ns = now_ns + cgroup_interval_ns;
		if (now_ns - meter->ran_ns >= HOLD_MIN_NS)
			meter->frozen = cgroup_is_frozen(tid);
		else
			throttle_find(&meter->throttle, tid);
	}
	meter->usage.throttled_ns = throttle_read_ns(&meter->throttle);
	read_huge_pages(meter, intake, pid);
	survey_mappings(meter, intake, pid, now_ns);
	report_hold(meter, intake, pid, &stat);
	return true;
}

void meter_complete(const struct meter *meter, struct record_usage *usage)
{
	usage->throttled_ns = meter->usage.throttled_ns;
	usage->resident_bytes = meter->usage.resident_bytes;
	usage->huge_bytes = meter->usage.huge_bytes;
	usage->steal = meter->usage.steal;
}
