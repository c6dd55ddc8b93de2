/* SPDX-License-Identifier: MIT */
#pragma once

/* A process's size over time, and the room that it has left to grow in. */

#include "source/live/intake.h"

/* Start from zeros. */
struct footprint {
	uint64_t first_ns;
	uint64_t next_ns;
	struct event_footprint told;
	uint64_t measured_bytes; /* its size when its headroom was last read */
};

/* Queues a RECORD_FOOTPRINT if a reading is due, and shows a change. */
void footprint_read(struct footprint *footprint, struct intake *intake, pid_t pid, uint64_t now_ns);
