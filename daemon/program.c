/* SPDX-License-Identifier: MIT */
#include "program.h"
#include "util/fd.h"
#include "worker/worker.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#define INSTALLED PHASED_LIBEXEC "/" WORKER_NAME

/* As in the build tree. */
static int open_beside_broker(void)
{
	char broker[PATH_MAX] = "", path[PATH_MAX + sizeof(WORKER_NAME)];

	if (readlink("/proc/self/exe", broker, sizeof(broker) - 1) < 0)
		return -1;
	snprintf(path, sizeof(path), "%s/" WORKER_NAME, dirname(broker));
	return open(path, O_PATH | O_CLOEXEC);
}

int program_open(struct error *error)
{
	CLEANUP(closep) int fd = open_beside_broker();
	int r;

	if (fd < 0)
		fd = open(INSTALLED, O_PATH | O_CLOEXEC);

	/* Clear of the descriptors that program_spawn() replaces. */
	r = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD + 1);
	if (r < 0)
		return error_set(error, -errno,
		                 "cannot open " INSTALLED ": %m; install it, or keep " WORKER_NAME
		                 " beside phased");
	return r;
}

/* In a session of its own, so that a terminal's interrupt reaches the broker alone. */
int program_spawn(int program_fd, int channel_fd, pid_t *ret)
{
	char *arguments[] = { (char *)WORKER_NAME, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	char path[32];
	int r;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", program_fd);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	r = posix_spawn_file_actions_adddup2(&actions, channel_fd, WORKER_FD);
	if (r == 0)
		r = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR,
		                                     0);
	if (r == 0)
		r = posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
	if (r == 0)
		r = posix_spawn(ret, path, &actions, &attributes, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}
