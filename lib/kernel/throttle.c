/* SPDX-License-Identifier: MIT */
#include "kernel/throttle.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

/* A line of /proc/PID/cgroup reads "ID:CONTROLLERS:PATH". */
static const struct hierarchy {
	const char *line;
	const char *mount;
	const char *quota; /* a file that starts with a digit where there is one */
} hierarchies[] = {
	{ ":cpu,cpuacct:", "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us" },
	{ ":cpu:", "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us" },
	{ "0::", "/sys/fs/cgroup", "cpu.max" },
};

static int open_nearest(const struct hierarchy *hierarchy, const char *group)
{
	for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
		char path[PATH_MAX], quota[32];
		CLEANUP(closep) int directory = -1;

		if (group[length] != '/' && group[length] != '\n')
			continue;
		snprintf(path, sizeof(path), "%s%.*s", hierarchy->mount, length, group);
		directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (file_read_text(directory, hierarchy->quota, quota, sizeof(quota)) > 0 &&
		    isdigit((unsigned char)quota[0])) {
			int fd = openat(directory, "cpu.stat", O_RDONLY | O_CLOEXEC);

			return fd < 0 ? -errno : fd;
		}
	}
	return -ENOENT;
}

int throttle_open(pid_t pid)
{
	char text[2 * PATH_MAX];
	ssize_t n = proc_read(pid, 0, "cgroup", text, sizeof(text));

	if (n < 0)
		return (int)n;
	FOREACH(hierarchy, hierarchies, ELEMENTSOF(hierarchies)) {
		const char *line = strstr(text, hierarchy->line);

		if (line)
			return open_nearest(hierarchy, line + strlen(hierarchy->line));
	}
	return -ENOENT;
}

uint64_t throttle_read_ns(int fd)
{
	char text[1024];

	if (fd_read_text(fd, text, sizeof(text)) < 0)
		return 0;
	return proc_value(text, "throttled_usec ") * NS_PER_US +
	       proc_value(text, "throttled_time ");
}
