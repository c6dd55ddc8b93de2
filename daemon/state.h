/* SPDX-License-Identifier: MIT */
#pragma once

/* What the daemon holds open from its start: the programs that it runs, and its state directory. */

#include "util/error.h"

#define STATE_DEFAULT "/var/lib/phased"

/* Without a state directory, all but the first are -1. */
struct state {
	int worker_fd;
	int keeper_fd;
	int running_fd; /* see store.h */
	int history_fd; /* see history.h */
};

#define STATE_NONE ((struct state){ -1, -1, -1, -1 })

/* The path may be NULL. Makes the directory, and locks it against other daemons. */
int state_open(struct state *state, const char *path, struct error *error);
void state_done(struct state *state);
