/* SPDX-License-Identifier: MIT */
#include "kernel/cgroup.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

/* A line of /proc/PID/cgroup reads "ID:CONTROLLERS:PATH". */
struct hierarchy {
	const char *line;
	const char *mount;
	const char *file;
};

/* Each file starts with a digit where there is a quota. */
static const struct hierarchy quotas[] = {
	{ ":cpu,cpuacct:", CGROUP_ROOT "/cpu", "cpu.cfs_quota_us" },
	{ ":cpu:", CGROUP_ROOT "/cpu", "cpu.cfs_quota_us" },
	{ "0::", CGROUP_ROOT, "cpu.max" },
};

/* Both files also show a freeze that comes from further up. */
static const struct hierarchy freezers[] = {
	{ ":freezer:", CGROUP_ROOT "/freezer", "freezer.state" },
	{ "0::", CGROUP_ROOT, "cgroup.events" },
};

/* Each file starts with a digit where there is a limit. */
static const struct hierarchy memories[] = {
	{ ":memory:", CGROUP_ROOT "/memory", "memory.limit_in_bytes" },
	{ "0::", CGROUP_ROOT, "memory.max" },
};

/* Version 1 gives nearly 2^63 for none. */
#define MEMORY_LIMIT_MAX (UINT64_C(1) << 60)

static const struct hierarchy accounts[] = {
	{ ":memory:", CGROUP_ROOT "/memory", "cgroup.procs" },
	{ ":blkio:", CGROUP_ROOT "/blkio", "cgroup.procs" },
	{ "0::", CGROUP_ROOT, "cgroup.procs" },
};

/* The process's path in a hierarchy, which ends with its line, or NULL. */
static const char *find_group(const struct hierarchy *hierarchy, const char *groups)
{
	const char *line = strstr(groups, hierarchy->line);

	return line ? line + strlen(hierarchy->line) : NULL;
}

static int open_file(const struct hierarchy *hierarchy, const char *group, size_t length,
                     const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%.*s/%s", hierarchy->mount, (int)length, group, file);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_file(const struct hierarchy *hierarchy, const char *group, size_t length,
                      char *text, size_t size)
{
	CLEANUP(closep) int fd = open_file(hierarchy, group, length, hierarchy->file);

	return fd >= 0 && fd_read_text(fd, text, size) > 0;
}

void throttle_done(struct throttle *throttle)
{
	FOREACH(fd, throttle->stat_fds, throttle->n_quotas)
		closep(fd);
	throttle->n_quotas = 0;
}

static void open_quotas(struct throttle *throttle, const struct hierarchy *hierarchy,
                        const char *group)
{
	size_t end = strncmp(group, "/\n", 2) == 0 ? 0 : strcspn(group, "\n");

	for (size_t length = end + 1; length-- > 0 && throttle->n_quotas < THROTTLE_QUOTAS_MAX;) {
		char quota[32];
		int fd;

		if ((length < end && group[length] != '/') ||
		    !read_file(hierarchy, group, length, quota, sizeof(quota)) ||
		    !isdigit((unsigned char)quota[0]))
			continue;
		fd = open_file(hierarchy, group, length, "cpu.stat");
		if (fd >= 0)
			throttle->stat_fds[throttle->n_quotas++] = fd;
	}
}

static uint64_t read_counts_ns(const struct throttle *throttle)
{
	uint64_t sum_ns = 0;
	char text[1024];

	FOREACH(fd, throttle->stat_fds, throttle->n_quotas)
		if (fd_read_text(*fd, text, sizeof(text)) > 0)
			sum_ns += proc_value(text, "throttled_usec ") * NS_PER_US +
			          proc_value(text, "throttled_time ");
	return sum_ns;
}

uint64_t throttle_read_ns(struct throttle *throttle)
{
	uint64_t counted_ns = read_counts_ns(throttle);

	throttle->total_ns += less_by(counted_ns, throttle->counted_ns);
	throttle->counted_ns = MAX(throttle->counted_ns, counted_ns);
	return throttle->total_ns;
}

void throttle_find(struct throttle *throttle, pid_t pid)
{
	char groups[2 * PATH_MAX];

	if (proc_read(pid, 0, "cgroup", groups, sizeof(groups)) <= 0)
		return;

	throttle_read_ns(throttle);
	throttle_done(throttle);
	FOREACH(hierarchy, quotas, ELEMENTSOF(quotas)) {
		const char *group = find_group(hierarchy, groups);

		if (group) {
			open_quotas(throttle, hierarchy, group);
			break;
		}
	}
	throttle->counted_ns = read_counts_ns(throttle);
}

bool cgroup_is_frozen(pid_t pid)
{
	char groups[2 * PATH_MAX], state[64];

	if (proc_read(pid, 0, "cgroup", groups, sizeof(groups)) <= 0)
		return false;

	FOREACH(hierarchy, freezers, ELEMENTSOF(freezers)) {
		const char *group = find_group(hierarchy, groups);

		if (group &&
		    read_file(hierarchy, group, strcspn(group, "\n"), state, sizeof(state)) &&
		    (streq(state, "FROZEN\n") || proc_value(state, "frozen ") == 1))
			return true;
	}
	return false;
}

static uint64_t read_headroom(const struct hierarchy *hierarchy, const char *group, size_t length)
{
	CLEANUP(closep) int fd = -1;
	uint64_t limit;
	char text[4096];

	if (!read_file(hierarchy, group, length, text, sizeof(text)) ||
	    !isdigit((unsigned char)text[0]))
		return UINT64_MAX;
	limit = strtoull(text, NULL, 10);
	fd = limit < MEMORY_LIMIT_MAX ? open_file(hierarchy, group, length, "memory.stat") : -1;
	if (fd < 0 || fd_read_text(fd, text, sizeof(text)) < 0)
		return UINT64_MAX;

	return less_by(limit,
	               hierarchy == memories
	                       ? proc_value(text, "total_rss ") + proc_value(text, "total_shmem ")
	                       : proc_value(text, "anon ") + proc_value(text, "shmem "));
}

uint64_t cgroup_headroom_bytes(pid_t pid)
{
	uint64_t least = UINT64_MAX;
	char groups[2 * PATH_MAX];

	if (proc_read(pid, 0, "cgroup", groups, sizeof(groups)) <= 0)
		return least;

	FOREACH(hierarchy, memories, ELEMENTSOF(memories)) {
		const char *group = find_group(hierarchy, groups);
		size_t end = group ? strcspn(group, "\n") : 0;

		for (size_t length = 0; group && length <= end; length++) {
			uint64_t bytes = length == end || group[length] == '/'
			                         ? read_headroom(hierarchy, group, length)
			                         : UINT64_MAX;

			least = MIN(least, bytes);
		}
	}
	return least;
}

/* The daemon's own view of the cgroups is read-only, so it goes through that of process 1. */
static int enter_group(const struct hierarchy *hierarchy, const char *group, pid_t pid)
{
	static const char host[] = "/proc/1/root";
	CLEANUP(closep) int fd = -1;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s%.*s/%s", host, hierarchy->mount,
	         (int)strcspn(group, "\n"), group, hierarchy->file);
	fd = open(path + strlen(host), O_WRONLY | O_CLOEXEC);
	if (fd < 0 && errno == EROFS)
		fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 || dprintf(fd, "%d", pid) < 0 ? -errno : 0;
}

int cgroup_join(int proc_fd, pid_t ours)
{
	char theirs[2 * PATH_MAX], own[2 * PATH_MAX];
	bool legacy = false;

	if (file_read_text(proc_fd, "cgroup", theirs, sizeof(theirs)) < 0 ||
	    proc_read(ours, 0, "cgroup", own, sizeof(own)) < 0)
		return -ESRCH;

	FOREACH(hierarchy, accounts, ELEMENTSOF(accounts)) {
		const char *group = find_group(hierarchy, theirs);
		const char *present = find_group(hierarchy, own);
		int r = 0;

		if (!group || !present || (legacy && hierarchy->line[0] == '0'))
			continue;
		legacy = true;
		if (strncmp(group, present, strcspn(group, "\n") + 1) != 0)
			r = strstr(group, "/..") ? -ENOENT : enter_group(hierarchy, group, ours);
		if (r < 0)
			return r;
	}
	return 0;
}
