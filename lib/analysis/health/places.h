/* SPDX-License-Identifier: MIT */
#pragma once

/* A thread's stack as a person reads it. It holds its own texts, and so must not be moved. */

#include "analysis/health/look.h"

#define PLACES_MAX 40

struct places {
	struct event_frame frames[PLACES_MAX];
	size_t n;
	bool cut;
	char text[6 * KIB]; /* which fits in an event however it is escaped */
	size_t text_size;
};

void places_describe(struct places *places, const struct sighting *sighting, struct image *image);
