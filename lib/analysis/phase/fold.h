/* SPDX-License-Identifier: MIT */
#pragma once

/* The samples of recent steps laid over each other, and the parts of the step that this shows. */

#include "analysis/phase/table.h"
#include "util/hash.h"

#define FOLD_POINTS 4096
#define FOLD_UNITS_MAX 1024
#define FOLD_PARTS_MAX 16

/* A step adds at most this many points. */
#define FOLD_STEP_POINTS_MAX 1024

/* User addresses end below this bit. Above it a point has a hash of its home, or 0 without one. */
#define FOLD_HOME_SHIFT 52

static inline uint64_t fold_home_bits(const struct function *home)
{
	return home ? (hash_u64(home->code) | 1) << FOLD_HOME_SHIFT : 0;
}

static inline bool share_home(uint64_t a_ip, uint64_t b_ip)
{
	return a_ip >> FOLD_HOME_SHIFT == b_ip >> FOLD_HOME_SHIFT;
}

/* So a library's kernel is other code for each Python function that calls it. */
static inline uint64_t fold_ip(const struct sample *sample)
{
	return (sample->collecting ? 0 : sample->ip) | fold_home_bits(sample_home(sample));
}

struct fold_point {
	uint64_t ip; /* by fold_ip(); first, for sorting */
	const struct function *function;
	uint16_t step;     /* counts steps that added points, and wraps */
	uint16_t peers;    /* the points of its step */
	uint16_t position; /* in its step, in 65536ths */
	bool stale : 1;    /* the boundary has moved since */
	bool leader : 1;
	bool spinning : 1;
};

/* A function, or a stretch of one, that belongs to one part. It reaches to the next unit. */
struct fold_unit {
	uint64_t ip;
	const struct function *function;
	uint8_t part;
	int16_t credit; /* the new points that it may get before it counts as novel */
};

/* Which code belongs to which phase. */
struct partition {
	struct fold_unit units[FOLD_UNITS_MAX]; /* by address */
	size_t n_units;
	struct phase *parts[FOLD_PARTS_MAX];
	size_t n_parts;
};

/* Start from zeros. */
struct fold {
	struct fold_point points[FOLD_POINTS]; /* the oldest first */
	size_t n_points;
	uint64_t loop;
	uint64_t steps;
	bool batched; /* positions mean nothing */
	uint64_t n_added;
	size_t fitted;   /* points that the partition rests on */
	size_t unfitted; /* points since */
	double novelty;  /* of those, recent ones in code that the partition does not do justice */
	struct partition partition;
};

/* Takes a step in, and renews the partition if that is due. Returns how many points it added. */
size_t fold_add(struct fold *fold, struct phase_table *table, const struct step *step);

/* The unit, and the part, that some code belongs to. Both are -1 if it was not seen. */
int partition_find_unit(const struct partition *partition, const struct function *function,
                        uint64_t ip);
int partition_find(const struct partition *partition, const struct function *function, uint64_t ip);

/* Phases keep their ids as far as their code stays together. Returns 0 or -ENOMEM. */
int partition_fit(struct partition *partition, const struct fold *fold, struct phase_table *table);
