/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds a loop in the recurrence of one thread's code and data addresses, and follows it. */

#include "analysis/loop/sampled/recurrence.h"
#include "model/sample.h"

struct sampled;

struct sampled *sampled_new(void);
void sampled_free(struct sampled *sampled);

/* Remembers a sample of the leading thread, and follows the loop if there is one. Cheap. */
void sampled_add(struct sampled *sampled, const struct sample *sample);

/* Samples were lost. Steps that lie wholly in the gap get no boundary. */
void sampled_gap(struct sampled *sampled);

/* Looks for a loop in the remembered samples, unless there is one. Costly: about 10 ms. */
void sampled_search(struct sampled *sampled);

/* The loop that is being followed, or NULL: it is dropped when the samples stop fitting it. */
const struct recurrence *sampled_loop(const struct sampled *sampled);

/* Why there is none, as words for the user. */
const char *sampled_reason(const struct sampled *sampled);

/* The rate at which to look again, if the last search saw a cycle too coarsely to trust; or 0. */
double sampled_hint_hz(const struct sampled *sampled);

/* Takes the next boundary that is final. After a search, those of the past come first. */
bool sampled_next_boundary(struct sampled *sampled, uint64_t *ret_ns);
