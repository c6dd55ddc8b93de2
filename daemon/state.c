/* SPDX-License-Identifier: MIT */
#include "state.h"
#include "history/setup.h"
#include "program.h"
#include "util/fd.h"
#include "worker/worker.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* What is stored there authorises jobs, so nobody else may have put it there. */
static int open_folder(int top_fd, const char *path, const char *name, int *ret,
                       struct error *error)
{
	struct stat status;

	*ret = folder_open(top_fd, name, 0700, O_NOFOLLOW);
	if (*ret < 0 || fstat(*ret, &status) < 0)
		return error_set(error, -errno,
		                 "cannot use %s/%s: %m; give --state-dir another path", path, name);
	if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
		return error_set(
			error, -EPERM,
			"%s/%s is not the daemon's alone; make uid %u its owner, with mode 700",
			path, name, geteuid());
	return 0;
}

int state_open(struct state *state, const char *path, struct error *error)
{
	CLEANUP(closep) int top_fd = -1;
	int r;

	state->worker_fd = program_open(WORKER_NAME, error);
	if (state->worker_fd < 0 || !path)
		return MIN(state->worker_fd, 0);
	state->keeper_fd = program_open(KEEPER_NAME, error);
	if (state->keeper_fd < 0)
		return state->keeper_fd;

	top_fd = folder_open(AT_FDCWD, path, 0700, 0);
	if (top_fd < 0)
		return error_set(error, top_fd, "cannot use %s: %m; give --state-dir another path",
		                 path);
	r = open_folder(top_fd, path, "running", &state->running_fd, error)
	            ?: open_folder(top_fd, path, "history", &state->history_fd, error);
	if (r == 0 && flock(state->running_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(
			error, -EBUSY,
			"another daemon uses %s; stop it, or give --state-dir another path", path);
	return r;
}

void state_done(struct state *state)
{
	closep(&state->worker_fd);
	closep(&state->keeper_fd);
	closep(&state->running_fd);
	closep(&state->history_fd);
}
