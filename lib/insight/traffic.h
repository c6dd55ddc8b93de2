/* SPDX-License-Identifier: MIT */
#pragma once

/* Ranks that communicate alike, as those on a face of a grid do, or all workers of one master. */

#include "insight/balance.h"

#define TRAFFIC_GROUPS_MAX 32

struct traffic_group {
	const struct member *member; /* the first, which stands for all */
	const struct event_messages *messages;
	size_t n_members;
};

struct traffic {
	struct traffic_group groups[TRAFFIC_GROUPS_MAX];
	size_t n_groups;
	size_t n_others; /* ranks that are like none of those */
};

/* Of a process's main loop, or NULL. */
const struct event_messages *traffic_of(const struct run_process *process);

void traffic_group(const struct balance *ranks, struct traffic *ret);

/* The group that a rank belongs to, or NULL. */
const struct traffic_group *traffic_find(const struct traffic *traffic,
                                         const struct run_process *process);
