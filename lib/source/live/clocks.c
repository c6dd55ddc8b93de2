/* SPDX-License-Identifier: MIT */
#include "source/live/clocks.h"
#include "util/array.h"
#include "util/fd.h"
#include <errno.h>
#include <sys/ioctl.h>

void clocks_done(struct clocks *clocks)
{
	FOREACH(fd, clocks->fds, clocks->n_fds)
		closep(fd);
	free(clocks->fds);
	clocks->fds = NULL;
	clocks->n_fds = clocks->capacity = 0;
}

int clocks_add(struct clocks *clocks, pid_t pid, pid_t tid)
{
	struct handle_request request = {
		.kind = HANDLE_CLOCK,
		.pid = pid,
		.tid = tid,
		.period_ns = clocks->period_ns,
	};
	CLEANUP(closep) int fd = handle_open_fd(clocks->intake->provider, &request);
	int r;

	if (fd < 0)
		return intake_note_shortage(clocks->intake, fd);
	r = ARRAY_RESERVE(clocks->fds, clocks->capacity, clocks->n_fds + 1);
	if (r < 0)
		return r;
	if (ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return -errno;

	/* Kept even after its thread has ended, because the inherited copies go with it. */
	clocks->fds[clocks->n_fds++] = TAKE_FD(fd);
	return 0;
}

void clocks_set_period(struct clocks *clocks, uint64_t period_ns)
{
	clocks->period_ns = period_ns;
	FOREACH(fd, clocks->fds, clocks->n_fds)
		ioctl(*fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}
