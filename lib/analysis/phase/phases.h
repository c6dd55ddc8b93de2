/* SPDX-License-Identifier: MIT */
#pragma once

/* The phases of one process. Emits `phase` events, which never overlap. */

#include "model/step.h"

#define PHASES_MAX 64

struct phases;

struct phases *phases_new(struct job_ids *ids, const struct event_sink *sink);
void phases_free(struct phases *phases);

/*
 * Classifies samples that no iteration has claimed in time, because there is no loop or its steps
 * are long, and sets their `phase`. Each sample comes here at most once, in batches of any size.
 */
void phases_window(struct phases *phases, pid_t leader, struct sample *samples, size_t n_samples);

/*
 * Folds a step onto the earlier ones and sets its samples' `phase`. Time that phases_window() has
 * reported is not reported again. Fills in the time of each phase, and returns how many there are.
 */
size_t phases_step(struct phases *phases, const struct step *step,
                   struct event_phase_time ret[PHASES_MAX]);

/* The phases expected in a step to come: the usual ones in order, then the others. */
size_t phases_expect(const struct phases *phases, uint64_t index, uint64_t ret[PHASES_MAX]);

/* The share of recent windows whose phase was not the predicted one. */
double phases_surprise(const struct phases *phases);

/* Ends the run that is still open. */
void phases_flush(struct phases *phases);

/* How many phases there have been. */
uint64_t phases_count(const struct phases *phases);

/* The hottest phases, without counters. What they point to lasts until the next call. */
size_t phases_profile(struct phases *phases, struct event_phase_profile *ret, size_t max);
