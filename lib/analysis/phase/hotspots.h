/* SPDX-License-Identifier: MIT */
#pragma once

/* A process's CPU time by the innermost Python function, with the native code that it calls. */

#include "event/python.h"
#include "model/sample.h"
#include "util/map.h"

#define HOTSPOTS_MAX 10

struct hotspots {
	struct map by_code;
	uint64_t samples;
	uint64_t python_ns;
	uint64_t cpu_ns;
	bool outer_frames; /* were seen without the innermost */
};

void hotspots_init(struct hotspots *hotspots);
void hotspots_done(struct hotspots *hotspots);

void hotspots_sample(struct hotspots *hotspots, const struct sample *sample,
                     const struct stack *stack);

/* The result points into `room`. It has neither samples nor a reason where no Python was seen. */
struct event_python hotspots_describe(const struct hotspots *hotspots,
                                      struct event_hotspot room[static HOTSPOTS_MAX]);
