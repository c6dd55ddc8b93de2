/* SPDX-License-Identifier: MIT */
#include "kernel/handle.h"
#include "util/fd.h"
#include <errno.h>

void handle_reply_done(struct handle_reply *reply)
{
	FOREACH(fd, reply->fds, reply->n_fds)
		closep(fd);
	reply->n_fds = 0;
}

int handle_open_fd(struct handle_provider *provider, const struct handle_request *request)
{
	CLEANUP(handle_reply_done) struct handle_reply reply = { 0 };
	int r = provider->open(provider, request, &reply);

	if (r < 0)
		return r;
	return reply.n_fds == 1 ? TAKE_FD(reply.fds[0]) : -EPROTO;
}
