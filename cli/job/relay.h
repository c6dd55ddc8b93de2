/* SPDX-License-Identifier: MIT */
#pragma once

/* Makes signals reach a child, and its fate reach our parent, as if phasectl were not between. */

#include "job/child.h"

struct relay {
	int signal_fd; /* poll it, and call relay_dispatch() */
	int witness_fd;
	pid_t witness;
	int stop_signal;  /* that job control sent us, until SIGCONT */
	bool told_to_end; /* by a signal with which people and schedulers end a program */
	struct inherited_signals inherited;
};

#define RELAY_NONE ((struct relay){ .signal_fd = -1, .witness_fd = -1 })

/* Takes over every signal. Call it before the child is forked, and relay_start() after. */
int relay_init(struct relay *relay);

/* `argv` is any tail of the process's arguments. */
int relay_start(struct relay *relay, char **argv);
void relay_done(struct relay *relay);

void relay_dispatch(struct relay *relay, const struct child *child);

/* Dies of the signal that a wait status names, or returns its exit status. */
int relay_exit(int wait_status);
