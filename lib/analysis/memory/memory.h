/* SPDX-License-Identifier: MIT */
#pragma once

/* The memory regions of one process, and what its next iteration will do. */

#include "model/image.h"
#include "model/step.h"

#define PREDICTION_REGIONS_MAX 64

struct memory;

struct memory *memory_new(struct job_ids *ids, struct image *image);
void memory_free(struct memory *memory);

/* Scores the prediction that was made for a step, then learns from the step. */
void memory_step(struct memory *memory, const struct step *step);

/*
 * Given `index` and `valid_for`, fills in `duration_ns`, `coverage` and `regions`, which last until
 * the next call. `index` follows the last step, or lies a little further ahead.
 */
void memory_predict(struct memory *memory, struct event_prediction *prediction);

/* The share of recent addresses that were not predicted, beyond what is usual for this process. */
double memory_surprise(const struct memory *memory);

struct event_score memory_score(const struct memory *memory);
