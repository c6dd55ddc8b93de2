/* SPDX-License-Identifier: MIT */

/*
 * Credentials belong to threads, so the call gets a thread of its own and nothing has to be undone.
 * Only the filesystem ids change: with any other, the user could send the broker signals.
 */

#include "borrow.h"
#include "util/clock.h"
#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

struct loan {
	int task_fd;
	struct borrower *borrower;
	int result;
};

/* CAP_SYS_PTRACE stays, for the links in /proc/PID. It opens no file that its mode forbids. */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) < 0)
		return -errno;
	sets[0].effective &= CAP_TO_MASK(CAP_SYS_PTRACE);
	sets[1].effective = 0;
	return syscall(SYS_capset, &header, sets) < 0 ? -errno : 0;
}

static int take_rights(int task_fd)
{
	CLEANUP(freep) gid_t *groups = NULL;
	struct identity task;
	int n = identity_read_groups(task_fd, &groups), r;
	uid_t uid;
	gid_t gid;

	r = n < 0 ? n : identity_read(task_fd, &task);
	if (r < 0)
		return r;
	uid = task.uids[ID_EFFECTIVE];
	gid = task.gids[ID_EFFECTIVE];

	/* The C library's setgroups() would change every thread. */
	if (syscall(SYS_setgroups, n, groups) < 0 && uid != geteuid())
		return -errno;

	/* These two report no error, only the id that they found. */
	setfsgid(gid);
	setfsuid(uid);
	if ((gid_t)setfsgid(gid) != gid || (uid_t)setfsuid(uid) != uid)
		return -EPERM;
	return drop_capabilities();
}

static void *run(void *context)
{
	struct loan *loan = context;

	loan->result = take_rights(loan->task_fd) ?: loan->borrower->call(loan->borrower);
	loan->borrower->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

int borrow_rights(int task_fd, struct borrower *borrower)
{
	struct loan loan = { .task_fd = task_fd, .borrower = borrower };
	pthread_t thread;
	int r = pthread_create(&thread, NULL, run, &loan);

	if (r != 0)
		return -r;
	pthread_join(thread, NULL);
	return loan.result;
}
