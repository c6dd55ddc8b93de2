/* SPDX-License-Identifier: MIT */
#include "confine.h"
#include <errno.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

DEFINE_CLEANUP(cap_t, cap_free);
DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release);

int confine_limit(int resource, uint64_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -errno;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
	return setrlimit(resource, &limit) < 0 ? -errno : 0;
}

/* The capabilities go last: until the process is undumpable, they are what keeps debuggers out. */
int confine_ids(uid_t uid, gid_t gid)
{
	CLEANUP(cap_freep) cap_t none = cap_init();

	if (!none || prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(gid, gid, gid) < 0 ||
	    setresuid(uid, uid, uid) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || cap_set_proc(none) < 0)
		return -errno;
	return 0;
}

static int allow(scmp_filter_ctx filter, const char *const *calls,
                 const struct call_condition *conditions, size_t n)
{
	int r = 0;

	for (; r >= 0 && *calls; calls++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(*calls),
		                     0);
	FOREACH(c, conditions, n)
		r = r
		            ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW,
		                                seccomp_syscall_resolve_name(c->call), 1,
		                                SCMP_CMP(c->argument, SCMP_CMP_MASKED_EQ, c->mask,
		                                         c->value));
	return r;
}

/* Other calls fail rather than kill: a library that probes for a feature must not cost the job. */
int confine_calls(const char *const *calls, const struct call_condition *conditions, size_t n)
{
	static const char *const common[] = {
		"brk",          "clock_gettime",  "close",
		"exit",         "exit_group",     "fstat",
		"futex",        "getpid",         "getrandom",
		"gettid",       "gettimeofday",   "lseek",
		"madvise",      "mremap",         "munmap",
		"poll",         "ppoll",          "read",
		"recvfrom",     "recvmsg",        "restart_syscall",
		"rt_sigaction", "rt_sigprocmask", "rt_sigreturn",
		"sched_yield",  "sigaltstack",    "sysinfo",
		"write",        "writev",         NULL,
	};
	const struct call_condition limited[] = {
		{ "mmap", 2, PROT_EXEC, 0 },
		{ "mprotect", 2, PROT_EXEC, 0 },
		{ "tgkill", 0, UINT32_MAX, (uint32_t)getpid() }, /* abort() */
	};
	CLEANUP(seccomp_releasep) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		return -ENOMEM;
	return allow(filter, common, limited, ELEMENTSOF(limited)) ?: allow(filter, calls, conditions, n) ?: seccomp_load(filter);
}
