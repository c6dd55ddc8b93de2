/* SPDX-License-Identifier: MIT */
#pragma once

/* The regions that best account for a log, in as many ranges as a prediction holds. */

#include "analysis/memory/memory.h"
#include "analysis/memory/region.h"

/* Start from zeros. */
struct layout {
	struct region *regions; /* by address; at most PREDICTION_REGIONS_MAX */
	size_t n_regions;
};

void layout_done(struct layout *layout);

/* Sorts the log. A region keeps its id while it stays in place. Returns 0 or -ENOMEM. */
int layout_fit(struct layout *layout, struct touch_log *recent, struct image *image,
               struct job_ids *ids);

/* Shares add up to 1. The result points into the layout. */
size_t layout_predict(const struct layout *layout, uint64_t index, uint64_t count,
                      struct event_region ret[PREDICTION_REGIONS_MAX]);
