/* SPDX-License-Identifier: MIT */
#include "task.h"
#include "client/protocol.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>

/* For a daemon that restarts, and for one that is absent or full. */
#define RETRY_NS (500 * NS_PER_MS)
#define RETRY_LATER_NS (30 * NS_PER_S)

/* In the flags of /proc/PID/stat. */
#define PF_FORKNOEXEC 0x40

void task_done(struct task *task)
{
	client_free(TAKE_PTR(task->client));
	thinner_done(&task->thinner);
}

/* Before that it has slurmstepd's memory, which is not the user's to see. */
static bool has_execd(pid_t pid)
{
	char path[32], text[1024];
	unsigned flags;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return file_read_text(AT_FDCWD, path, text, sizeof(text)) > 0 && strrchr(text, ')') &&
	       sscanf(strrchr(text, ')'), ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
	       !(flags & PF_FORKNOEXEC);
}

static int task_connect(struct task *task, struct task_config *config, struct error *error)
{
	int r = client_connect(config->socket, &task->client, error);

	if (r < 0)
		return r;
	if (task->resumed)
		return client_post(task->client, "Watch", json_pack("{s:i}", "pid", task->pid),
		                   true, error);
	return client_post(task->client, "Attach",
	                   json_pack("{s:i, s:o}", "pid", task->pid, "options",
	                             protocol_options_to_json(&config->options)),
	                   true, error);
}

static void task_take(struct task *task, struct event *event)
{
	if (event->type == EVENT_END && !streq(event->end.reason, END_DAEMON_STOPPED))
		task->retry_ns = UINT64_MAX;
	task->started = true;
	if (task->all.emit)
		event_emit(&task->all, event);
	thinner_add(&task->thinner, event);
}

/* Returns -EAGAIN while the stream goes on. */
static int task_read(struct task *task, struct task_config *config, struct error *error)
{
	struct event event;
	const char *line;
	size_t size;
	int r;

	task->thinner.sink = config->stored;
	while ((r = client_next(task->client, 0, &line, &size, error)) > 0)
		if (event_parse(&config->parser, line, size, &event, NULL) == 0)
			task_take(task, &event);
	return r;
}

int task_advance(struct task *task, struct task_config *config, struct error *error)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int r = 0;

	if (!task->client && now_ns < task->retry_ns)
		return 0;
	if (!task->client && kill(task->pid, 0) < 0 && errno == ESRCH)
		r = -ESRCH;
	else if (!task->client && !has_execd(task->pid))
		return 0;
	else if (!task->client)
		r = task_connect(task, config, error);
	r = r ?: task_read(task, config, error);
	if (r == -EAGAIN)
		return 0;

	client_free(TAKE_PTR(task->client));
	task->resumed = r == -EEXIST;
	if (r == -ESRCH || r == -EPERM)
		task->retry_ns = UINT64_MAX;
	else if (task->retry_ns != UINT64_MAX)
		task->retry_ns = now_ns + (task->resumed                   ? 0
		                           : task->started && r != -EDQUOT ? RETRY_NS
		                                                           : RETRY_LATER_NS);
	return r == -ESRCH || r == -EEXIST || r == -ENOENT ? 0 : r;
}

void task_detach(const struct task *task, const struct task_config *config)
{
	CLEANUP(client_freep) struct client *caller = NULL;

	if (task->client && task->started && client_connect(config->socket, &caller, NULL) == 0)
		client_post(caller, "Detach", json_pack("{s:i}", "pid", task->pid), false, NULL);
}
