/* SPDX-License-Identifier: MIT */
#pragma once

/* Follows an integer backwards through one loop of a function, or through what leads up to it. */

#include "arch/effect.h"
#include "arch/forest.h"
#include "arch/graph.h"

#define SLICER_NO_BLOCK UINT32_MAX

struct slicer_block {
	struct effect *effects; /* NULL until slicer_effects() */
	uint32_t n_effects;
	uint32_t first_source; /* its predecessors end where the next block's begin */
	uint32_t inner_head;   /* of the loop around it that lies just within the probe's, or 0 */
	uint8_t depth;         /* how many loops lie around it */
	uint8_t shared;        /* how many of those lie around the probe too */
};

struct slicer {
	struct code function;
	struct graph graph;
	struct slicer_block *blocks;
	uint32_t *sources;
	struct term *visits; /* a few for each block: the terms with which its end was reached */
	uint32_t *pending;
	uint8_t *n_visits;
	int64_t budget; /* of instructions; past it everything is unknown */

	uint32_t probe; /* an offset in the function */
	struct forest_loop loops[FOREST_DEPTH_MAX];
	size_t n_loops; /* around the probe */

	unsigned depth; /* of the loop in hand, from 1 */
	uint32_t head;  /* its first block */
	bool flat;      /* the loops just within it are taken never to go round */
};

/* Just before one of a block's instructions, or after the last. */
struct point {
	uint32_t block;
	uint32_t index;
};

/* Where a value comes from. Its term is unknown unless all ways agree. */
struct slice {
	struct term term;
	const struct effect *cause; /* if set, the term is of the state after this, at `point` */
	struct point point;
	struct term probed; /* the same value, as it was held at the probe */
	bool changed_late; /* most of the calls and inner loops on the way came before its change */
};

/* Call slicer_done() also after a failure. */
int slicer_init(struct slicer *slicer, struct code function, const struct forest *forest,
                uint32_t probe);
void slicer_done(struct slicer *slicer);

/* Takes one of the loops around the probe in hand. */
void slicer_select(struct slicer *slicer, unsigned depth);

static inline bool slicer_holds(const struct slicer *slicer, uint32_t block)
{
	return slicer->blocks[block].shared >= slicer->depth;
}

/* Whether a block calls or lies in an inner loop. */
static inline bool slicer_works(const struct slicer *slicer, uint32_t block)
{
	return slicer->graph.blocks[block].calls || slicer->blocks[block].depth > slicer->depth;
}

/* The block from which the loop is entered, if there is only one. */
uint32_t slicer_approach(const struct slicer *slicer);

/* The block with its effects decoded. */
const struct slicer_block *slicer_effects(struct slicer *slicer, uint32_t index);

#define FOREACH_SOURCE(source, slicer, to)                                     \
	FOREACH(source, (slicer)->sources + (slicer)->blocks[to].first_source, \
	        (slicer)->blocks[(to) + 1].first_source - (slicer)->blocks[to].first_source)

/* From a point in the loop to the start of its block, or to that of the round. */
struct slice slice_block(struct slicer *slicer, struct point point, struct term term);
struct slice slice_to_head(struct slicer *slicer, struct point point, struct term term);

/* From the start of a round to that of the round before. */
struct slice slice_round(struct slicer *slicer, struct term term);

/* From the start of the first round to that of the function, or of the one block before it. */
struct slice slice_entry(struct slicer *slicer, struct term term);
struct slice slice_approach(struct slicer *slicer, struct term term);
