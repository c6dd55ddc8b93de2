/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * How hard to search for a loop, by the CPU time that the search has seen: eager at first, then
 * ever slower. A slower rate also makes the same number of remembered samples reach back further,
 * which is how steps of minutes are found.
 */

#include "model/sample.h"

struct effort {
	bool markers; /* they are being tried, so the sampled detector can wait a little */
	uint64_t spent_ns;
	uint64_t
		boundless_ns; /* of that, in code that offers no marker, such as a JIT compiler's */
	uint64_t stage_began_ns;
	uint64_t dense_ns; /* when the current or next dense spell begins */
	uint64_t next_search_ns;
};

void effort_init(struct effort *effort, bool markers);

void effort_sample(struct effort *effort, const struct sample *sample);

/* The program has moved on to new code. */
void effort_new_stage(struct effort *effort);

/* It has turned out that no marker can be set. */
void effort_without_markers(struct effort *effort);

/* The sampled detector has a loop. Should that end, its search starts again at once. */
void effort_hold(struct effort *effort);

/* Whether it is time for the sampled detector's costly search, which it then is not for a while. */
bool effort_search_due(struct effort *effort, bool thrifty);

/* The rate for the search for a marker, given the period of a promising trial or 0. */
double effort_marker_rate_hz(const struct effort *effort, double promising_ns);

/* The rate for the sampled detector's search: 0 between its dense spells. */
double effort_dense_rate_hz(const struct effort *effort);

/* Whether the search is young enough to be worth more than the budget. */
bool effort_learning(const struct effort *effort);

/* Whether it has gone on for so long that there is probably no loop. */
bool effort_exhausted(const struct effort *effort);

uint64_t effort_tick_ns(double rate_hz);
