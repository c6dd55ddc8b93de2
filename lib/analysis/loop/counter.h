/* SPDX-License-Identifier: MIT */
#pragma once

/* The program's own count of a loop, trusted while it agrees with the hits. Start from zeros. */

#include "model/image.h"

struct counter {
	struct progress progress; /* the latest reading */
	uint64_t offset;          /* its rounds less the number of the hit that began the round */
	uint64_t checked_hit;     /* the number after the last at which the two were compared */
	unsigned agreement;
	unsigned misses;       /* readings in a row that failed, or ran ahead of the hits */
	uint64_t least_offset; /* of those agreed on since the last break, for the present total */
	bool has_least_offset;
	bool has_agreed; /* ever, which no break undoes */
};

/* Takes a reading that held in the round of a hit. Hits are numbered as they come, from 0. */
void counter_compare(struct counter *counter, const struct progress *progress, uint64_t hit);

/* A reading after a new hit has failed. */
void counter_miss(struct counter *counter);

/* Hits may have been missed, so the offset must be found again. */
void counter_break(struct counter *counter);

bool counter_agrees(const struct counter *counter);
bool counter_is_sure(const struct counter *counter);
bool counter_is_dropped(const struct counter *counter);

/* The rounds that had been finished at a hit since the last break; 0 where that is unknown. */
uint64_t counter_done(const struct counter *counter, uint64_t hit);
