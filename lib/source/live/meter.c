/* SPDX-License-Identifier: MIT */
#include "source/live/meter.h"
#include "kernel/proc.h"
#include "kernel/throttle.h"
#include "util/clock.h"
#include "util/fd.h"
#include <fcntl.h>
#include <unistd.h>

/* A quota seldom appears while a job runs, and looking for one takes a dozen system calls. */
#define LOOKUP_INTERVAL_NS (10 * NS_PER_S)

void meter_done(struct meter *meter)
{
	closep(&meter->stat_fd);
	closep(&meter->io_fd);
	closep(&meter->throttle_fd);
}

static void read_throttling(struct meter *meter, pid_t pid, uint64_t now_ns)
{
	uint64_t total_ns;

	if (meter->throttle_fd < 0 && now_ns >= meter->next_lookup_ns) {
		meter->next_lookup_ns = now_ns + LOOKUP_INTERVAL_NS;
		meter->throttle_fd = throttle_open(pid);
		if (meter->throttle_fd >= 0)
			meter->throttle_origin_ns = throttle_read_ns(meter->throttle_fd);
	}
	if (meter->throttle_fd < 0)
		return;
	total_ns = less_by(throttle_read_ns(meter->throttle_fd), meter->throttle_origin_ns);
	meter->usage.throttled_ns = MAX(meter->usage.throttled_ns, total_ns);
}

/* Unlike stat, statm does not visit every thread. */
static bool read_statm(struct meter *meter)
{
	char text[128];

	if (fd_read_text(meter->stat_fd, text, sizeof(text)) <= 0 || !strchr(text, ' '))
		return false;
	meter->usage.resident_bytes = strtoull(strchr(text, ' '), NULL, 10) * getpagesize();
	return true;
}

static bool read_all(struct meter *meter, pid_t pid)
{
	struct proc_stat stat;
	clockid_t cpu_clock;
	char text[1024];

	if (fd_read_text(meter->stat_fd, text, sizeof(text)) < 0 ||
	    proc_parse_stat(text, &stat) < 0 || clock_getcpuclockid(pid, &cpu_clock) != 0)
		return false;
	meter->usage.cpu_ns = MAX(meter->usage.cpu_ns, clock_ns(cpu_clock));
	meter->usage.minor_faults = stat.minor_faults;
	meter->usage.major_faults = stat.major_faults;
	meter->usage.resident_bytes = stat.resident_bytes;
	if (meter->io_fd >= 0 && fd_read_text(meter->io_fd, text, sizeof(text)) > 0) {
		meter->usage.read_bytes = proc_value(text, "rchar:");
		meter->usage.write_bytes = proc_value(text, "wchar:");
	}
	return true;
}

bool meter_read(struct meter *meter, struct intake *intake, pid_t pid, uint64_t now_ns)
{
	struct handle_request io = { .kind = HANDLE_IO, .pid = pid, .tid = pid };
	bool bpf = intake->sources.bpf;

	if (!meter->usage.has_process) {
		meter->usage.has_process = true;
		meter->stat_fd = proc_open(pid, 0, bpf ? "statm" : "stat", O_RDONLY);
		if (!bpf)
			meter->io_fd = handle_open_fd(intake->provider, &io);
	}
	read_throttling(meter, pid, now_ns);
	return bpf ? read_statm(meter) : read_all(meter, pid);
}
