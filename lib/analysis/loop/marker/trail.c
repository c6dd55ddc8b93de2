/* SPDX-License-Identifier: MIT */
#include "analysis/loop/marker/trail.h"
#include "util/array.h"
#include "util/hash.h"

#define DATA_SHIFT 18

#define LINE_SHIFT 6
#define CROWDING_SAMPLES 512
#define CROWDING_MAX 0.003

/* Code is new for so many samples. Novelty follows the latest of them. */
#define NEW_SAMPLES 128
#define NOVELTY_SAMPLES 24
#define NOVELTY_STAGE 0.5

struct place_entry {
	uint64_t first_footprint;
	uint64_t last_footprint; /* plus one; keeps recursion from listing a place twice */
	uint16_t number;
};

void code_trail_init(struct code_trail *trail)
{
	*trail = (struct code_trail){ .place_numbers = MAP_OF(struct place_entry) };
}

void code_trail_done(struct code_trail *trail)
{
	free(trail->footprints);
	free(trail->places);
	map_done(&trail->place_numbers);
	code_trail_init(trail);
}

static uint64_t place_key(const struct place *place)
{
	return (place->address << 2 | place->kind) ^ (place->function->code & ~UINT64_C(3));
}

static void add_place(struct code_trail *trail, struct footprint *footprint, struct place place)
{
	struct place_entry *entry;

	if (footprint->n_places == FOOTPRINT_PLACES_MAX ||
	    ARRAY_RESERVE(trail->places, trail->places_capacity, trail->n_places + 1) < 0)
		return;

	entry = map_ensure(&trail->place_numbers, place_key(&place));
	if (!entry || entry->last_footprint == trail->n_added + 1)
		return;
	if (entry->last_footprint == 0) {
		entry->first_footprint = trail->n_added;
		entry->number = trail->n_places;
		trail->places[trail->n_places++] = place;
	}
	entry->last_footprint = trail->n_added + 1;
	footprint->places[footprint->n_places++] = entry->number;
}

static void add_entry(struct code_trail *trail, struct footprint *footprint,
                      const struct function *function)
{
	if (function->start != 0)
		add_place(trail, footprint,
		          (struct place){ PLACE_ENTRY, function->start, function });
}

static void note_novelty(struct code_trail *trail, const struct footprint *footprint)
{
	const struct place *leaf =
		&trail->places[footprint->places[MIN(footprint->n_places, FOOTPRINT_LEAF_PLACES) -
	                                         1]];
	const struct place_entry *entry = map_find(&trail->place_numbers, place_key(leaf));
	bool new = entry->first_footprint > trail->stage + NEW_SAMPLES &&
	           entry->first_footprint + NEW_SAMPLES > trail->n_added;

	if (entry->first_footprint + NOVELTY_SAMPLES < trail->n_added)
		trail->familiar_ns = footprint->time_ns;
	trail->novelty += (new - trail->novelty) / NOVELTY_SAMPLES;
	if (trail->novelty < NOVELTY_STAGE)
		return;

	trail->novelty = 0;
	trail->stage = MAX(trail->oldest, trail->n_added - NOVELTY_SAMPLES / 2);
	trail->stage_ns = code_trail_at(trail, trail->stage)->time_ns;
}

void code_trail_add(struct code_trail *trail, const struct sample *sample, uint32_t weight_ns,
                    const struct stack *stack)
{
	uint64_t spot = sample->ip / SPOT_SIZE * SPOT_SIZE | sample->kernel;
	struct footprint *footprint;

	if (!trail->footprints)
		trail->footprints = malloc(TRAIL_LENGTH * sizeof(*trail->footprints));
	if (!trail->footprints)
		return;

	/* A program that fills the table has moved on from most of it. */
	if (trail->n_places + FOOTPRINT_PLACES_MAX > TRAIL_PLACES_MAX) {
		map_clear(&trail->place_numbers);
		trail->n_places = 0;
		trail->oldest = trail->n_added;
	}

	footprint = &trail->footprints[trail->n_added % TRAIL_LENGTH];
	footprint->time_ns = sample->time_ns;
	footprint->weight_ns = weight_ns;
	footprint->ip = sample->kernel ? 0 : (uint32_t)sample->ip;
	footprint->has_stack = stack != NULL;
	footprint->n_places = 0;
	footprint->n_data = sample->n_accesses;
	for (size_t i = 0; i < sample->n_accesses; i++)
		footprint->data[i] = hash_u64(sample->accesses[i].address >> DATA_SHIFT);

	add_place(trail, footprint, (struct place){ PLACE_SPOT, spot, sample->function });
	add_entry(trail, footprint, sample->function);
	for (size_t i = 1; stack && i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];

		add_place(trail, footprint,
		          (struct place){ PLACE_RETURN, frame->ip, frame->function });
		add_entry(trail, footprint, frame->function);
	}

	if (footprint->n_places == 0)
		return;

	note_novelty(trail, footprint);
	trail->n_added++;
	trail->oldest = MAX(trail->oldest, less_by(trail->n_added, TRAIL_LENGTH - 1));
}

uint64_t code_trail_seek(const struct code_trail *trail, uint64_t time_ns)
{
	uint64_t low = trail->oldest, high = trail->n_added;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (code_trail_at(trail, middle)->time_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int code_trail_find(const struct code_trail *trail, const struct place *place)
{
	const struct place_entry *entry = map_find(&trail->place_numbers, place_key(place));

	return entry ? entry->number : -1;
}

double code_trail_crowding(const struct code_trail *trail, uint64_t address)
{
	uint64_t n = MIN(trail->n_added - trail->oldest, CROWDING_SAMPLES), beside = 0;

	/* A timer that expires during a hit blames the very address. */
	for (uint64_t position = trail->n_added - n; position < trail->n_added; position++) {
		uint32_t ip = code_trail_at(trail, position)->ip, apart = ip ^ (uint32_t)address;

		beside += ip && apart && apart >> LINE_SHIFT == 0;
	}
	return n > 0 ? (double)beside / (double)n : 0;
}

bool code_trail_crowded(const struct code_trail *trail, uint64_t address)
{
	return code_trail_crowding(trail, address) > CROWDING_MAX;
}

const struct place *code_trail_call_mark(const struct code_trail *trail, const uint16_t *places,
                                         size_t n)
{
	const struct place *entry = &trail->places[places[0]];
	const struct place *back = n > 1 ? &trail->places[places[1]] : NULL;

	if (entry->kind != PLACE_ENTRY)
		return NULL;
	if (!code_trail_crowded(trail, entry->address))
		return entry;
	return back && back->kind == PLACE_RETURN && !code_trail_crowded(trail, back->address)
	               ? back
	               : NULL;
}

bool footprint_has(const struct footprint *footprint, int number)
{
	FOREACH(place, footprint->places, footprint->n_places)
		if (*place == number)
			return true;
	return false;
}
