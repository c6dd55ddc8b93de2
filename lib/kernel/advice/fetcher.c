/* SPDX-License-Identifier: MIT */

/*
 * The child is cloned from a thread and never execs, so it makes nothing but system calls. It
 * raises no signal at its end, and so is hidden from whatever else in the process waits.
 */

#include "kernel/advice/fetcher.h"
#include "compat/linux.h"
#include "kernel/cgroup.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel silently cuts each range to the device's readahead size, which is this by default. */
#define PIECE_SIZE (128 * KIB)

#define STACK_SIZE (256 * KIB)

struct birth {
	const struct fetcher *fetcher;
	int socket_fd;
};

/* The last of the four is the one for files. */
static bool parse_id(const char *status, const char *key, unsigned *ret)
{
	const char *at = strstr(status, key);
	char *end = at ? (char *)at + strlen(key) : NULL;

	for (int i = 0; end && i < 4; i++)
		*ret = (unsigned)strtoul(end, &end, 10);
	return end;
}

int fetcher_init(struct fetcher *fetcher, int proc_fd)
{
	char status[8192], *at;

	*fetcher = (struct fetcher){ .proc_fd = proc_fd, .pidfd = -1, .socket_fd = -1 };
	fetcher->root_fd = openat(proc_fd, "root", O_PATH | O_CLOEXEC);
	if (fetcher->root_fd < 0)
		return -errno;
	if (file_read_text(proc_fd, "status", status, sizeof(status)) < 0)
		return -ESRCH;

	at = strstr(status, "\nGroups:");
	if (!at || !parse_id(status, "\nUid:", &fetcher->uid) ||
	    !parse_id(status, "\nGid:", &fetcher->gid))
		return -ESRCH;
	at += strlen("\nGroups:");
	while (fetcher->n_groups < FETCHER_GROUPS_MAX && at[strspn(at, " \t")] > '\n')
		fetcher->groups[fetcher->n_groups++] = (gid_t)strtoul(at, &at, 10);
	return 0;
}

static void end_child(struct fetcher *fetcher)
{
	closep(&fetcher->socket_fd);
	if (fetcher->pidfd < 0)
		return;

	compat_pidfd_end(fetcher->pidfd);
	closep(&fetcher->pidfd);
}

void fetcher_done(struct fetcher *fetcher)
{
	end_child(fetcher);
	closep(&fetcher->root_fd);
}

/* The C library's calls would ask the parent's other threads to follow. */
static bool drop_rights(const struct fetcher *fetcher)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	uid_t uid = fetcher->uid;
	gid_t gid = fetcher->gid;

	return (syscall(SYS_setgroups, fetcher->n_groups, fetcher->groups) == 0 ||
	        geteuid() == uid) &&
	       syscall(SYS_setresgid, gid, gid, gid) == 0 &&
	       syscall(SYS_setresuid, uid, uid, uid) == 0 &&
	       syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

/* Merely opening a device can act on it. */
static int open_regular(int root_fd, const char *path)
{
	CLEANUP(closep) int fd = compat_open_in_root(root_fd, path, O_PATH, false);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return compat_open_in_root(root_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, false);
}

static int64_t read_ahead(int root_fd, const struct fetch *fetch)
{
	CLEANUP(closep) int fd = -1;
	int64_t bytes = 0;

	FOREACH(range, fetch->ranges, fetch->n_ranges) {
		if (range == fetch->ranges || range->path != range[-1].path) {
			closep(&fd);
			fd = open_regular(root_fd, fetch->paths + range->path);
		}
		for (uint64_t at = 0; fd >= 0 && at < range->bytes; at += PIECE_SIZE)
			posix_fadvise(fd, (off_t)(range->offset + at),
			              (off_t)MIN(range->bytes - at, PIECE_SIZE),
			              POSIX_FADV_WILLNEED);
		bytes += fd >= 0 ? range->bytes : 0;
	}
	return bytes ?: -ENOENT;
}

static int serve(void *context)
{
	const struct birth *birth = context;
	int root_fd = birth->fetcher->root_fd, socket_fd = birth->socket_fd;
	unsigned low = MIN(root_fd, socket_fd), high = MAX(root_fd, socket_fd);
	struct fetch fetch;

	compat_close_range(0, low);
	compat_close_range(low + 1, high);
	compat_close_from(high + 1);
	if (!drop_rights(birth->fetcher))
		return EXIT_FAILURE;

	prctl(PR_SET_NAME, "phased-fetch");
	while (read(socket_fd, &fetch, sizeof(fetch)) == sizeof(fetch)) {
		int64_t result = read_ahead(root_fd, &fetch);

		if (write(socket_fd, &result, sizeof(result)) < 0)
			break;
	}
	return EXIT_SUCCESS;
}

static int start_child(struct fetcher *fetcher)
{
	CLEANUP(freep) char *stack = malloc(STACK_SIZE);
	CLEANUP(closep) int far_fd = -1;
	int pair[2];
	pid_t pid;

	if (!stack || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	fetcher->socket_fd = pair[0];
	far_fd = pair[1];
	pid = clone(serve, stack + STACK_SIZE, CLONE_PIDFD, &(struct birth){ fetcher, far_fd },
	            &fetcher->pidfd);
	if (pid < 0)
		return -errno;
	return cgroup_join(fetcher->proc_fd, pid) < 0 ? -EXDEV : 0;
}

static int64_t exchange(struct fetcher *fetcher, const struct fetch *fetch, int hangup_fd)
{
	struct pollfd fds[] = { { fetcher->socket_fd, POLLIN, 0 }, { hangup_fd, 0, 0 } };
	int64_t result;

	if (send(fetcher->socket_fd, fetch, sizeof(*fetch), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(poll(fds, ELEMENTSOF(fds), -1)) < 0 ||
	    recv(fetcher->socket_fd, &result, sizeof(result), MSG_DONTWAIT) != sizeof(result))
		return -ECHILD;
	return result;
}

int64_t fetcher_fetch(struct fetcher *fetcher, const struct fetch *fetch, int hangup_fd)
{
	int64_t r = fetcher->pidfd < 0 ? start_child(fetcher) : 0;

	if (r == 0)
		r = exchange(fetcher, fetch, hangup_fd);
	if (r < 0 && r != -ENOENT)
		end_child(fetcher);
	return r;
}
