/* SPDX-License-Identifier: MIT */
#pragma once

/* Runs a process's loop detectors on its leading thread, and speaks for the best that has a loop.
 */

#include "analysis/loop/lineage.h"
#include "analysis/loop/marker/markers.h"

struct detectors;

/* What the analysers would like of the source. */
struct demand {
	double rate_hz;
	bool learning; /* worth more than the budget, for a while */
	bool stacks;
	uint64_t tick_ns; /* the longest time between ticks */
};

/* Without `target->control` there are no markers. `symbol` is the user's choice of one, or empty.
 */
struct detectors *detectors_new(const struct probe_target *target, struct image *image,
                                const char *symbol);
void detectors_free(struct detectors *detectors);

void detectors_sample(struct detectors *detectors, const struct sample *sample,
                      const struct stack *stack);

/* Takes MARK, WAIT, GAP and the EXIT of threads. */
void detectors_record(struct detectors *detectors, const struct record *record);

void detectors_tick(struct detectors *detectors, uint64_t now_ns,
                    const struct marker_budget *budget);

/* The leader or the watch has ended: makes the last boundaries ready. */
void detectors_finish(struct detectors *detectors);

/* Forgets what the samples and waits have shown. A marker stays. */
void detectors_restart(struct detectors *detectors);

/* The main loop, or a cycle within or around it. False where none is known. */
bool detectors_loop(const struct detectors *detectors, struct sighting *ret);
bool detectors_child(const struct detectors *detectors, struct sighting *ret);
bool detectors_parent(const struct detectors *detectors, struct sighting *ret);

/* The next boundary of the loop that detectors_loop() gives. */
bool detectors_next_boundary(struct detectors *detectors, struct boundary *ret);

/* Whether boundaries come as they happen, and not only with a later tick. */
bool detectors_prompt(const struct detectors *detectors);

/* Whether the search has gone on for so long that there is probably no loop. */
bool detectors_exhausted(const struct detectors *detectors);

/* Why there is no loop, or no marker, as words for the user; or NULL. */
const char *detectors_reason(const struct detectors *detectors);

pid_t detectors_leader(const struct detectors *detectors);

struct demand detectors_demand(const struct detectors *detectors);
