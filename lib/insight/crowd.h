/* SPDX-License-Identifier: MIT */
#pragma once

/* A job's busy threads and their cores, which tell whose fault a wait for a core is. */

#include "insight/run.h"

struct crowd {
	uint64_t threads;
	uint64_t processes; /* at least 1 */
	uint64_t cpus;      /* 0 if unknown */
};

/* A process, with those of its job that are busy at the same time and may use one of its cores. */
struct crowd crowd_of(const struct run_process *process);

/* The same on whichever cores. */
struct crowd crowd_of_job(const struct run_process *process);

static inline bool crowd_is_too_large(struct crowd crowd)
{
	return crowd.cpus > 0 && crowd.threads > crowd.cpus;
}
