/* SPDX-License-Identifier: MIT */

/*
 * /proc/PID/task/TID/syscall gives a blocked thread's call with its arguments, and its stack and
 * instruction pointers. A descriptor is told by the text of its link, which is never followed: its
 * filesystem may be the very thing that hangs.
 */

#include "kernel/threads.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENTS 6

/* With more descriptors, a poll() is an event loop's. */
#define POLLED_MAX 2

/* What a call waits for, and which argument is its time limit. 0 is for the first: a descriptor. */
struct call {
	long number;
	enum awaited awaited;
	enum {
		LIMIT_NONE,
		LIMIT_POINTER,
		LIMIT_MS,
		LIMIT_ALWAYS,
	} limit;
	unsigned argument;
	bool writes;
};

static const struct call calls[] = {
#ifdef SYS_poll /* newer architectures lack these */
	{ SYS_poll, AWAITED_EVENTS, LIMIT_MS, .argument = 2 },
	{ SYS_select, AWAITED_EVENTS, LIMIT_POINTER, .argument = 4 },
	{ SYS_epoll_wait, AWAITED_EVENTS, LIMIT_MS, .argument = 3 },
	{ SYS_pause, .awaited = AWAITED_SIGNAL },
	{ SYS_open, .awaited = AWAITED_FILE },
#endif
	{ SYS_ppoll, AWAITED_EVENTS, LIMIT_POINTER, .argument = 2 },
	{ SYS_pselect6, AWAITED_EVENTS, LIMIT_POINTER, .argument = 4 },
	{ SYS_epoll_pwait, AWAITED_EVENTS, LIMIT_MS, .argument = 3 },
	{ SYS_futex, AWAITED_LOCK, LIMIT_POINTER, .argument = 3 },
	{ SYS_semop, .awaited = AWAITED_LOCK },
	{ SYS_semtimedop, AWAITED_LOCK, LIMIT_POINTER, .argument = 3 },
	{ SYS_flock, .awaited = AWAITED_LOCK },
	{ SYS_fcntl, .awaited = AWAITED_LOCK },
	{ SYS_nanosleep, AWAITED_TIMER, .limit = LIMIT_ALWAYS },
	{ SYS_clock_nanosleep, AWAITED_TIMER, .limit = LIMIT_ALWAYS },
	{ SYS_restart_syscall, AWAITED_TIMER, .limit = LIMIT_ALWAYS },
	{ SYS_rt_sigtimedwait, AWAITED_SIGNAL, LIMIT_POINTER, .argument = 2 },
	{ SYS_rt_sigsuspend, .awaited = AWAITED_SIGNAL },
	{ SYS_wait4, .awaited = AWAITED_CHILD },
	{ SYS_waitid, .awaited = AWAITED_CHILD },
	{ SYS_accept, .awaited = AWAITED_CONNECTION },
	{ SYS_accept4, .awaited = AWAITED_CONNECTION },
	{ SYS_openat, .awaited = AWAITED_FILE },
	{ .number = SYS_read },
	{ .number = SYS_readv },
	{ .number = SYS_pread64 },
	{ .number = SYS_preadv },
	{ .number = SYS_recvfrom },
	{ .number = SYS_recvmsg },
	{ .number = SYS_ioctl },
	{ .number = SYS_connect },
	{ SYS_write, .writes = true },
	{ SYS_writev, .writes = true },
	{ SYS_pwrite64, .writes = true },
	{ SYS_pwritev, .writes = true },
	{ SYS_sendto, .writes = true },
	{ SYS_sendmsg, .writes = true },
	{ SYS_fsync, .writes = true },
	{ SYS_fdatasync, .writes = true },
};

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static enum awaited read_link(int folder_fd, const char *name, struct thread_entry *entry)
{
	char text[THREAD_PATH_SIZE] = "";

	if (readlinkat(folder_fd, name, text, sizeof(text) - 1) < 0)
		return 0;
	if (sscanf(text, "pipe:[%" SCNu64, &entry->pipe) == 1)
		return AWAITED_PIPE;
	if (*text != '/')
		return starts_with(text, "socket:") ? AWAITED_SOCKET : AWAITED_EVENTS;

	text_copy(entry->path, sizeof(entry->path), text);
	return starts_with(text, "/dev/pts/") || starts_with(text, "/dev/tty") ? AWAITED_TERMINAL
	                                                                       : AWAITED_FILE;
}

static enum awaited read_descriptor(int task_fd, int fd, struct thread_entry *entry)
{
	char name[32];

	snprintf(name, sizeof(name), "fd/%d", fd);
	return read_link(task_fd, name, entry);
}

static enum awaited read_polled(int task_fd, const uint64_t *arguments, struct thread_entry *entry)
{
	CLEANUP(closep) int memory_fd = -1;
	struct pollfd first;

	if (arguments[1] == 0)
		return AWAITED_TIMER;
	if (arguments[1] <= POLLED_MAX)
		memory_fd = openat(task_fd, "mem", O_RDONLY | O_CLOEXEC);
	if (pread(memory_fd, &first, sizeof(first), (off_t)arguments[0]) != sizeof(first))
		return AWAITED_EVENTS;

	entry->writes = !(first.events & POLLIN);
	return read_descriptor(task_fd, first.fd, entry);
}

/* The two that poll have their limit in the third argument, and the two that select in the fifth.
 */
static void describe_call(int task_fd, const struct call *call, const uint64_t *arguments,
                          struct thread_entry *entry)
{
	struct record_thread *thread = &entry->thread;
	uint64_t limit = arguments[call->argument];

	thread->timed = call->limit == LIMIT_ALWAYS || (call->limit == LIMIT_POINTER && limit) ||
	                (call->limit == LIMIT_MS && (int)limit >= 0);
	thread->awaited = call->awaited;
	entry->writes = call->writes;

	if (!call->awaited)
		thread->awaited = read_descriptor(task_fd, (int)arguments[0], entry);
	else if (call->awaited == AWAITED_EVENTS && call->argument == 2)
		thread->awaited = read_polled(task_fd, arguments, entry);
	else if (call->awaited == AWAITED_EVENTS && call->argument == 4 && arguments[0] == 0)
		thread->awaited = AWAITED_TIMER;
	else if (call->number == SYS_flock || call->number == SYS_fcntl)
		read_descriptor(task_fd, (int)arguments[0], entry);
	else if (call->number == SYS_futex)
		thread->futex = arguments[0];
	else if (call->number == SYS_wait4)
		thread->holder = MAX((pid_t)arguments[0], 0);
}

/* The file has a number, arguments unless that is -1, and the two pointers; or says "running". */
static bool read_call(int task_fd, struct thread_entry *entry)
{
	uint64_t words[ARGUMENTS + 2] = { 0 };
	char text[256], *at;
	size_t n = 0;
	long number;

	if (file_read_text(task_fd, "syscall", text, sizeof(text)) <= 0)
		return false;

	number = strtol(text, &at, 10);
	while (n < ELEMENTSOF(words) && *at == ' ')
		words[n++] = strtoull(at, &at, 16);
	if (n < 2) {
		entry->thread.state = THREAD_RUNNING;
		return true;
	}
	entry->thread.sp = words[n - 2];
	entry->thread.ip = words[n - 1];

	/* A 32-bit program's calls have other numbers. */
	if (n > 2 && (entry->thread.sp | entry->thread.ip) >> 32 == 0)
		return false;
	FOREACH(call, calls, ELEMENTSOF(calls))
		if (call->number == number)
			describe_call(task_fd, call, words, entry);
	return true;
}

/* Interpreters sleep in select(), so that gets the benefit of the doubt. */
static void guess_call(int task_fd, struct record_thread *thread)
{
	char place[128] = "";

	file_read_text(task_fd, "wchan", place, sizeof(place));
	thread->awaited = strstr(place, "nanosleep") ? AWAITED_TIMER
	                  : strstr(place, "futex")   ? AWAITED_LOCK
	                                             : 0;
	thread->hidden = thread->awaited != AWAITED_TIMER;
	thread->timed = !thread->hidden || strstr(place, "select") || strstr(place, "poll");
}

/* The last two figures of I/O also move within one long call, and for a mapped file. */
static void read_totals(int task_fd, struct record_thread *thread)
{
	uint64_t turns;
	char text[512];

	if (file_read_text(task_fd, "schedstat", text, sizeof(text)) > 0 &&
	    sscanf(text, "%*u %*u %" SCNu64, &turns) == 1)
		thread->turns = turns;
	if (file_read_text(task_fd, "io", text, sizeof(text)) > 0)
		thread->io_bytes = proc_value(text, "rchar:") + proc_value(text, "wchar:") +
		                   proc_value(text, "read_bytes:") +
		                   proc_value(text, "write_bytes:");
}

static bool read_thread(pid_t pid, pid_t tid, bool with_calls, struct thread_entry *entry)
{
	CLEANUP(closep) int task_fd = proc_open(pid, tid, "", O_PATH);
	struct record_thread *thread = &entry->thread;
	struct proc_stat stat;
	char text[1024];

	if (file_read_text(task_fd, "stat", text, sizeof(text)) <= 0 ||
	    proc_parse_stat(text, &stat) < 0 || stat.exiting)
		return false;

	memset(entry, 0, sizeof(*entry)); /* the padding too */
	entry->tid = tid;
	text_copy(entry->name, sizeof(entry->name), stat.name);
	thread->age_ns = less_by(clock_ns(CLOCK_BOOTTIME), stat.born_ns);
	thread->cpu_ns = stat.user_ns + stat.system_ns;
	thread->state = stat.stopped        ? THREAD_STOPPED
	                : stat.state == 'R' ? THREAD_RUNNING
	                                    : THREAD_BLOCKED;
	if (thread->state != THREAD_RUNNING && !(with_calls && read_call(task_fd, entry)))
		guess_call(task_fd, thread);
	if (thread->state == THREAD_BLOCKED && stat.state == 'D') {
		thread->awaited = thread->awaited ?: AWAITED_DISK;
		thread->timed = true;
	}
	read_totals(task_fd, thread);
	return true;
}

/* A link's own mode says how its descriptor was opened. */
static void list_pipes(pid_t pid, FILE *file)
{
	CLEANUP(closep) int fd = proc_open(pid, proc_live_thread(pid), "fd", O_DIRECTORY);
	CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *link;

	if (!folder)
		return;
	TAKE_FD(fd);
	for (size_t n = 0; n < THREADS_LISTED_MAX && (link = readdir(folder)); n++) {
		struct thread_entry entry;
		struct stat status;

		memset(&entry, 0, sizeof(entry));
		if (read_link(dirfd(folder), link->d_name, &entry) != AWAITED_PIPE ||
		    fstatat(dirfd(folder), link->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		entry.writes = status.st_mode & S_IWUSR;
		fwrite(&entry, sizeof(entry), 1, file);
	}
}

int threads_list(pid_t pid, bool with_calls)
{
	CLEANUP(pids_done) struct pids threads = { 0 };
	CLEANUP(closep) int fd = memfd_create("threads", MFD_CLOEXEC);
	CLEANUP(closep) int copy_fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	CLEANUP(fclosep) FILE *file = copy_fd < 0 ? NULL : fdopen(copy_fd, "w");
	struct thread_entry entry;
	int r;

	if (!file)
		return -errno;
	TAKE_FD(copy_fd);
	r = proc_list_threads(pid, &threads);
	if (r < 0)
		return r;

	FOREACH(tid, threads.items, MIN(threads.count, THREADS_LISTED_MAX))
		if (read_thread(pid, *tid, with_calls, &entry))
			fwrite(&entry, sizeof(entry), 1, file);
	if (with_calls)
		list_pipes(pid, file);
	return fflush(file) != 0 ? -errno : TAKE_FD(fd);
}
