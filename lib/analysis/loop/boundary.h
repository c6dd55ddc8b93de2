/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The end of an iteration, as a detector gives it. */
struct boundary {
	uint64_t time_ns;
	uint64_t count; /* iterations since the previous boundary; 0 where that is unknown */
	bool exact;
};
