/* SPDX-License-Identifier: MIT */
#include "command.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/parse.h"
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMENT_MARK "phased: "
#define COMMENT_JOINT "; "

static pid_t spawn(const char *const *words, int output_fd)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int r;

	posix_spawn_file_actions_init(&actions);
	r = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO) ?: posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ?: posix_spawnp(&pid, *words, &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	return r == 0 ? pid : -1;
}

/* Returns whether it succeeded in time, and the first line of its output. */
static bool run(const char *const *words, int timeout_ms, char *text, size_t size)
{
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + timeout_ms * NS_PER_MS;
	CLEANUP(closep) int fd = -1;
	int ends[2], status = -1;
	size_t held = 0;
	ssize_t n = 1;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	fd = ends[0];
	pid = spawn(words, ends[1]);
	close(ends[1]);
	if (pid < 0)
		return false;

	while (n > 0 && held + 1 < size &&
	       poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
	            (int)(less_by(end_ns, clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS)) > 0) {
		n = read(fd, text + held, size - 1 - held);
		held += MAX(n, 0);
	}
	if (n != 0)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	text[held] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return n == 0 && status == 0;
}

static bool ask(const char *job, const char *format, int timeout_ms, char *text, size_t size)
{
	return run((const char *[]){ "squeue", "-h", "-j", job, "-o", format, NULL }, timeout_ms,
	           text, size);
}

uint64_t command_read_limit(const char *job, int timeout_ms)
{
	char text[64];
	double left_ns;

	/* The time that is left, since the controller's clock is not ours. */
	if (!ask(job, "%L", timeout_ms, text, sizeof(text)) ||
	    parse_time_left(text, 0, &left_ns) < 0)
		return 0;
	return left_ns < 0x1p62 ? clock_ns(CLOCK_REALTIME) + (uint64_t)left_ns : UINT64_MAX;
}

void command_comment(const char *job, const char *text)
{
	char old[1024], update[2 * sizeof(old)], which[32], *mark;

	if (!ask(job, "%k", COMMAND_TIMEOUT_MS, old, sizeof(old)))
		return;
	mark = strstr(old, COMMENT_JOINT COMMENT_MARK);
	if (mark)
		*mark = '\0';
	if (streq(old, "(null)") || strncmp(old, COMMENT_MARK, strlen(COMMENT_MARK)) == 0)
		*old = '\0';

	snprintf(which, sizeof(which), "JobId=%s", job);
	snprintf(update, sizeof(update), "Comment=%s%s" COMMENT_MARK "%s", old,
	         *old ? COMMENT_JOINT : "", text);
	run((const char *[]){ "scontrol", "update", which, update, NULL }, COMMAND_TIMEOUT_MS, old,
	    sizeof(old));
}

bool command_signal(const char *job, const char *step, int signal)
{
	char option[32], which[64], text[256];

	snprintf(option, sizeof(option), "--signal=%d", signal);
	snprintf(which, sizeof(which), "%s.%s", job, step);
	return run((const char *[]){ "scancel", option, which, NULL }, COMMAND_TIMEOUT_MS, text,
	           sizeof(text));
}
