/* SPDX-License-Identifier: MIT */
#pragma once

/* Messages of one fixed size, with descriptors, over a SOCK_SEQPACKET socket. */

#include "kernel/handle.h"

/* Returns the number of bytes sent, which on a stream may be fewer. */
int packet_send(int socket_fd, const void *data, size_t size, const int *fds, size_t n_fds);

/*
 * Returns the number of descriptors, of which `fds` has room for HANDLE_FDS_MAX. -EPIPE at the end,
 * -EBADMSG for another size, -EMFILE if descriptors were lost.
 */
int packet_receive(int socket_fd, void *data, size_t size, int *fds);
