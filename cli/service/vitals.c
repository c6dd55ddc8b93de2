/* SPDX-License-Identifier: MIT */

/*
 * I/O by any thread is progress, and so is work on a core. Waking up and sleeping on a timer are
 * progress only in a thread that the step waits for: the leader, and what was started during the
 * pause, such as a checkpoint's writer. Most runtimes keep a thread that naps for ever.
 */

#include "service/vitals.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Less of a core is what a launcher or a monitor takes. */
#define WORK_SHARE 0.1

struct reading {
	char state;
	uint64_t born_ns; /* on CLOCK_BOOTTIME */
	uint64_t cpu_ns;
	uint64_t io_bytes;
	uint64_t sleeps;
};

void vitals_done(struct vitals *vitals)
{
	map_done(&vitals->threads);
}

static int read_thread(pid_t pid, pid_t tid, struct reading *ret)
{
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK), user, system, born;
	struct reading reading = { 0 };
	char text[16384];
	ssize_t n = proc_read(pid, tid, "stat", text, sizeof(text));

	if (n < 0)
		return (int)n;
	/* Fields 3, 14, 15 and 22 of proc(5). */
	if (sscanf(strrchr(text, ')') ?: "",
	           ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64 " %" SCNu64
	           " %*s %*s %*s %*s %*s %*s %" SCNu64,
	           &reading.state, &user, &system, &born) != 4 ||
	    strchr("ZX", reading.state))
		return -ESRCH;
	reading.cpu_ns = (user + system) * tick_ns;
	reading.born_ns = born * tick_ns;

	n = proc_read(pid, tid, "status", text, sizeof(text));
	if (n < 0)
		return (int)n;
	reading.sleeps = proc_value(text, "voluntary_ctxt_switches:");

	/* The last two also move within one long call, and for a mapped file. */
	n = proc_read(pid, tid, "io", text, sizeof(text));
	if (n < 0 && n != -ESRCH)
		return proc_live_thread(pid) < 0 ? -ESRCH : (int)n;
	if (n > 0)
		reading.io_bytes = proc_value(text, "rchar:") + proc_value(text, "wchar:") +
		                   proc_value(text, "read_bytes:") +
		                   proc_value(text, "write_bytes:");
	*ret = reading;
	return 0;
}

/* Whether a call that blocks was given a time limit. */
static bool has_timeout(long call, const unsigned long arguments[static 6])
{
	switch (call) {
#ifdef SYS_poll /* newer architectures lack these three */
	case SYS_poll:
		return (int)arguments[2] >= 0;
	case SYS_select:
		return arguments[4];
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		return (int)arguments[3] >= 0;
	case SYS_ppoll:
	case SYS_rt_sigtimedwait:
		return arguments[2];
	case SYS_futex:
	case SYS_semtimedop:
		return arguments[3];
	case SYS_pselect6:
		return arguments[4];
	default:
		return call == SYS_nanosleep || call == SYS_clock_nanosleep;
	}
}

/* Whether a thread that is off its core will come back by itself. */
static bool will_wake(struct vitals *vitals, pid_t pid, pid_t tid, char state)
{
	char place[128] = "", text[256];
	unsigned long arguments[6];
	long call;

	proc_read(pid, tid, "wchan", place, sizeof(place));
	if (state == 'D') /* in the midst of I/O, as in fsync(), unless its cgroup is frozen */
		return !strstr(place, "refrigerator");
	if (state != 'S')
		return false;
	if (strstr(place, "nanosleep"))
		return true;

	/* Yama may withhold the call. Interpreters sleep in select(), so that gets the benefit. */
	if (proc_read(pid, tid, "syscall", text, sizeof(text)) < 0) {
		vitals->in_doubt = tid;
		return strstr(place, "select") || strstr(place, "poll");
	}
	return sscanf(text, "%ld %lx %lx %lx %lx %lx %lx", &call, &arguments[0], &arguments[1],
	              &arguments[2], &arguments[3], &arguments[4], &arguments[5]) == 7 &&
	       has_timeout(call, arguments);
}

static bool shows_life(struct vitals *vitals, const struct vitals_process *process, pid_t tid,
                       const struct reading *before, const struct reading *now, uint64_t span_ns,
                       uint64_t paused_at_ns)
{
	if (!before || now->io_bytes != before->io_bytes)
		return true;
	if (!process->spinning && now->cpu_ns - before->cpu_ns > WORK_SHARE * span_ns)
		return true;
	if (tid != process->leader && now->born_ns < paused_at_ns)
		return false;
	return now->state != before->state || now->sleeps != before->sleeps ||
	       (now->state == 'R' && !process->spinning) ||
	       will_wake(vitals, process->pid, tid, now->state);
}

int vitals_look(struct vitals *vitals, const struct vitals_process *processes, size_t n,
                uint64_t pause_ns, struct error *error)
{
	CLEANUP(vitals_done) struct vitals last = *vitals;
	uint64_t now_ns = clock_ns(CLOCK_BOOTTIME);
	bool alive = false;

	*vitals = (struct vitals){ .threads = MAP_OF(struct reading), .looked_ns = now_ns };
	FOREACH(process, processes, n) {
		CLEANUP(pids_done) struct pids threads = { 0 };
		int r = proc_list_threads(process->pid, &threads);

		for (size_t i = 0; i < threads.count && (r == 0 || r == -ESRCH); i++) {
			pid_t tid = threads.items[i];
			struct reading reading, *slot;

			r = read_thread(process->pid, tid, &reading);
			if (r < 0)
				continue;
			slot = map_ensure(&vitals->threads, tid);
			if (!slot)
				return error_set(error, -ENOMEM, "%m");
			*slot = reading;
			alive = alive ||
			        shows_life(vitals, process, tid, map_find(&last.threads, tid), slot,
			                   now_ns - last.looked_ns, less_by(now_ns, pause_ns));
		}
		if (r < 0 && r != -ESRCH)
			return error_set(
				error, r,
				"cannot see in /proc whether process %d makes progress: %m",
				process->pid);
	}
	/* A thread has ended, or the whole job and its events will say so. */
	return alive || vitals->threads.count != last.threads.count || vitals->threads.count == 0;
}
