/* SPDX-License-Identifier: MIT */
#pragma once

/* The large blocks that a step allocates. Their size decides whether each is faulted in anew. */

#include "analysis/work/stint.h"
#include "model/image.h"

/* Start from zeros. */
struct allocations {
	bool asked;
	struct allocator allocator;
	size_t n_counted; /* of its entries */
	bool failed;
	struct event_allocations sum;
};

/* Each entry is counted once. */
bool allocations_next(struct allocations *allocations, struct image *image, struct errand *ret);
void allocations_take(struct allocations *allocations, const struct stint *stint);

bool allocations_describe(const struct allocations *allocations, struct event_allocations *ret);
