/* SPDX-License-Identifier: MIT */
#pragma once

/* Where memory was first touched: the sampled page faults, with the user's code that led to each.
 */

#include "analysis/memory/extent.h"
#include "model/record.h"

#define ORIGINS_MAX 512

/* Start from zeros. */
struct origins {
	struct origin {
		uint64_t address;
		const struct function *function;
		uint64_t ip;
	} * items; /* a ring */
	size_t n;  /* ever added */
	uint64_t faults;
	bool faulting; /* since the report of usage before the latest */
};

void origins_done(struct origins *origins);
void origins_usage(struct origins *origins, const struct record_usage *usage);

/* A sample in the kernel at a load or store, while pages are being faulted in, is taken for one. */
bool origins_is_fault(const struct origins *origins, const struct sample *sample);

/* `stack` may be NULL. */
void origins_sample(struct origins *origins, const struct sample *sample,
                    const struct stack *stack);

/* "make at solver.c:9", if one place stands for most of a span. `origins` may be NULL. */
bool origins_name(const struct origins *origins, struct span span, struct image *image, char *name,
                  size_t size);
