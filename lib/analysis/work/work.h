/* SPDX-License-Identifier: MIT */
#pragma once

/* Counts what the steps of one process do. Emits `work` and `messages`. All take NULL. */

#include "analysis/loop/tracker.h"

struct work;

/* A rank's messages are counted at once, and so is the work of a run that is `labelled`. */
struct work *work_new(struct loop_job *job, struct image *image, pid_t pid, bool is_rank,
                      bool labelled, const struct event_sink *sink);
void work_free(struct work *work);

/* For a step whose phases have been found. */
void work_step(struct work *work, const struct step *step);

/* Returns whether it was a hit of its own. */
bool work_record(struct work *work, const struct record *record);

/* Asks for the calls of one more function, in place of any earlier one. NaN until they are known.
 */
void work_count_calls(struct work *work, uint64_t address);
double work_calls(const struct work *work);

/* `line` is the main loop, or NULL to count nothing. Returns how soon it wants the next tick. */
uint64_t work_tick(struct work *work, const struct line *line, uint64_t now_ns,
                   const struct marker_budget *budget);

void work_flush(struct work *work);
