/* SPDX-License-Identifier: MIT */
#pragma once

/* The latest samples of one thread, each reduced to the places in the code that it was under. */

#include "model/sample.h"
#include "util/map.h"

#define SPOT_SIZE 256
#define TRAIL_LENGTH 4096
#define TRAIL_PLACES_MAX 8192
#define FOOTPRINT_PLACES_MAX 72
#define FOOTPRINT_LEAF_PLACES 2 /* those that need no stack */

enum place_kind {
	PLACE_ENTRY,     /* of a function on the stack */
	PLACE_RETURN,    /* a return address on the stack: it runs once for each call made there */
	PLACE_LOOP_HEAD, /* or its closing branch. Never in a footprint: only tried as a marker */
	PLACE_SPOT,      /* the bytes around a sampled instruction: never tried as a marker */
};

struct place {
	enum place_kind kind;
	uint64_t address;
	const struct function *function;
};

struct footprint {
	uint64_t time_ns;
	uint32_t weight_ns;
	uint32_t ip;                        /* its lower half; 0 for time in the kernel */
	uint16_t data[SAMPLE_ACCESSES_MAX]; /* hashes of the 256 KiB around each address */
	uint8_t n_data;
	bool has_stack;
	uint8_t n_places;
	uint16_t places[FOOTPRINT_PLACES_MAX]; /* each once: the spot, then outwards */
};

struct code_trail {
	struct footprint *footprints; /* a ring */
	uint64_t n_added;
	uint64_t oldest; /* footprints oldest to n_added - 1 are there */
	struct place *places;
	size_t n_places;
	size_t places_capacity;
	struct map place_numbers;

	uint64_t familiar_ns; /* of the latest sample in a function that was not new */
	double novelty;       /* the share of recent samples that were in code not seen before */
	uint64_t stage;       /* the position at which that last became most of them, */
	uint64_t stage_ns;    /* and its time */
};

void code_trail_init(struct code_trail *trail);
void code_trail_done(struct code_trail *trail);

void code_trail_add(struct code_trail *trail, const struct sample *sample, uint32_t weight_ns,
                    const struct stack *stack);

static inline const struct footprint *code_trail_at(const struct code_trail *trail,
                                                    uint64_t position)
{
	return &trail->footprints[position % TRAIL_LENGTH];
}

/* The position of the first footprint at or after a time. */
uint64_t code_trail_seek(const struct code_trail *trail, uint64_t time_ns);

/* A place's number in the footprints, or -1. Numbers change when the table has been full. */
int code_trail_find(const struct code_trail *trail, const struct place *place);

/*
 * The share of the latest samples in the cache line of an address. While a breakpoint is armed,
 * x86 cores run all code of its line at about a third of the usual speed, hit or not.
 */
double code_trail_crowding(const struct code_trail *trail, uint64_t address);

/* Whether a breakpoint at an address would cost the thread more than its hits. */
bool code_trail_crowded(const struct code_trail *trail, uint64_t address);

/*
 * Given a footprint's places from a function's entry on, the one that marks its calls: that entry,
 * or the return address if the entry is crowded. NULL if neither serves, or the first is no entry.
 */
const struct place *code_trail_call_mark(const struct code_trail *trail, const uint16_t *places,
                                         size_t n);

bool footprint_has(const struct footprint *footprint, int number);
