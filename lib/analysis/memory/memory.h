/* SPDX-License-Identifier: MIT */
#pragma once

/* The memory regions of one process, and what its next iteration will do. */

#include "model/image.h"
#include "model/step.h"

#define PREDICTION_REGIONS_MAX 64

struct memory;
struct origins;
struct residents;

/* `origins` is borrowed, and may be NULL. */
struct memory *memory_new(struct job_ids *ids, struct image *image, const struct origins *origins);
void memory_free(struct memory *memory);

/* Scores the prediction that was made for a step, then learns from the step. */
void memory_step(struct memory *memory, const struct step *step);

/*
 * Given `index` and `valid_for`, fills in `duration_ns`, `coverage` and `regions`, which last until
 * the next call. `index` follows the last step, or lies a little further ahead.
 */
void memory_predict(struct memory *memory, struct event_prediction *prediction);

/* For how many iterations from `index` on the prediction would be the same: from 1 to `max`. */
uint64_t memory_steady_for(const struct memory *memory, uint64_t index, uint64_t max);

/* Whether some region is elsewhere in each step. */
bool memory_moves(const struct memory *memory);

/* The share of recent addresses that were not predicted, beyond what is usual for this process. */
double memory_surprise(const struct memory *memory);

/* Emits a `memory` event, once there are addresses to go by. */
void memory_survey(struct memory *memory, const struct residents *residents,
                   const struct event_sink *sink);

struct event_score memory_score(const struct memory *memory);
