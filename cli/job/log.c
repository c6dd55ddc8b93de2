/* SPDX-License-Identifier: MIT */
#include "job/log.h"
#include "compat/linux.h"
#include "event/write.h"
#include "target/launch.h"
#include "util/fd.h"
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A minute of the busiest process's events. The rare ones that others rest on get twice the room.
 */
#define QUEUE_MAX (16 * MIB)

static const char *noun(const struct job_log *log)
{
	return log->is_recording ? "recording" : "log";
}

static int expand(struct job_log *log, const char *pattern, pid_t pid, struct error *error)
{
	struct utsname system;
	size_t n = 0;

	uname(&system);
	for (const char *c = pattern; *c; c++) {
		char *end = log->path + n;
		size_t room = sizeof(log->path) - n;

		if (*c != '%' || *++c == '%')
			n += snprintf(end, room, "%c", *c);
		else if (*c == 'h')
			n += snprintf(end, room, "%s", system.nodename);
		else if (*c == 'p')
			n += snprintf(end, room, "%d", pid);
		else if (*c == 'r')
			n += snprintf(end, room, "%" PRId64, MAX(launch_own_rank(), 0));
		else
			return error_set(
				error, -EINVAL,
				"%s knows %%h, %%p, %%r and %%%% (a percent sign), not '%%%.1s'",
				log->is_recording ? "--record" : "-o", c);
		if (n >= sizeof(log->path))
			return error_set(error, -ENAMETOOLONG, "cannot write the %s: %m",
			                 noun(log));
	}
	return 0;
}

int job_log_open(struct job_log *log, const char *pattern, pid_t pid, struct error *error)
{
	enum content content = log->is_recording ? CONTENT_COMPRESSED : CONTENT_LOG;
	int r = expand(log, pattern, pid, error)
	                ?: output_open(&log->output, log->path, content, error);

	if (r == 0 && log->is_recording && !log->output.regular)
		return error_set(error, -EINVAL,
		                 "--record needs a file of its own, which %s is not",
		                 log->output.path);
	return r;
}

void job_log_done(struct job_log *log)
{
	output_done(&log->output);
	buffer_done(&log->lines);
}

static bool has_room(const struct job_log *log, enum event_type type)
{
	size_t queued = log->lines.size - log->n_written;

	if (log->output.regular || type == EVENT_END)
		return true;
	return queued < (event_is_essential(type) ? 2 * QUEUE_MAX : QUEUE_MAX);
}

void job_log_add(struct job_log *log, const struct event *event, const char *line, size_t size)
{
	if (log->output.fd < 0)
		return;
	if (!has_room(log, event->type)) {
		if (log->gap.gap.count++ == 0)
			log->gap.seq = event->seq;
		return;
	}

	if (log->gap.gap.count > 0) {
		log->gap.type = EVENT_GAP;
		log->gap.job_id = event->job_id;
		log->gap.time_ns = event->time_ns;
		log->gap.gap.reason = GAP_SLOW_READER;
		if (event_write(&log->gap, &log->lines) == 0)
			log->gap.gap.count = 0;
	}
	if (event->type == EVENT_START)
		log->gap.pid = event->pid;

	if (line) {
		buffer_append(&log->lines, line, size);
		buffer_append_text(&log->lines, "\n");
	} else if (event_write(event, &log->lines) < 0) {
		log->lines.failed = true;
	}
}

static int write_to_file(struct job_log *log)
{
	int fd = log->output.fd;
	off_t before = lseek(fd, 0, SEEK_END), written;
	int r = fd_write_all(fd, log->lines.data, log->lines.size);
	const char *newline;

	log->n_written = log->lines.size;
	if (r == 0)
		return 0;

	written = lseek(fd, 0, SEEK_END) - before;
	newline = memrchr(log->lines.data, '\n', CLAMP(written, 0, (off_t)log->lines.size));
	if (ftruncate(fd, before + (newline ? newline + 1 - log->lines.data : 0)) < 0)
		return -errno;
	return r;
}

/*
 * O_NONBLOCK on standard output would be the command's too. But a pipe that polls writable takes
 * PIPE_BUF bytes at once, and in one piece, so that the command's output falls between lines.
 */
static int write_to_stream(struct job_log *log)
{
	struct pollfd stream = { .fd = log->output.fd, .events = POLLOUT };

	while (log->n_written < log->lines.size && poll(&stream, 1, 0) > 0) {
		const char *start = log->lines.data + log->n_written;
		size_t size = MIN(log->lines.size - log->n_written, PIPE_BUF);
		const char *newline = memrchr(start, '\n', size);
		ssize_t n = write(stream.fd, start, newline ? (size_t)(newline + 1 - start) : size);

		if (n < 0)
			return errno == EAGAIN ? 0 : -errno;
		log->n_written += n;
	}
	return 0;
}

static int write_lines(struct job_log *log, struct error *error)
{
	int r = output_begin(&log->output, error);

	if (r < 0)
		return r;
	r = log->lines.failed     ? -ENOMEM
	    : log->output.regular ? write_to_file(log)
	                          : write_to_stream(log);
	if (r < 0)
		return error_set(error, r, "cannot write the %s %s: %m", noun(log), log->path);

	if (log->n_written >= log->lines.size / 2) {
		buffer_consume(&log->lines, log->n_written);
		log->n_written = 0;
	}
	return 0;
}

int job_log_flush(struct job_log *log, struct error *error)
{
	bool due = job_log_fd(log) >= 0 || (log->lines.failed && log->output.fd >= 0);
	int r = due ? write_lines(log, error) : 0;

	if (r < 0)
		closep(&log->output.fd);
	if (log->output.fd < 0)
		log->lines.size = 0;
	return r;
}

int job_log_fd(const struct job_log *log)
{
	return log->n_written < log->lines.size ? log->output.fd : -1;
}

_Noreturn static void deliver_rest(const struct job_log *log)
{
	sigset_t none;

	dup2(log->output.fd, STDIN_FILENO);
	compat_close_from(STDIN_FILENO + 1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	_exit(fd_write_all(STDIN_FILENO, log->lines.data + log->n_written,
	                   log->lines.size - log->n_written) < 0);
}

int job_log_hand_over(struct job_log *log, struct error *error)
{
	pid_t pid = fork();

	if (pid < 0)
		return error_set(error, -errno, "cannot finish the log %s: %m", log->path);
	if (pid == 0)
		deliver_rest(log);
	log->n_written = log->lines.size;
	return 0;
}
