/* SPDX-License-Identifier: MIT */
#pragma once

/* A rank's calls of each MPI function in a step. */

#include "analysis/work/stint.h"
#include "model/image.h"

struct messages;

struct messages *messages_new(struct image *image);
void messages_free(struct messages *messages);

/* Names the next function that has not had its turn in this pass. */
bool messages_next(struct messages *messages, unsigned pass, struct errand *ret);

/* The outcome of the latest errand. */
void messages_take(struct messages *messages, const struct stint *stint);

/* A count over fewer steps than the longest known `cycle` is not exact. */
void messages_emit(const struct messages *messages, uint64_t loop, size_t cycle,
                   const struct event_sink *sink);
