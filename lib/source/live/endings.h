/* SPDX-License-Identifier: MIT */
#pragma once

/* How processes ended, where BPF does not tell. */

#include "model/record.h"
#include "util/map.h"

struct endings {
	uint64_t oom_kills;           /* the machine's count, at the last look */
	uint64_t oom_kills_accounted; /* up to here they hit others, or are known */
	uint64_t next_look_ns;
};

/* Call it often, with a map whose keys are the pids of the job. */
void endings_watch(struct endings *endings, const struct map *processes, uint64_t now_ns);

/* For a process that has just ended. Sets the task's ending, unless that can no longer be known. */
void endings_read(struct endings *endings, pid_t pid, int pidfd, struct record_task *task);

struct event_ending ending_of(int wait_status, bool oom_victim);
