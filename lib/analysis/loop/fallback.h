/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Finds a thread's loop where none can be read from its code: in the pattern of its waits, or in
 * the recurrence of its samples. The rounds go to the same judge.
 */

#include "analysis/loop/effort.h"
#include "analysis/loop/judge.h"
#include "analysis/loop/line.h"
#include "analysis/loop/sampled/sampled.h"
#include "analysis/loop/sampled/waits.h"

/* Start from zeros and a reporter. */
struct fallback {
	struct reporter *reporter;
	struct effort effort;
	struct sampled *sampled; /* each is made when it is first needed */
	struct waits *waits;
	uint64_t next_waits_ns;

	enum loop_method method; /* of the loop that is being judged or followed; else 0 */
	uint64_t generation;
	uint64_t boundaries_ns[EVIDENCE_ROUNDS + 1];
	uint64_t n_boundaries;
	struct line line;
};

/* Emits nothing. */
void fallback_done(struct fallback *fallback);

/* Loses its loop, and forgets all that it has seen. */
void fallback_restart(struct fallback *fallback, const char *reason);

void fallback_sample(struct fallback *fallback, const struct sample *sample,
                     const struct stack *stack);

/* Takes WAIT and GAP. */
void fallback_record(struct fallback *fallback, const struct record *record);

void fallback_tick(struct fallback *fallback, uint64_t now_ns, bool thrifty);

/* Emits the last steps. */
void fallback_finish(struct fallback *fallback, uint64_t now_ns);

/* The sample rate that it needs, or 0. */
double fallback_rate_hz(const struct fallback *fallback);

/* Whether that may exceed the budget for a while: it has seen a loop, and no other way. */
bool fallback_may_borrow(const struct fallback *fallback);

/* Why it has no loop, or NULL where it has not looked. */
const char *fallback_reason(const struct fallback *fallback);
