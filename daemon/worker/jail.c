/* SPDX-License-Identifier: MIT */

/*
 * The worker gets its target's files as descriptors, so it needs no root: not the host's, and not
 * the target's, which differs between a job's processes. It does need /proc, where PID/root, cwd
 * and fd lead into the filesystems of all the user's processes. So links cannot be followed there,
 * but for those of its own descriptors.
 */

#include "worker/jail.h"
#include "compat/linux.h"
#include "kernel/namespace.h"
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* Any folder will do that always exists, and is not needed within. */
#define MOUNT_POINT "/dev"

#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static int add_folder(const char *path)
{
	return mkdir(path + 1, 0) < 0 ? -1 : mount(path, path + 1, NULL, MS_BIND | MS_REC, NULL);
}

int jail_enter(void)
{
	char descriptors[32];

	/* This keeps its answer, which comes from /proc/self. */
	namespace_proc_depth();
	snprintf(descriptors, sizeof(descriptors), "proc/%d/fd", getpid());

	/* As slaves, the copies of the host's mounts do not keep a filesystem from being unmounted.
	 */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) < 0 ||
	    mount("jail", MOUNT_POINT, "tmpfs", INERT, "mode=755") < 0 || chdir(MOUNT_POINT) < 0 ||
	    add_folder("/proc") < 0 || add_folder("/sys") < 0 ||
	    mount("/proc/self/fd", descriptors, NULL, MS_BIND, NULL) < 0 ||
	    mount(NULL, "proc", NULL, MS_REMOUNT | MS_BIND | COMPAT_MS_NOSYMFOLLOW | INERT, NULL) <
	            0 ||
	    chroot(".") < 0)
		return -errno;
	return 0;
}
