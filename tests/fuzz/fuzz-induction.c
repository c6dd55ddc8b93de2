/* SPDX-License-Identifier: MIT */

/* Any bytes as a function, and as its registers and memory: a count never passes its total. */

#include "arch/trips.h"
#include "fuzz.h"
#include "target/track.h"
#include "util/hash.h"

/* Probes lie so far apart that a run stays short. */
#define PROBES 8

struct noise {
	struct term_reader reader;
	uint64_t state;
};

/* Of any magnitude and sign. */
static uint64_t next_word(struct noise *noise)
{
	noise->state = hash_u64(noise->state + 1);
	return (int64_t)noise->state >> (noise->state % 64);
}

static bool read_noise(struct term_reader *reader, uint64_t address, void *buffer, size_t size)
{
	uint64_t word = next_word(CONTAINER_OF(reader, struct noise, reader));

	REQUIRE(size <= sizeof(word));
	memcpy(buffer, &word, size);
	return true;
}

static void follow(const struct induction *induction, uint64_t seed)
{
	struct noise noise = { .reader.read = read_noise, .state = seed };
	struct track track = { .proven = true, .late = seed & 1 };
	struct nest nest = { .n_levels = 1 };
	struct progress progress;

	FOREACH(base, noise.reader.bases, RECORD_REGISTERS)
		*base = next_word(&noise);
	for (nest.hits = 1; nest.hits < 8; nest.hits++) {
		REQUIRE(induction->count.step != 0);
		if (induction->count.value.base < RECORD_REGISTERS)
			noise.reader.bases[induction->count.value.base] += induction->count.step;
		if (induction_read(induction, &noise.reader, true, &nest.levels[0].reading) &&
		    track_update(&track, &nest, &progress))
			REQUIRE(progress.total == 0 || progress.rounds <= progress.total);
	}
}

static void enter(struct code function, const struct forest *forest, uint32_t at, uint64_t seed)
{
	struct noise noise = { .reader.read = read_noise, .state = seed };
	struct forest_loop loops[FOREST_DEPTH_MAX];
	size_t n = forest_loops_at(forest, at, loops);
	struct trips trips;
	uint64_t rounds;

	if (n == 0 || !trips_find(function, forest, loops[n - 1].head, &trips))
		return;

	REQUIRE(trips.round.instructions >= 0);
	FOREACH(base, noise.reader.bases, RECORD_REGISTERS)
		*base = next_word(&noise);
	FOREACH(entry, trips.entries, trips.n_entries)
		REQUIRE(!trips_read(entry, &noise.reader, &rounds) || rounds < INT64_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(forest_freep) struct forest *forest = NULL;
	struct code function = { data, size };
	struct inductions inductions;

	if (forest_new(function, 0, &forest) < 0)
		return 0;

	for (size_t at = 0; at < size; at += size / PROBES + 1) {
		inductions_find(function, forest, at, true, &inductions);
		FOREACH(induction, inductions.items, inductions.n)
			follow(induction, hash_bytes(data, size) + at);
		enter(function, forest, at, hash_bytes(data, size) + at);
	}
	return 0;
}
