/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Finds the loop of a thread that mostly sleeps or waits for a device, in the pattern of its
 * waits.
 */

#include "analysis/loop/sampled/recurrence.h"
#include "model/record.h"

struct waits;

struct waits *waits_new(void);
void waits_free(struct waits *waits);

/* Takes a RECORD_WAIT of the leading thread, and follows the loop if there is one. */
void waits_add(struct waits *waits, const struct record *record);

/* Looks for a loop in the last 256 waits, unless there is one. Takes well under a millisecond. */
void waits_search(struct waits *waits);

/* As for the sampled detector. The loop wants no samples. */
const struct recurrence *waits_loop(const struct waits *waits);

/* Why there is none, or NULL where the thread does not mostly wait. */
const char *waits_reason(const struct waits *waits);

bool waits_next_boundary(struct waits *waits, uint64_t *ret_ns);
