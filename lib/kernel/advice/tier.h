/* SPDX-License-Identifier: MIT */
#pragma once

/* Where demoted memory goes: to the nearest NUMA node with memory and no CPU, or else to swap. */

#include "util/macro.h"
#include <sys/types.h>

/* Negative for none. */
int tier_slow_node(int node);

bool tier_has_swap(void);

/* The node of the first resident page in a range of one huge page at most. Negative for none. */
int tier_node_of(pid_t pid, uint64_t start, uint64_t end);

/* Moves such a range. Returns its bytes that are on the node afterwards, or a negative errno. */
int64_t tier_move(pid_t pid, uint64_t start, uint64_t end, int node);
