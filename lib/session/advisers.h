/* SPDX-License-Identifier: MIT */
#pragma once

/* The sockets to the helpers that pass advice to the kernel, one for each process advised. */

#include "source/live/live.h"

struct advisers {
	struct handle_provider *provider;
	struct live *live;
	struct map fds; /* by pid */
};

void advisers_done(struct advisers *advisers);

int advisers_send(struct advisers *advisers, const struct advice_request *request,
                  const struct fetch *fetch);

/* Takes one result that has come back. False if there is none. */
bool advisers_receive(struct advisers *advisers, struct advice_result *ret);

/* For a process that has exec'd or ended. */
void advisers_close(struct advisers *advisers, pid_t pid);
