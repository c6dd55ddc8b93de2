/* SPDX-License-Identifier: MIT */
#pragma once

/* What a set of samples ran: its hottest functions, and the evidence for its kind. */

#include "analysis/phase/calls.h"
#include "analysis/phase/walk.h"

#define PROFILE_FUNCTIONS 16

struct profile_entry {
	union {
		const void *key;
		const struct function *function;
		const struct call *call;
	};
	uint64_t samples;
	uint64_t rank; /* also counts the samples of the entries that it displaced */
};

/* Start from zeros. */
struct profile {
	uint64_t samples;
	uint64_t kernel;
	uint64_t waiting;
	uint64_t communicating;
	uint64_t decoded; /* these four count user-mode samples by their innermost loop */
	uint64_t scalar;
	uint64_t vector;
	uint64_t multiplying;
	uint64_t operations; /* sums over those loops */
	uint64_t operands;
	struct walk walk;
	struct profile_entry functions[PROFILE_FUNCTIONS];
	struct profile_entry calls[PROFILE_FUNCTIONS];
};

void profile_add(struct profile *profile, struct walker *walker, const struct sample *sample);
void profile_merge(struct profile *profile, const struct profile *other);

/* Both give the hottest first, and return how many there are. */
size_t profile_rank(const struct profile *profile, struct profile_entry ret[PROFILE_FUNCTIONS]);
size_t profile_functions(const struct profile *profile, struct event_function *ret, size_t max);

/* Fills in `kind`, `multiply`, `kernel_share` and `vector_share`. */
void profile_describe(const struct profile *profile, struct event_phase_profile *ret);
