/* SPDX-License-Identifier: MIT */
#include "identity.h"
#include "kernel/proc.h"
#include "util/array.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define KTHREADD_PID 2

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* The files of a task that is gone fail in either way. */
static int task_errno(void)
{
	return errno == ENOENT ? -ESRCH : -errno;
}

static int open_stream(int task_fd, const char *name, FILE **ret)
{
	CLEANUP(closep) int fd = openat(task_fd, name, O_RDONLY | O_CLOEXEC);

	*ret = fd < 0 ? NULL : fdopen(fd, "r");
	if (!*ret)
		return task_errno();
	fd = -1;
	return 0;
}

static void parse_pids(const char *text, struct identity *identity)
{
	for (size_t i = 0; i < NAMESPACE_DEPTH_MAX; i++) {
		char *end;

		identity->pids[i] = (pid_t)strtol(text, &end, 10);
		text = end;
	}
}

/* Line by line, as the list of groups has no useful bound. The kernel escapes the task's name. */
static int read_status(int task_fd, struct identity *identity)
{
	CLEANUP(fclosep) FILE *file = NULL;
	CLEANUP(freep) char *line = NULL;
	uid_t *u = identity->uids;
	gid_t *g = identity->gids;
	bool has_memory = false;
	struct stat owner;
	size_t size = 0;
	int found = 0;
	int r;

	r = open_stream(task_fd, "status", &file);
	if (r < 0)
		return r;

	while (getline(&line, &size, file) > 0) {
		found += sscanf(line, "Tgid: %d", &identity->pid) == 1 ||
		         sscanf(line, "PPid: %d", &identity->ppid) == 1 ||
		         sscanf(line, "Uid: %u %u %u", u, u + 1, u + 2) == 3 ||
		         sscanf(line, "Gid: %u %u %u", g, g + 1, g + 2) == 3 ||
		         sscanf(line, "CapPrm: %" SCNx64, &identity->permitted) == 1 ||
		         sscanf(line, "CapEff: %" SCNx64, &identity->effective) == 1;
		if (strncmp(line, "NSpid:", 6) == 0)
			parse_pids(line + 6, identity);
		has_memory = has_memory || strncmp(line, "VmSize:", 7) == 0;
		if (found == 6)
			break;
	}
	if (found < 6 || fstatat(task_fd, "status", &owner, 0) < 0)
		return -ESRCH;
	if (!has_memory && u[ID_REAL] == 0 &&
	    (identity->pid == KTHREADD_PID || identity->ppid == KTHREADD_PID))
		return -ENOTSUP;

	identity->looks_dumpable = owner.st_uid == u[ID_EFFECTIVE] && owner.st_uid != 0;
	return has_memory ? 0 : -ESRCH;
}

static int read_lineage(int task_fd, const char *name, struct lineage *lineage)
{
	CLEANUP(closep) int fd = openat(task_fd, name, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return task_errno();

	while (lineage->depth < NAMESPACE_DEPTH_MAX) {
		struct stat namespace;
		uid_t owner = 0;
		int parent;

		if (fstat(fd, &namespace) < 0)
			return -errno;
		if (streq(name, "ns/user") && ioctl(fd, NS_GET_OWNER_UID, &owner) < 0)
			return -errno;
		memmove(lineage->levels + 1, lineage->levels,
		        lineage->depth++ * sizeof(lineage->levels[0]));
		lineage->levels[0] = (struct namespace_id){ namespace.st_ino, owner };

		/* The kernel shows no ancestor of our own namespace. */
		parent = ioctl(fd, NS_GET_PARENT);
		if (parent < 0)
			return errno == EPERM ? 0 : -errno;
		close(fd);
		fd = parent;
	}
	return -ELOOP;
}

static int read_root_uid(int task_fd, uid_t *ret)
{
	CLEANUP(fclosep) FILE *file = NULL;
	uid_t inside, outside;
	int r;

	r = open_stream(task_fd, "uid_map", &file);
	if (r < 0)
		return r;
	while (fscanf(file, "%u %u %*u", &inside, &outside) == 2)
		if (inside == 0)
			*ret = outside;
	return 0;
}

int identity_open(pid_t tid)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d", tid);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? task_errno() : fd;
}

int identity_read(int task_fd, struct identity *ret)
{
	struct identity identity = { 0 };
	int r;

	r = read_status(task_fd, &identity);
	if (r >= 0)
		r = read_lineage(task_fd, "ns/user", &identity.user_ns);
	if (r >= 0)
		r = read_lineage(task_fd, "ns/pid", &identity.pid_ns);
	if (r >= 0 && identity.user_ns.depth > 1)
		r = read_root_uid(task_fd, &identity.root_uid);

	/* The links of a task that ended meanwhile read as forbidden. */
	if (r == -EACCES && read_status(task_fd, &identity) == -ESRCH)
		return -ESRCH;
	if (r >= 0)
		*ret = identity;
	return r;
}

static int identity_of_thread(pid_t tid, struct identity *ret)
{
	CLEANUP(closep) int fd = identity_open(tid);

	return fd < 0 ? fd : identity_read(fd, ret);
}

int identity_of(pid_t pid, struct identity *ret)
{
	struct identity other;
	int r = identity_of_thread(pid, ret);

	if (r != -ESRCH)
		return r;
	r = identity_of_thread(proc_live_thread(pid), &other);
	if (r >= 0 && other.pid != pid)
		return -ESRCH;
	if (r >= 0)
		*ret = other;
	return r;
}

int identity_read_groups(int task_fd, gid_t **ret)
{
	CLEANUP(fclosep) FILE *file = NULL;
	CLEANUP(freep) gid_t *groups = NULL;
	size_t capacity = 0;
	int r, n = 0;

	r = open_stream(task_fd, "status", &file);
	if (r < 0)
		return r;
	for (char key[16] = ""; !streq(key, "Groups:");)
		if (fscanf(file, "%*[^\n] %15s", key) != 1)
			return -ESRCH;

	for (gid_t group; fscanf(file, "%u", &group) == 1; groups[n++] = group)
		if (ARRAY_RESERVE(groups, capacity, n + 1) < 0)
			return -ENOMEM;
	*ret = TAKE_PTR(groups);
	return n;
}

/* If it is, its number may be another process's by now. Kernels before 6.5 cannot tell. */
static bool peer_is_gone(int socket_fd)
{
	CLEANUP(closep) int pidfd = -1;
	socklen_t size = sizeof(pidfd);

	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) < 0)
		return errno != ENOPROTOOPT;
	return !pidfd_is_alive(pidfd);
}

int identity_of_peer(int socket_fd, struct identity *ret)
{
	struct identity identity;
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int r;

	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return -errno;
	r = identity_of(peer.pid, &identity);
	if (r < 0)
		return r;
	if (peer_is_gone(socket_fd))
		return -ESRCH;

	/* Since it connected, it may have exec'd a program that is setuid or has capabilities. */
	if (identity.uids[ID_EFFECTIVE] != peer.uid || identity.gids[ID_EFFECTIVE] != peer.gid)
		return -EACCES;
	if (peer.uid != identity.root_uid &&
	    (identity.user_ns.depth == 1 || !identity.looks_dumpable))
		identity.effective = 0;
	*ret = identity;
	return 0;
}

pid_t identity_parent(pid_t pid)
{
	CLEANUP(closep) int fd = identity_open(pid);
	struct identity identity = { 0 };
	int r = fd < 0 ? fd : read_status(fd, &identity);

	return r < 0 ? r : identity.ppid;
}

static bool is_known_as(pid_t candidate, const struct identity *caller, pid_t pid)
{
	CLEANUP(closep) int fd = identity_open(candidate);
	struct identity identity = { 0 };

	return fd >= 0 && read_status(fd, &identity) >= 0 &&
	       identity.pids[caller->pid_ns.depth - 1] == pid &&
	       read_lineage(fd, "ns/pid", &identity.pid_ns) >= 0 &&
	       lineage_contains(&caller->pid_ns, &identity.pid_ns);
}

pid_t identity_translate(const struct identity *caller, pid_t pid)
{
	CLEANUP(closedirp) DIR *proc = NULL;

	if (caller->pid_ns.depth == 1)
		return pid;

	proc = opendir("/proc");
	if (!proc)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t candidate = (pid_t)strtol(entry->d_name, NULL, 10);

		if (candidate > 0 && is_known_as(candidate, caller, pid))
			return candidate;
	}
	return -ESRCH;
}

/* Inode numbers are reused. The owners keep a dead namespace from passing for another user's. */
bool lineage_contains(const struct lineage *outer, const struct lineage *inner)
{
	return outer->depth <= inner->depth &&
	       memcmp(outer->levels, inner->levels, outer->depth * sizeof(outer->levels[0])) == 0;
}

bool pidfd_is_alive(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) == 0;
}
