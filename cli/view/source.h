/* SPDX-License-Identifier: MIT */
#pragma once

/* What an argument in the place of a PID or LOG stands for. Errors are printed. */

#include "cli.h"
#include "log/folder.h"
#include "util/error.h"
#include <sys/types.h>

/* Start from zeros. Without logs, it is a live job, or for a pid of 0 all of them. */
struct source {
	pid_t pid;
	struct log_names logs;
	bool stored;  /* the logs are ids in the daemon's history, and no paths */
	char *folder; /* that they are in */
};

void source_done(struct source *source);

/* The process id that an argument spells, or 0. A log with such a name is given as ./123. */
pid_t view_parse_pid(const char *argument);

/*
 * In this order: a process that is attached, a file or folder, a past job, any other process.
 * The argument may be NULL. Returns an exit status.
 */
int source_find(const struct cli *cli, const char *argument, struct source *source);

/* Opens one of its logs, also "-". It prints nothing. */
int source_open(const struct cli *cli, const struct source *source, size_t index, int flags,
                struct error *error);
