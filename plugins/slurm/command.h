/* SPDX-License-Identifier: MIT */
#pragma once

/* Asks and tells the controller through Slurm's commands, which outlast its library's versions. */

#include "util/macro.h"

#define COMMAND_TIMEOUT_MS 3000

/* The Unix time of a job's limit: UINT64_MAX for none, 0 where Slurm does not say in time. */
uint64_t command_read_limit(const char *job, int timeout_ms);

/* Replaces what phased has put into the job's comment, and keeps the user's part. */
void command_comment(const char *job, const char *text);

/* To all processes of a step. Returns whether Slurm took the request. */
bool command_signal(const char *job, const char *step, int signal);
