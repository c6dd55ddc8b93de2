/* SPDX-License-Identifier: MIT */
#pragma once

/* What the `start` event says about the machine and the command. */

#include "event/job.h"
#include <sys/types.h>
#include <sys/utsname.h>

#define HOST_WORDS_MAX 256

struct host {
	struct utsname names;
	char boot_id[40];
	char cpu[128];
	char command_text[8 * KIB]; /* a longer command is cut, so that its event stays small */
	const char *command[HOST_WORDS_MAX];
};

/* The model of this machine's CPU. */
void host_cpu(char *ret, size_t size);

/* `command` may be NULL, for that of the process. The result borrows from `host`. */
struct event_start host_describe(struct host *host, pid_t pid, const char *const *command);
