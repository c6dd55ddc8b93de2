/* SPDX-License-Identifier: MIT */
#pragma once

/* Totals the counters that were read with samples, for each iteration and each phase. */

#include "event/counters.h"
#include "model/sample.h"

struct tally;

/* One for each process, and only where n_counters > 0. The names must outlast it. */
int tally_new(const char *const *names, size_t n_counters, struct tally **ret);
void tally_free(struct tally *tally);
DEFINE_CLEANUP(struct tally *, tally_free);

/*
 * Totals an iteration's samples, whose `phase` must be set, and adds them to their phases. Without
 * a loop, give it each window of samples instead. NULL where nothing was counted.
 */
const struct event_counters *tally_add(struct tally *tally, const struct sample *samples,
                                       size_t n_samples);

/* A phase's totals so far, or NULL. Both kinds of result last until the next tally_add(). */
const struct event_counters *tally_phase(struct tally *tally, uint64_t phase);
