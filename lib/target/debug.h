/* SPDX-License-Identifier: MIT */
#pragma once

/* The separate file that holds what was stripped from a binary. Call binary_look() first. */

#include "target/binary.h"
#include "util/debuglink.h"

/* Fails if the binary lacks nothing, or has no way to name such a file. */
bool debug_wanted(const struct binary *binary, struct debuglink *ret);

/* Sets binary->debug if this is its file. Takes the descriptor. */
void debug_offer(struct binary *binary, int fd);

/* The path, to free, of the file that would give a stripped binary its names. Else NULL. */
char *debug_missing(const struct binary *binary, const char *path);
