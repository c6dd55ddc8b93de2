/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * What is learnt from the steps of a main loop, and of those that follow it. Loops that take turns
 * have a course each, so that training is not predicted from validation.
 */

#include "analysis/files/order.h"
#include "analysis/health/pressure.h"
#include "analysis/health/slowdown.h"
#include "analysis/loop/line.h"
#include "analysis/memory/memory.h"
#include "analysis/phase/phases.h"
#include "analysis/phase/tree.h"

struct course {
	uint64_t loop; /* of the latest step */
	struct image *image;
	struct phases *phases;
	struct call_tree tree;
	struct memory *memory;
	const struct reads *reads;
	struct order *order;
	struct slowdown *slowdown;
	struct pressure *pressure;
	uint64_t predicted_loop;
	uint64_t predicted_until; /* the first index without a prediction */
};

struct course *course_new(struct job_ids *ids, struct image *image, const struct reads *reads,
                          const struct origins *origins, const struct event_sink *sink);
void course_free(struct course *course);

/* For a step whose phases have been found. */
void course_step(struct course *course, const struct step *step,
                 const struct event_iteration *iteration);

/*
 * Makes the next prediction that is missing for so many steps beyond the line's last. It lasts
 * until the next call, and `phases` is its room for them. Unless one is wanted for `each` step, an
 * unchanging one stands for several.
 */
bool course_predict(struct course *course, const struct line *line, uint64_t ahead, bool each,
                    uint64_t phases[static PHASES_MAX], struct event_prediction *ret);

/* How far the recent steps were from what was expected, from 0 to 1. */
double course_surprise(const struct course *course);

/*
 * Ticks must come so often if each step is to have a prediction of its own. One for many steps
 * holds all their windows, which is too much to prefetch.
 */
uint64_t course_tick_ns(const struct course *course, const struct line *line, bool prefetches);
