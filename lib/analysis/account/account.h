/* SPDX-License-Identifier: MIT */
#pragma once

/* Where one process's time went. Keeps a bounded history, since iterations are often found late. */

#include "event/usage.h"
#include "model/sample.h"

struct account;

struct account *account_new(enum accounting accounting);
void account_free(struct account *account);

void account_sample(struct account *account, const struct sample *sample);

/* Takes WAIT, USAGE, HOLD, AFFINITY and GAP records, and the EXIT of threads. */
void account_record(struct account *account, const struct record *record);

/* The usage of a span that has passed. False where it is not known, as across a gap. */
bool account_span(struct account *account, pid_t leader, uint64_t start_ns, uint64_t end_ns,
                  struct event_usage *ret);

/* ACTIVITY_STOPPED or ACTIVITY_FROZEN while the process is so, else 0. */
enum activity account_hold(const struct account *account);

/* Fills in the process's time, memory, cores and threads, until the next call. */
void account_status(struct account *account, struct event_status *status);
