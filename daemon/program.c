/* SPDX-License-Identifier: MIT */
#include "program.h"
#include "compat/systemd.h"
#include "log.h"
#include "packet.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int open_in(const char *folder, const char *way, const char *name)
{
	CLEANUP(freep) char *path = NULL;

	return asprintf(&path, "%s/%s/%s", folder, way, name) < 0 ? -1
	                                                          : open(path, O_PATH | O_CLOEXEC);
}

/* Beside the broker, as in the build tree; or in an unpacked package; or where it is installed. */
int program_open(const char *name, struct error *error)
{
	CLEANUP(closep) int fd = -1;
	char broker[PATH_MAX] = "";
	int r;

	if (readlink("/proc/self/exe", broker, sizeof(broker) - 1) > 0) {
		const char *folder = dirname(broker);

		fd = open_in(folder, ".", name);
		if (fd < 0)
			fd = open_in(folder, "../libexec", name);
	}
	if (fd < 0)
		fd = open_in(PHASED_LIBEXEC, ".", name);

	/* Clear of the descriptors that spawn() replaces. */
	r = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, PROGRAM_FD + 1);
	if (r < 0)
		return error_set(error, -errno,
		                 "cannot open " PHASED_LIBEXEC
		                 "/%s: %m; install it, or keep %s beside phased",
		                 name, name);
	return r;
}

/* In a session of its own, so that a terminal's interrupt reaches the broker alone. */
static int spawn(int program_fd, const char *name, int channel_fd, pid_t *ret)
{
	char *arguments[] = { (char *)name, NULL };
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

	r = posix_spawn_file_actions_adddup2(&actions, channel_fd, PROGRAM_FD);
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

static int on_exit_of(sd_event_source *source, const siginfo_t *info, void *context)
{
	struct program *program = context;

	if (info->si_code != CLD_EXITED)
		log_line(LOG_WARNING, "%s %d ended by signal %d (%s)", program->name, program->pid,
		         info->si_status, strsignal(info->si_status));
	program->child = sd_event_source_unref(program->child);
	return 0;
}

int program_start(struct program *program, sd_event *event, int program_fd,
                  const struct program_config *config)
{
	CLEANUP(closep) int ours = -1, theirs = -1;
	int pair[2], r;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	ours = pair[0];
	theirs = pair[1];

	r = packet_send(ours, config->setup, config->setup_size, config->fds, config->n_fds);
	if (r >= 0)
		r = sd_event_add_io(event, &program->channel, ours, EPOLLIN, config->on_channel,
		                    program);
	if (r < 0)
		return r;
	sd_event_source_set_io_fd_own(program->channel, true);
	ours = -1;

	program->name = config->name;
	r = spawn(program_fd, config->name, theirs, &program->pid);
	if (r < 0)
		return r;
	r = sd_event_add_child(event, &program->child, program->pid, WEXITED, on_exit_of, program);
	if (r < 0) {
		kill(program->pid, SIGKILL);
		waitpid(program->pid, NULL, 0);
	}
	return MIN(r, 0);
}

void program_kill(struct program *program)
{
	if (program->child)
		kill(program->pid, SIGKILL); /* it is ours until it has been waited for */
}

void program_done(struct program *program)
{
	program_kill(program);
	program->child = compat_source_drop(program->child);
	program->channel = compat_source_drop(program->channel);
}
