/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds and starts the worker's program. */

#include "util/error.h"
#include <sys/types.h>

/* The broker holds it open, so an upgrade cannot pair it with a worker of another version. */
int program_open(struct error *error);

/* The worker gets `channel_fd` as WORKER_FD. */
int program_spawn(int program_fd, int channel_fd, pid_t *ret);
