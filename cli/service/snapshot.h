/* SPDX-License-Identifier: MIT */
#pragma once

/* The daemon's running jobs as they stand. */

#include "cli.h"
#include "insight/study.h"
#include "view/text.h"
#include <jansson.h>

/* Start from zeros. */
struct snapshot {
	json_t *listing; /* the reply to List */
	struct run run;
};

void snapshot_done(struct snapshot *snapshot);

/* One job, or with pid 0 all that the caller may see. Returns an exit status. */
int snapshot_take(struct snapshot *snapshot, const struct cli *cli, pid_t pid);

/* The name of the user whose process it is. */
struct phrase snapshot_user(const struct snapshot *snapshot, const struct run_job *job);

/* `detailed` adds each process's latest `status`. Returns an exit status. */
int snapshot_print_json(const struct snapshot *snapshot, bool detailed);

/* "tracking", "no loop". Before its first status a process is "searching". */
const char *activity_words(const struct event_status *status);

/* As study_init(), of the loop that a process is in now. The process may be NULL. */
int snapshot_study(const struct snapshot *snapshot, const struct run_process *process,
                   struct study *study);
