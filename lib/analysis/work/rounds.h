/* SPDX-License-Identifier: MIT */
#pragma once

/* How often a process's hot loops go round in a step. */

#include "analysis/work/stint.h"
#include "model/image.h"

struct rounds;

struct rounds *rounds_new(struct image *image);
void rounds_free(struct rounds *rounds);

/* For a step whose phases have been found. */
void rounds_step(struct rounds *rounds, const struct step *step);

/* Whether there are enough samples to tell which loops are hot. */
bool rounds_are_ready(const struct rounds *rounds);

/* Names what is to be counted next in this pass. */
bool rounds_next(struct rounds *rounds, unsigned pass, struct errand *ret);

/* The outcome of the latest errand. */
void rounds_take(struct rounds *rounds, const struct stint *stint);

/* Completes the event. Emits nothing before the first errand has been asked for. */
void rounds_emit(struct rounds *rounds, struct event_work work, const struct event_sink *sink);
