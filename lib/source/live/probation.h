/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A hardware source that opens may still give nonsense, as under some hypervisors. So a job's first
 * samples are held against its threads' CPU time, which the kernel's clock measures, and against
 * its mappings.
 */

#include "model/record.h"
#include "util/map.h"
#include <stdio.h>

#define PROBATION_ADDRESSES 64

struct probation {
	bool code; /* the sources that are on trial */
	bool memory;
	unsigned trials;    /* that are over */
	struct map user_ns; /* by thread */
	double cpu_ns;
	double expected; /* samples of each source */
	unsigned n_code;
	unsigned n_stale;
	unsigned n_memory;
	pid_t pid; /* whose addresses these are */
	uint64_t addresses[PROBATION_ADDRESSES];
	size_t n_addresses;
};

void probation_init(struct probation *probation, bool code, bool memory);
void probation_done(struct probation *probation);

/* Takes the records of the threads that the sources sample, once in `period_ns`. */
void probation_take(struct probation *probation, const struct record *record, uint64_t period_ns);

bool probation_is_due(const struct probation *probation);

/* `maps` is that of `pid`, or NULL. A memory source that has not passed gets a few more trials. */
enum source_fault probation_judge(struct probation *probation, FILE *maps);
