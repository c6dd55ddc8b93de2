/* SPDX-License-Identifier: MIT */
#pragma once

/* Lays the samples of a marker's intervals over one another, and measures how well they agree. */

#include "analysis/loop/marker/trail.h"

struct interval {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* But for the first three, these are shares of the samples. */
struct fold {
	size_t n_samples;
	bool stacks;      /* the samples came with call stacks */
	double sharpness; /* nats a sample that the position in the interval tells of the sample */

	double enclosed;     /* under the marker's own call */
	double aside;        /* under code that most intervals do not run */
	double aside_again;  /* the same, where that code came more than once */
	double aside_inside; /* of those aside: still under the function that calls the marker */
	double fresh_data;   /* of those with an address: in data that most intervals leave alone */
};

/* The intervals are in order of time, and need not touch. */
int fold_measure(const struct code_trail *trail, const struct place *marker,
                 const struct interval *intervals, size_t n_intervals, struct fold *ret);

/*
 * For a cycle too fast for its samples: cuts all work since a time into even slices, none shorter
 * than `slice_ns`. If more of it is aside in these than `fold` says, that replaces what it says.
 */
int fold_slices(const struct code_trail *trail, const struct place *marker, uint64_t since_ns,
                double slice_ns, struct fold *fold);
