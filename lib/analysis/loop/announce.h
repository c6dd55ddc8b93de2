/* SPDX-License-Identifier: MIT */
#pragma once

/* Tells the user of the levels around the main loop, beside it and within it. */

#include "analysis/loop/choice.h"

struct announcement {
	struct reporter *reporter;
	struct image *image;
	struct levels levels;
	double confidence;   /* of the main loop */
	const char *verdict; /* on the main loop, where it was not chosen by its rounds */
	uint64_t now_ns;
};

/* Emits what is news. With `final`, also each count that has moved. */
void announce_levels(const struct announcement *announcement, bool final);

void announce_loss(const struct announcement *announcement, struct level *level,
                   const char *reason);
