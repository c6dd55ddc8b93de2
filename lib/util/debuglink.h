/* SPDX-License-Identifier: MIT */
#pragma once

/* Looks for a binary's separate debug file, in the places where gdb does by default. */

#include "util/macro.h"
#include <limits.h>

#define DEBUGLINK_ID_SIZE_MAX 32
#define DEBUGLINK_PLACES 4

/* What a binary says of that file. Either part may be empty, and neither is trusted. */
struct debuglink {
	char name[NAME_MAX + 1];
	uint8_t build_id[DEBUGLINK_ID_SIZE_MAX];
	uint8_t build_id_size;
};

/* The path to try in one place, for the binary at `path`. Fails if the link names none there. */
bool debuglink_path(const struct debuglink *link, const char *path, size_t place,
                    char ret[static PATH_MAX]);

/* Opens the ELF files in those places, never leaving the root. Returns how many there are. */
size_t debuglink_open(const struct debuglink *link, int root_fd, const char *path,
                      int ret[static DEBUGLINK_PLACES]);
