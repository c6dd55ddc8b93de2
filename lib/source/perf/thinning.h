/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A live job lowers its rate once it follows a loop. This does the same to a recording: it joins
 * runs of a thread's samples into their last one, which then stands for their time and counts.
 */

#include "model/record.h"
#include "util/map.h"

struct thinning {
	struct map threads;
	uint64_t period_ns; /* no joined sample stands for more; 0 keeps every sample */
	double counters[RECORD_COUNTERS_MAX];
};

void thinning_init(struct thinning *thinning);
void thinning_done(struct thinning *thinning);

/* Returns whether to analyse the record, which it may have changed. */
bool thinning_keeps(struct thinning *thinning, struct record *record);
