/* SPDX-License-Identifier: MIT */
#pragma once

/* What a phase is like, as far as that bears on running it on a device. */

#include "insight/study.h"
#include "insight/workload.h"

enum trait {
	TRAIT_INTENSITY, /* floating-point operations for each byte loaded or stored */
	TRAIT_WIDTH,     /* rounds of the outermost loop, each time that it is entered */
	TRAIT_BRANCHING, /* branches within rounds, for each instruction */
	TRAIT_IRREGULAR, /* the share of accesses that are scattered */
	TRAIT_TRANSFER,  /* bytes that would pass between host and device in a step */
	TRAIT_BANDWIDTH, /* bytes that it takes from memory in a nanosecond */
	TRAIT_PRICE,     /* the device's time over the host's; set by quote_price() */
	TRAITS,
};

extern const char *const trait_names[TRAITS];

/* All are for a step. A trait that is unknown is NaN. */
struct traits {
	double values[TRAITS];
	double ns;
	double threads;  /* that are busy with it at once */
	double launches; /* entries into its outermost loops */
	double streamed_bytes;
	double footprint_bytes;
	double vector_share;
	double library_share; /* of its functions' time with their callees: in such as exp() */
	double counted_share; /* of its CPU time: in loops whose rounds were counted */
	const char *obstacle; /* why it can have no verdict, or NULL */
};

/* For a study with a loop, and that loop's workload. */
struct traits traits_measure(const struct study *study, const struct workload *workload,
                             const struct study_phase *phase);

/* Its TRAIT_TRANSFER if these phases, of which it is one, left their arrays on the device. */
double traits_resident_transfer(const struct study *study, uint64_t phase, const uint64_t *resident,
                                size_t n_resident);

/* The bytes that any of these phases uses. */
double traits_footprint(const struct study *study, const uint64_t *phases, size_t n);

/* For so many like processes at once, which take turns on one device. */
void traits_multiply(struct traits *traits, double n);
