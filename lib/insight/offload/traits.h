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
	double threads;  /* that are busy in a mean moment of the job */
	double launches; /* entries into its outermost loops */
	double streamed_bytes;
	double footprint_bytes;
	double vector_share;
	double library_share; /* of its functions' time with their callees: in such as exp() */
	const char *obstacle; /* why it can have no verdict, or NULL */
};

/* For a study with a loop, and that loop's workload. */
struct traits traits_measure(const struct study *study, const struct workload *workload,
                             const struct study_phase *phase);
