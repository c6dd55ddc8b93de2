/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds a loop in the recurrence of one thread's code and data addresses, and follows it. */

#include "model/sample.h"

struct sampled;

struct sampled_loop {
	uint64_t generation; /* another value is another loop, or another place for the boundary */
	double period_ns;
	double confidence;
	double wanted_rate_hz; /* the lowest rate at which it can be followed well */
};

struct sampled *sampled_new(void);
void sampled_free(struct sampled *sampled);

/* Remembers a sample of the leading thread, and follows the loop if there is one. Cheap. */
void sampled_add(struct sampled *sampled, const struct sample *sample);

/* Samples were lost before this time. Steps that lie wholly in the gap get no boundary. */
void sampled_gap(struct sampled *sampled, uint64_t time_ns);

/* Looks for a loop in the remembered samples, unless there is one. Costly: about 10 ms. */
void sampled_search(struct sampled *sampled);

/* The loop that is being followed, or NULL: it is dropped when the samples stop fitting it. */
const struct sampled_loop *sampled_loop(const struct sampled *sampled);

/* Why there is none, as words for the user. */
const char *sampled_reason(const struct sampled *sampled);

/* Takes the next boundary that is final. After a search, those of the past come first. */
bool sampled_next_boundary(struct sampled *sampled, uint64_t *ret_ns);
