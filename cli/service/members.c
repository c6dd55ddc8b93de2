/* SPDX-License-Identifier: MIT */
#include "service/members.h"
#include "cli.h"
#include "kernel/cgroup.h"
#include "util/fd.h"
#include "util/map.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static int find_roots(const struct map *members, struct pids *ret)
{
	struct proc_stat stat;

	MAP_FOREACH(bool, member, members) {
		pid_t pid = (pid_t)map_key(member);

		if (pid != getpid() && proc_read_stat(pid, 0, &stat) == 0 &&
		    !map_find(members, stat.ppid) && pids_add(ret, pid) < 0)
			return cli_fail("out of memory");
	}
	if (ret->count == 0)
		return cli_fail("no process runs there");
	qsort(ret->items, ret->count, sizeof(pid_t), compare_pids);
	return EXIT_SUCCESS;
}

static int read_cgroup(int parent_fd, const char *path, struct map *members)
{
	CLEANUP(closedirp) DIR *folder = folder_list(parent_fd, path);
	int fd = folder ? openat(dirfd(folder), "cgroup.procs", O_RDONLY | O_CLOEXEC) : -1;
	CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		return -errno;
	for (pid_t pid; fscanf(file, "%d", &pid) == 1;)
		if (pid > 0 && !map_ensure(members, pid))
			return -ENOMEM;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") &&
		    !streq(entry->d_name, "..") &&
		    read_cgroup(dirfd(folder), entry->d_name, members) == -ENOMEM)
			return -ENOMEM;
	return 0;
}

int members_of_cgroup(const char *path, struct pids *ret)
{
	CLEANUP(map_done) struct map members = MAP_OF(bool);
	char mounted[PATH_MAX];
	int r = read_cgroup(AT_FDCWD, path, &members);

	snprintf(mounted, sizeof(mounted), CGROUP_ROOT "/%s", path);
	if (r == -ENOENT)
		r = read_cgroup(AT_FDCWD, mounted, &members);
	if (r < 0)
		return cli_fail("cannot read the cgroup %s: %s; give its folder under " CGROUP_ROOT,
		                path, strerror(-r));
	return find_roots(&members, ret);
}

/* 0 where it cannot be read. */
static ino_t namespace_of(pid_t pid)
{
	CLEANUP(closep) int fd = proc_open(pid, 0, "ns/pid", O_PATH);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 ? status.st_ino : 0;
}

int members_of_container(pid_t pid, struct pids *ret)
{
	CLEANUP(map_done) struct map members = MAP_OF(bool);
	CLEANUP(closedirp) DIR *proc = opendir("/proc");
	ino_t namespace = namespace_of(pid);

	if (!proc || namespace == 0)
		return cli_fail("process %d does not exist, or is not yours to look at", pid);
	if (namespace == namespace_of(getpid()))
		return cli_fail(
			"process %d has no pid namespace of its own; give its cgroup, or leave out --container",
			pid);

	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t other = (pid_t)strtol(entry->d_name, NULL, 10);

		if (other > 0 && namespace_of(other) == namespace && !map_ensure(&members, other))
			return cli_fail("out of memory");
	}
	return find_roots(&members, ret);
}
