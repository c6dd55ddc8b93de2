/* SPDX-License-Identifier: MIT */
#include "compat/linux.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Calls this recent have one number on all architectures. */
enum {
	CALL_PIDFD_SEND_SIGNAL = 424,
	CALL_PIDFD_OPEN = 434,
	CALL_CLOSE_RANGE = 436,
	CALL_OPENAT2 = 437,
	CALL_PROCESS_MADVISE = 440,
};

#define WAIT_BY_PIDFD 3
#define RESOLVE_WITHOUT_MAGIC_LINKS 0x02
#define RESOLVE_WITHOUT_LINKS 0x04
#define RESOLVE_WITHIN_ROOT 0x10
#define FLAG_REMOVE_ON_EXEC (UINT64_C(1) << 36)

/* x86-64 and arm64 number them alike. */
const char *compat_signal_name(uint64_t signal)
{
	static const char *const names[] = {
		NULL,     "HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",
		"FPE",    "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM",
		"STKFLT", "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",
		"XCPU",   "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS",
	};

	return signal < sizeof(names) / sizeof(*names) ? names[signal] : NULL;
}

pid_t compat_gettid(void)
{
	return (pid_t)syscall(SYS_gettid);
}

int compat_pidfd_open(pid_t pid)
{
	int fd = (int)syscall(CALL_PIDFD_OPEN, pid, 0);

	/* It asks for no permission, so that is a filter which does not know the call. */
	if (fd < 0 && errno == EPERM)
		errno = ENOSYS;
	return fd;
}

int compat_process_madvise(int pidfd, const struct iovec *range, int advice)
{
	return syscall(CALL_PROCESS_MADVISE, pidfd, range, 1, advice, 0) < 0 ? -1 : 0;
}

void compat_pidfd_end(int pidfd)
{
	syscall(CALL_PIDFD_SEND_SIGNAL, pidfd, SIGKILL, NULL, 0);
	syscall(SYS_waitid, WAIT_BY_PIDFD, pidfd, &(siginfo_t){ 0 }, WEXITED | __WALL, NULL);
}

int compat_open_in_root(int root_fd, const char *path, int flags, bool follows_links)
{
	uint64_t links = follows_links ? RESOLVE_WITHOUT_MAGIC_LINKS : RESOLVE_WITHOUT_LINKS;
	struct {
		uint64_t flags, mode, resolve;
	} how = { .flags = flags, .resolve = RESOLVE_WITHIN_ROOT | links };

	return (int)syscall(CALL_OPENAT2, root_fd, path, &how, sizeof(how));
}

/* Without malloc(), for the child of a process with threads. */
static bool close_listed(unsigned first, unsigned end)
{
	int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char entries[4096];
	long size;

	if (folder < 0)
		return false;
	while ((size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0)
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			long fd = entry->d_name[0] == '.' ? -1 : strtol(entry->d_name, NULL, 10);

			if (fd >= first && fd < end && fd != folder)
				close((int)fd);
			at += entry->d_reclen;
		}
	close(folder);
	return size == 0;
}

void compat_close_range(unsigned first, unsigned end)
{
	if (first >= end || syscall(CALL_CLOSE_RANGE, first, end - 1, 0) == 0 ||
	    close_listed(first, end))
		return;
	for (unsigned fd = first, limit = getdtablesize(); fd < end && fd < limit; fd++)
		close((int)fd);
}

/* The bit-fields are the word after read_format. */
void compat_set_remove_on_exec(struct perf_event_attr *attr)
{
	char *word =
		(char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
	uint64_t flags;

	memcpy(&flags, word, sizeof(flags));
	flags |= FLAG_REMOVE_ON_EXEC;
	memcpy(word, &flags, sizeof(flags));
}

/* The kernel looks for unknown bits before it looks at the caller's rights, or at the PMU. */
bool compat_removes_on_exec(void)
{
	static atomic_int answer;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
	};
	long fd;

	if (answer != 0)
		return answer > 0;
	compat_set_remove_on_exec(&attr);
	fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0 && errno != EINVAL)
		return true; /* no answer: an event that asks for it cannot do harm */
	if (fd >= 0)
		close((int)fd);
	answer = fd >= 0 ? 1 : -1;
	return fd >= 0;
}
