/* SPDX-License-Identifier: MIT */
#include "session/advisers.h"
#include "util/fd.h"
#include <errno.h>
#include <sys/socket.h>

void advisers_done(struct advisers *advisers)
{
	MAP_FOREACH(int, fd, &advisers->fds)
		closep(fd);
	map_done(&advisers->fds);
}

static int adviser_of(struct advisers *advisers, pid_t pid)
{
	struct handle_request request = { .kind = HANDLE_ADVISER, .pid = pid, .tid = pid };
	int *known = map_find(&advisers->fds, pid);
	CLEANUP(closep) int fd = -1;
	int r;

	if (known)
		return *known;
	fd = handle_open_fd(advisers->provider, &request);
	r = fd < 0 ? fd : live_wake_on(advisers->live, fd);
	if (r < 0)
		return r;
	known = map_ensure(&advisers->fds, pid);
	if (!known)
		return -ENOMEM;
	*known = TAKE_FD(fd);
	return *known;
}

int advisers_send(struct advisers *advisers, const struct advice_request *request,
                  const struct fetch *fetch)
{
	struct advice_message message;
	size_t size = fetch ? sizeof(message) : sizeof(message.request);
	int fd = adviser_of(advisers, request->pid);

	if (fd < 0)
		return fd;

	message.request = *request;
	if (fetch)
		message.fetch = *fetch;
	return send(fd, &message, size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

bool advisers_receive(struct advisers *advisers, struct advice_result *ret)
{
	MAP_FOREACH(int, fd, &advisers->fds)
		if (recv(*fd, ret, sizeof(*ret), MSG_DONTWAIT) == sizeof(*ret))
			return true;
	return false;
}

void advisers_close(struct advisers *advisers, pid_t pid)
{
	int *fd = map_find(&advisers->fds, pid);

	if (!fd)
		return;
	closep(fd);
	map_remove(&advisers->fds, pid);
}
