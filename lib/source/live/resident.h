/* SPDX-License-Identifier: MIT */
#pragma once

#include "source/live/intake.h"

/* Queues a RECORD_RESIDENT for each of a process's largest mappings, by what is in memory of them.
 */
void resident_survey(struct intake *intake, pid_t pid, uint64_t now_ns);
