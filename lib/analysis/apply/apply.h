/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Acts on one process's predictions, measures what that gains, and stops what does not help. It
 * does no I/O: advice leaves through `control`, and each outcome as an `action` event.
 */

#include "model/control.h"
#include "model/options.h"
#include "model/step.h"

struct apply;

/* Does nothing unless the options ask for it. `control` may be NULL; it and `sink` are borrowed. */
struct apply *apply_new(const struct job_options *options, struct control *control, pid_t pid,
                        const struct event_sink *sink);
void apply_free(struct apply *apply);

/* Whether that was asked for, and can be done. */
bool apply_prefetches(const struct apply *apply);

/* How many iterations earlier than usual it wants each prediction. */
uint64_t apply_lead_steps(const struct apply *apply);

void apply_step(struct apply *apply, const struct step *step);
void apply_prediction(struct apply *apply, const struct event_prediction *prediction);
void apply_survey(struct apply *apply, const struct event_memory *survey);
void apply_result(struct apply *apply, const struct advice_result *result);
