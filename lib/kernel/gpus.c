/* SPDX-License-Identifier: MIT */
#include "kernel/gpus.h"
#include "kernel/proc.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#define DESCRIPTORS_MAX 4096

int gpus_open(pid_t pid, pid_t tid, struct handle_reply *reply)
{
	CLEANUP(closep) int task_fd = proc_open(pid, tid, ".", O_PATH);
	CLEANUP(closedirp) DIR *folder = task_fd < 0 ? NULL : folder_list(task_fd, "fd");
	struct handle_gpus *gpus = &reply->gpus;
	char path[NAME_MAX + 16];

	if (!folder)
		return task_fd < 0 ? task_fd : -errno;

	for (struct dirent *entry;
	     gpus->descriptors++ < DESCRIPTORS_MAX && (entry = readdir(folder));) {
		char target[16] = "";
		int fd;

		if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) < 0)
			continue;
		gpus->nvidia |= fnmatch("/dev/nvidia*", target, 0) == 0;
		if (fnmatch("/dev/@(dri|accel)/*", target, FNM_EXTMATCH) != 0 ||
		    reply->n_fds == HANDLE_FDS_MAX)
			continue;

		snprintf(path, sizeof(path), "fdinfo/%s", entry->d_name);
		fd = openat(task_fd, path, O_RDONLY | O_CLOEXEC);
		if (fd >= 0)
			reply->fds[reply->n_fds++] = fd;
	}
	return 0;
}
