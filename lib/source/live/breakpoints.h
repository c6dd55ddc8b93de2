/* SPDX-License-Identifier: MIT */
#pragma once

/* A job's breakpoints and watchpoints. The functions are those of struct control. */

#include "source/live/intake.h"
#include "util/map.h"

struct breakpoints {
	struct intake *intake;
	int layout;
	int gauge_layout;
	struct map by_id;
};

int breakpoints_init(struct breakpoints *breakpoints, struct intake *intake);
void breakpoints_done(struct breakpoints *breakpoints);

int breakpoints_set(struct breakpoints *breakpoints, const struct marker_request *request);

/* Returns 1 if the marker had run out. */
int breakpoints_extend(struct breakpoints *breakpoints, uint64_t id, uint32_t hits);
void breakpoints_wake(struct breakpoints *breakpoints, uint64_t id, bool wake);
void breakpoints_clear(struct breakpoints *breakpoints, uint64_t id);

/* For a process that has exec'd or ended: its addresses mean nothing any more. */
void breakpoints_clear_process(struct breakpoints *breakpoints, pid_t pid);

void breakpoints_collect(struct breakpoints *breakpoints);
