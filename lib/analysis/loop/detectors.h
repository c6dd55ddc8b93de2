/* SPDX-License-Identifier: MIT */
#pragma once

/* The loops of one process: which thread speaks for it, and by which method. */

#include "analysis/loop/tracker.h"

struct detectors;

/* What the analysers would like of the source. */
struct demand {
	double rate_hz;
	enum urgency {
		URGENCY_STEADY,
		URGENCY_SEARCHING, /* within the budget: a set-up would spend all the credit */
		URGENCY_LEARNING,  /* worth more than the budget, for a while */
		URGENCY_VITAL,     /* there are no steps without it */
	} urgency;
	bool stacks;
	uint64_t tick_ns; /* the longest time between ticks */
};

/* The job and the reporter must outlast it. */
struct detectors *detectors_new(struct loop_job *job, struct reporter *reporter,
                                struct image *image, pid_t pid);
void detectors_free(struct detectors *detectors);

void detectors_sample(struct detectors *detectors, const struct sample *sample,
                      const struct stack *stack);

/* Takes MARK, WAIT, GAP and the EXIT of threads. */
void detectors_record(struct detectors *detectors, const struct record *record);

enum standing {
	STANDING_OWN,
	STANDING_FORK,      /* it may yet turn out to serve its parent's loop */
	STANDING_BYSTANDER, /* it does next to none of the job's work */
};

void detectors_tick(struct detectors *detectors, uint64_t now_ns, enum standing standing,
                    const struct marker_budget *budget);

/* Loses every loop and stops looking, until the next tick. */
void detectors_suspend(struct detectors *detectors, const char *reason, uint64_t now_ns);

/* The process or the watch has ended: emits the last steps. */
void detectors_finish(struct detectors *detectors, uint64_t now_ns);

/* The main loop, or NULL. */
const struct line *detectors_main(const struct detectors *detectors);

/* Whether boundaries come as they happen, and not only with a later tick. */
bool detectors_prompt(const struct detectors *detectors);

/* Whether the search has gone on for so long that there is probably no loop. */
bool detectors_exhausted(const struct detectors *detectors);

/* Why there is no loop, or no marker, as words for the user; or NULL. */
const char *detectors_reason(const struct detectors *detectors);

pid_t detectors_leader(const struct detectors *detectors);

struct demand detectors_demand(const struct detectors *detectors);
