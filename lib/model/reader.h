/* SPDX-License-Identifier: MIT */
#pragma once

#include "model/record.h"
#include "util/debuglink.h"

enum proc_file {
	PROC_FILE_MEM,
	PROC_FILE_MAPS,
	PROC_FILE_CMDLINE,
	PROC_FILE_ENVIRON,
	PROC_FILE_SMAPS_ROLLUP,
	PROC_FILE_SMAPS,
	PROC_FILE_NUMA_MAPS,
};

struct chain_guide;

/* The way to a live target. Descriptors are read-only, and a failure is a negative errno. */
struct target_reader {
	int (*open_proc)(struct target_reader *reader, pid_t pid, enum proc_file file);

	/* The file that a process has mapped there, as that process sees it. */
	int (*open_mapped)(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap);

	/* As debuglink_open() for that file, under the process's root. */
	size_t (*open_debug)(struct target_reader *reader, pid_t pid,
	                     const struct record_mmap *mmap, const struct debuglink *link,
	                     int ret[static DEBUGLINK_PLACES]);

	/* Asks that a process's samples come with their chains from now on. It may be NULL. */
	void (*guide)(struct target_reader *reader, pid_t pid, const struct chain_guide *guide);
};
