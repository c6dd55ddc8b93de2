/* SPDX-License-Identifier: MIT */
#pragma once

/* Keeps what each running job was started with in a folder, for the next daemon. */

#include "identity.h"
#include "model/options.h"

struct attachment {
	struct identity owner;
	struct job_options options; /* as the owner gave them */
	pid_t pid;
	uint64_t born_by_ns; /* on CLOCK_BOOTTIME. A younger process only has the same number */
};

/* All of these do nothing where the folder is -1. */
int store_add(int folder_fd, const char *job_id, const struct attachment *attachment);
void store_remove(int folder_fd, const char *job_id);

/* Empties the store, and calls back for each job that was stored since the machine started. */
void store_restore(int folder_fd,
                   void (*resume)(void *context, const struct attachment *attachment),
                   void *context);
