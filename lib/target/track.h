/* SPDX-License-Identifier: MIT */
#pragma once

/* Checks the readings of a loop's counter against its marker's hits, and adds up its entries. */

#include "arch/induction.h"
#include "model/image.h"

#define TRACK_LEVELS_MAX 6

struct level {
	struct reading reading;
	bool is_limit;
};

/* The counted loops at one moment: the marker's, and then those around it from the inside out. */
struct nest {
	uint64_t hits;    /* so far */
	uint64_t time_ns; /* of the last */
	uint64_t callers; /* a hash of the stack */
	size_t n_levels;
	struct level levels[TRACK_LEVELS_MAX];
};

enum repetition {
	REPETITION_UNKNOWN,
	REPETITION_SEEN, /* entered once in each round of the next loop out, and equally long */
	REPETITION_VARIES,
};

struct track {
	bool proven; /* as in struct induction */
	bool late;   /* it is read from memory, some time after the hit */

	struct nest latest; /* no levels before the first reading */
	int64_t surplus;    /* of rounds over hits, while they are in step */
	uint64_t agreed_hits;
	unsigned agreed_readings;

	int64_t base;       /* the rounds of earlier entries */
	int64_t changed_at; /* the rounds at which it last began again or had its end moved */
	bool lost;          /* some rounds are missing from `base` */
	bool lost_lately;   /* since `settled` */

	struct nest settled; /* the last one that two readings agreed on */
	int64_t settled_base;
	bool from_first_entry;
	enum repetition repetitions[TRACK_LEVELS_MAX];
};

/* Each reading must follow a new hit. */
bool track_update(struct track *track, const struct nest *nest, struct progress *ret);
