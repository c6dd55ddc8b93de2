/* SPDX-License-Identifier: MIT */
#include "packet.h"
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(HANDLE_FDS_MAX * sizeof(int))];
};

int packet_send(int socket_fd, const void *data, size_t size, const int *fds, size_t n_fds)
{
	union rights control = { .space = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ (void *)data, size },
		.msg_iovlen = 1,
	};
	ssize_t n;

	if (n_fds > 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
		memcpy(control.space + CMSG_LEN(0), fds, n_fds * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
	}
	n = TEMP_FAILURE_RETRY(sendmsg(socket_fd, &message, MSG_NOSIGNAL));
	return n < 0 ? -errno : (int)n;
}

int packet_receive(int socket_fd, void *data, size_t size, int *fds)
{
	union rights control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ data, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC));
	size_t n_fds = 0;

	if (n <= 0)
		return n < 0 ? -errno : -EPIPE;
	if (CMSG_FIRSTHDR(&message)) {
		n_fds = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds, control.space + CMSG_LEN(0), n_fds * sizeof(int));
	}
	if ((size_t)n == size && !(message.msg_flags & MSG_CTRUNC))
		return (int)n_fds;

	FOREACH(fd, fds, n_fds)
		close(*fd);
	return (size_t)n == size ? -EMFILE : -EBADMSG;
}
