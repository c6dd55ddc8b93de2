/* SPDX-License-Identifier: MIT */
#pragma once

/* What a survey saw of each level's rounds, to make up hits for the times when it did not count. */

#include "tape/tape.h"
#include <stdio.h>

#define LEVELS_DEPTH_MAX 16

struct round {
	uint64_t cpu_ns; /* within the level */
	uint64_t sp;     /* of the hit that ends it */
};

struct level {
	struct code_loop loop; /* its function lasts as long as the tape */
	pid_t tid;
	struct round *rounds;
	size_t n_rounds;
	size_t capacity;
	uint64_t *hits_ns;
	size_t n_hits;
	size_t hits_capacity;
	bool hot; /* it was only ever counted in short bursts */

	uint64_t first_ns; /* when it was first counted; 0 for never */
	uint64_t total_ns; /* of its rounds */
	uint64_t samples;
	uint64_t last_sample;
	struct {
		uint64_t marker;
		uint64_t time_ns;
		uint64_t cpu_ns; /* sampled since */
		uint64_t run;
		uint64_t in_a_row; /* the longest run of one marker */
	} hit;
};

/* Reads a tape to its end into a map of struct level. Prints each hit to `hits`, unless NULL. */
void levels_read(struct map *levels, struct tape *tape, FILE *hits);
void levels_done(struct map *levels);

struct level *levels_find(const struct map *levels, pid_t tid, uint64_t address);

/* The hits up to a time and at it. */
size_t level_hits_until(const struct level *level, uint64_t time_ns);

/* Whether the survey had a marker there at the tape's present time. */
bool levels_is_counted(struct tape *tape, pid_t tid, uint64_t address);

/* The loops around a frame of a stack. */
size_t levels_at(struct image *image, const struct stack *stack, size_t frame,
                 struct code_loop ret[LEVELS_DEPTH_MAX]);
