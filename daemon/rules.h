/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds the processes that the attach_ settings of phased.conf name. */

#include "config.h"
#include "identity.h"
#include "util/map.h"

#define RULES_EVERY_S 2

/* Start from zeros. */
struct rules {
	struct map known; /* by pid */
	uint64_t n_scans;
};

void rules_done(struct rules *rules);

/* Has the next scan look again at each process that did not match. */
void rules_reconsider(struct rules *rules);

static inline bool rules_exist(const struct config *config)
{
	return *config->attach_cgroup || *config->attach_unit || config->attach_user.n > 0;
}

/* Whether a text as /proc/PID/cgroup gives it names a cgroup or unit of the settings. */
bool rules_match_cgroups(const struct config *config, const char *text);

/*
 * Calls back once for each process that matches while its parent does not, and that was there at
 * the scan before. The owner is the process itself or, for one of root's, the daemon.
 */
void rules_scan(struct rules *rules, const struct config *config, const struct identity *self,
                void (*found)(void *context, pid_t pid, const struct identity *owner),
                void *context);
