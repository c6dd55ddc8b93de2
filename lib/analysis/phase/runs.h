/* SPDX-License-Identifier: MIT */
#pragma once

/* Joins stretches of time into runs of one phase, and emits each with a guess at the next. */

#include "analysis/phase/table.h"

#define GUESSES 256

/* What followed each of the recent situations. Start from zeros. */
struct guesses {
	struct guess {
		uint64_t key;
		uint64_t phase;
		bool confirmed;
	} entries[GUESSES];
};

/* 0 for a new situation. */
uint64_t guesses_find(const struct guesses *guesses, uint64_t key);
void guesses_learn(struct guesses *guesses, uint64_t key, uint64_t phase);

struct runs {
	struct event_sink sink;
	const struct phase_table *table;
	struct phase *phase; /* of the open run, or NULL */
	uint64_t start_ns;
	uint64_t end_ns; /* earlier time is never reported again */
	uint64_t previous;
	uint64_t paid_ns; /* each event takes up some time; this is where that has got to */
	struct guesses guesses;
};

/* An open run that is still shorter than `least_ns` is not reported: the next one takes its time.
 */
void runs_add(struct runs *runs, struct phase *phase, uint64_t start_ns, uint64_t end_ns,
              uint64_t least_ns);

/* Whether events have been so frequent that those around this time should be left out. */
bool runs_crowded(const struct runs *runs, uint64_t time_ns);

void runs_close(struct runs *runs);
