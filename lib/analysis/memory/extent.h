/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds the arrays behind sparse addresses. */

#include "analysis/memory/touch-log.h"
#include "model/image.h"

struct span {
	uint64_t start;
	uint64_t end;
};

/* Neighbouring touches of one object. */
struct extent {
	const struct touch *touches; /* by address */
	size_t n_touches;
	struct span span; /* the estimate of its true ends */
	struct span area; /* its mappings or its variable */
	enum region_backing backing;
	bool variable;
};

/* `touches` are by address, and `ret` has room for as many extents. Returns their number. */
size_t extents_find(const struct touch *touches, size_t n_touches, struct image *image,
                    struct extent *ret);

/* Whether a region may reach from one into the next. */
bool extent_borders(const struct extent *extent, const struct extent *next);

/* Adds the next extent, and the gap before it. */
void extent_join(struct extent *extent, const struct extent *next);

/* From its touches, and within those bounds. */
void extent_estimate_span(struct extent *extent, uint64_t floor, uint64_t ceiling);
