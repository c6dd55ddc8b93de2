/* SPDX-License-Identifier: MIT */
#pragma once

/* The innermost loop around a sample. */

#include "arch/listing.h"

/* The head is negative where there is no loop, or where it begins before the code. */
struct loop_range {
	int64_t head;
	int64_t end;
};

/* Also sets the plan's `mix` and `spins`. */
struct loop_range loop_survey(struct listing *listing, int64_t origin, struct plan *plan);

void loop_set_strides(struct listing *listing, int64_t origin, struct loop_range loop,
                      struct plan *plan);
