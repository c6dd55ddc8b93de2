/* SPDX-License-Identifier: MIT */

/*
 * The worker is exec'd with the broker's privileges and drops them here, before it reads anything
 * of the target's. Dropping them before the exec would leave it open to the user's debugger: an
 * exec makes a process dumpable again.
 */

#include "worker/sandbox.h"
#include "confine.h"
#include "identity.h"
#include "kernel/proc.h"
#include "util/fd.h"
#include "worker/jail.h"
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

DEFINE_CLEANUP(cap_t, cap_free);

/* None makes a process, a socket or a file, or acts on another process. */
static const char *const allowed_calls[] = {
	"clock_getres",
	"clock_nanosleep",
	"dup",
	"epoll_create1",
	"epoll_ctl",
	"epoll_pwait",
	"epoll_wait",
	"eventfd2",
	"fstatfs",
	"getdents64",
	"getegid",
	"geteuid",
	"getgid",
	"getrusage",
	"getuid",
	"newfstatat",
	"pidfd_open",
	"pread64",
	"readlink",
	"readlinkat",
	"sched_getaffinity",
	"sendto",
	"statx",
	"timerfd_create",
	"timerfd_settime",
	"uname",
	"stat",
	"lstat",
	NULL,
};

/* The heap counts from what is mapped already, which under a sanitizer is terabytes. */
static int limit_memory(const struct worker_setup *setup)
{
	unsigned long data_pages;
	char statm[256];
	int r;

	r = (int)file_read_text(AT_FDCWD, "/proc/self/statm", statm, sizeof(statm));
	if (r < 0)
		return r;
	if (sscanf(statm, "%*u %*u %*u %*u %*u %lu", &data_pages) != 1)
		return -EIO;

	r = confine_limit(RLIMIT_DATA, data_pages * getpagesize() + setup->memory_bytes);
	return r < 0 ? r : confine_limit(RLIMIT_MEMLOCK, setup->locked_bytes);
}

/* The worker opens the target's files with its own rights, and a program may be a group's alone. */
static int take_groups(const struct worker_setup *setup)
{
	CLEANUP(closep) int task_fd = identity_open(proc_live_thread(setup->pid));
	CLEANUP(freep) gid_t *groups = NULL;
	struct identity task;
	int n = identity_read_groups(task_fd, &groups);

	/* Its number may have passed to another process. */
	if (n < 0 || identity_read(task_fd, &task) < 0 || task.uids[ID_EFFECTIVE] != setup->uid)
		n = 0;
	if (setgroups(n, groups) < 0 && (setup->uid != geteuid() || setup->gid != getegid()))
		return -errno;
	return 0;
}

/* A daemon that may not is its user's own program, and trusted as far as `phasectl run` is. */
static bool may_mount(void)
{
	CLEANUP(cap_freep) cap_t own = cap_get_proc();
	cap_flag_value_t value = CAP_SET;

	if (own)
		cap_get_flag(own, CAP_SYS_ADMIN, CAP_EFFECTIVE, &value);
	return value == CAP_SET;
}

static int drop_privileges(const struct worker_setup *setup)
{
	int r = confine_ids(setup->uid, setup->gid);

	return r == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? -errno : r;
}

static int filter_calls(void)
{
	const struct call_condition conditions[] = {
		{ "openat", 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
		{ "ioctl", 1, _IOC_TYPEMASK << _IOC_TYPESHIFT,
		  _IOC_TYPE(PERF_EVENT_IOC_ENABLE) << _IOC_TYPESHIFT },
		{ "ioctl", 1, UINT32_MAX, PIDFD_GET_EXIT },
		{ "fcntl", 1, UINT32_MAX, F_DUPFD_CLOEXEC },
		{ "fcntl", 1, UINT32_MAX, F_GETFD },
		{ "fcntl", 1, UINT32_MAX, F_SETFD },
		{ "fcntl", 1, UINT32_MAX, F_GETFL },
		{ "fcntl", 1, UINT32_MAX, F_SETFL },
		{ "prlimit64", 0, UINT32_MAX, 0 },
	};

	return confine_calls(allowed_calls, conditions, ELEMENTSOF(conditions));
}

static int fail_as_user(const struct worker_setup *setup, int code, struct error *error)
{
	return error_set(error, code,
	                 "the daemon cannot act as uid %u, gid %u: %m; run it as that user, or "
	                 "with CAP_SETUID and CAP_SETGID",
	                 setup->uid, setup->gid);
}

int sandbox_enter(const struct worker_setup *setup, struct error *error)
{
	int r;

	r = limit_memory(setup);
	if (r < 0)
		return error_set(error, r, "cannot limit the worker's memory: %m");
	r = take_groups(setup);
	if (r < 0)
		return fail_as_user(setup, r, error);
	r = may_mount() ? jail_enter() : 0;
	if (r < 0)
		return error_set(
			error, r,
			"cannot shut the worker off from the filesystem: %m; allow the "
			"daemon CAP_SYS_CHROOT and mount namespaces, as phased.service does");
	r = drop_privileges(setup);
	if (r < 0)
		return fail_as_user(setup, r, error);
	r = filter_calls();
	if (r < 0)
		return error_set(error, r, "cannot confine the worker with seccomp: %m");
	return 0;
}
