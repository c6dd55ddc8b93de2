/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum proc_file {
	PROC_FILE_MEM,
	PROC_FILE_MAPS,
	PROC_FILE_CMDLINE,
	PROC_FILE_ENVIRON,
	PROC_FILE_SMAPS_ROLLUP,
};

struct chain_guide;

/* The way to a live target. The first two return a read-only descriptor or a negative errno. */
struct target_reader {
	int (*open_proc)(struct target_reader *reader, pid_t pid, enum proc_file file);

	/* The file that a process has mapped as `path` at an address, as that process sees it. */
	int (*open_mapped)(struct target_reader *reader, pid_t pid, uint64_t address,
	                   const char *path);

	/* Asks that a process's samples come with their chains from now on. It may be NULL. */
	void (*guide)(struct target_reader *reader, pid_t pid, const struct chain_guide *guide);
};
