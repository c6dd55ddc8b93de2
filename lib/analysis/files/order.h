/* SPDX-License-Identifier: MIT */
#pragma once

/* The order in which a loop's steps read their files, and so what the next ones will read. */

#include "analysis/files/reads.h"
#include "model/step.h"

/* Reads that are remembered: about 30 MiB. A longer epoch is not learnt. */
#define ORDER_READS_MAX (1 << 19)

/* Of one prediction. With these, an event stays within its limit. */
#define ORDER_RANGES_MAX 384
#define ORDER_PATHS_SIZE (16 * KIB)

struct order;

struct order *order_new(void);
void order_free(struct order *order);

/* Learns from the waiting reads that fall within a step. */
void order_step(struct order *order, const struct reads *reads, const struct step *step);

/* Given `index` and `valid_for`, fills in `files`, which last until the next call. */
void order_predict(struct order *order, const struct reads *reads,
                   struct event_prediction *prediction);

/* The steps after which reads repeat, or 0. */
uint64_t order_lag(const struct order *order);

/* Whether its predictions may differ from step to step. */
bool order_moves(const struct order *order);
