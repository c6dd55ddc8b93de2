/* SPDX-License-Identifier: MIT */
#pragma once

/* Where one thread's time went. */

#include "analysis/account/series.h"
#include "event/usage.h"
#include "model/sample.h"

#define LEDGER_GAPS 4

/* From the last totals before a loss to the first after it, or to UINT64_MAX until those come. */
struct gap {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* Start from zeros, and set `limit`. */
struct ledger {
	size_t limit; /* on the points of each series */
	struct series waits;
	struct series totals;
	struct series samples;

	uint64_t first_ns; /* the time of the first totals */
	uint64_t run_ns; /* since then. Sums of growth, as a source counts an exiting thread anew */
	uint64_t runqueue_ns;
	uint64_t latest_ns;
	struct record_usage latest;
	uint64_t placed_ns; /* the run-queue time that `waits` held at the latest totals */
	struct gap gaps[LEDGER_GAPS]; /* the latest first; the last covers all before it too */
	uint64_t exit_ns;
	uint64_t sampled_ns;
	uint64_t spin_ns;
	struct record_affinity affinity; /* zeros while unknown */
};

/* Frees the history, and keeps what ledger_summary() needs. */
void ledger_done(struct ledger *ledger);

void ledger_sample(struct ledger *ledger, const struct sample *sample);
void ledger_wait(struct ledger *ledger, uint64_t time_ns, const struct record_wait *wait);
void ledger_totals(struct ledger *ledger, uint64_t time_ns, const struct record_usage *usage);
void ledger_gap(struct ledger *ledger);

/*
 * Fills in the leading thread's part of `usage`, and makes it coarse where detail has been dropped.
 * False if too little of the span is known.
 */
bool ledger_span(const struct ledger *ledger, uint64_t start_ns, uint64_t end_ns,
                 struct event_usage *usage);

struct event_thread ledger_summary(const struct ledger *ledger, uint64_t now_ns);
