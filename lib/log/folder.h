/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/macro.h"

/* The folder of a Slurm job's logs is this, followed by the job's id. */
#define LOG_FOLDER_PREFIX "phased-"

/* Start from zeros. */
struct log_names {
	char **items;
	size_t n;
	size_t capacity;
};

void log_names_done(struct log_names *names);

/* Adds a copy, unless it is there. Returns 0 or -ENOMEM. */
int log_names_add(struct log_names *names, const char *name);

/* Adds the paths of a folder's event logs, but for those that were put aside as .old. */
int log_names_add_folder(struct log_names *names, const char *folder);
