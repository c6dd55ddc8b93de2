/* SPDX-License-Identifier: MIT */
#pragma once

/* Ranks the places in a trail by how likely each is to be reached once an iteration. */

#include "analysis/loop/marker/trail.h"
#include "model/image.h"

#define CANDIDATES_MAX 96

/* Samples that a ranking looks at: a longer stretch is thinned. */
#define CANDIDATE_SAMPLES 1024

struct candidate {
	struct place place;
	double score;
	double share;       /* of the samples */
	uint64_t period_ns; /* between its stretches of samples, or 0 where it shows none */
	uint64_t samples[CANDIDATE_SAMPLES / 64]; /* a bit for each that was under it */
};

struct candidates {
	size_t n;
	struct candidate items[CANDIDATES_MAX];
};

/* Ranks by the footprints from a position on. The items are in no order. */
void candidates_rank(struct candidates *candidates, const struct code_trail *trail, uint64_t first,
                     struct image *image);

/* The share of a's samples that are also b's. */
double candidate_within(const struct candidate *a, const struct candidate *b);
