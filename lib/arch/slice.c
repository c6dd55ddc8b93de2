/* SPDX-License-Identifier: MIT */

/*
 * Each instruction on the way back rewrites the term into one of the state before it. A way ends at
 * a constant, at an instruction that makes the value by other means, or at the goal.
 *
 * Only a store by way of the same pointers is seen to change memory. What a callee or another
 * pointer does to it is missed, so whatever is learnt here of memory must be checked as it runs.
 */

#include "arch/slice.h"
#include "util/array.h"
#include <errno.h>

/* A value may be in a register on one way and spilled on another. More is an inner counter. */
#define VISITS_MAX 4

/* A few milliseconds' worth. */
#define BUDGET 1000000

struct walk {
	struct slicer *slicer;
	uint32_t goal; /* a block, to which only ways within the loop count; or none */
	uint32_t n_pending;
	struct term start;
	int64_t late_work; /* what came after the change, less what came before */
	bool ended;
	bool failed;
	struct slice slice;
};

static void place_blocks(struct slicer *slicer, const struct forest *forest)
{
	for (uint32_t i = 0; i + 1 < slicer->graph.n_blocks; i++) {
		struct slicer_block *block = &slicer->blocks[i];
		struct forest_loop loops[FOREST_DEPTH_MAX];

		block->depth = forest_loops_at(forest, slicer->graph.blocks[i].start, loops);
		while (block->shared < MIN(block->depth, slicer->n_loops) &&
		       loops[block->shared].head == slicer->loops[block->shared].head)
			block->shared++;
		if (block->shared == slicer->n_loops && block->depth > block->shared)
			block->inner_head = loops[block->shared].head;
	}

	/* The hub lies in every loop that has a way both to it and from it. */
	uint32_t hub = slicer->graph.n_blocks - 1;
	uint8_t to = 0, from = 0;

	FOREACH_SOURCE(source, slicer, hub)
		to = MAX(to, slicer->blocks[*source].shared);
	FOREACH_EDGE(edge, &slicer->graph, hub)
		from = MAX(from, slicer->blocks[edge->to].shared);
	slicer->blocks[hub].depth = slicer->blocks[hub].shared = MIN(to, from);
}

static void list_sources(struct slicer *slicer)
{
	const struct graph *graph = &slicer->graph;

	FOREACH(edge, graph->edges, graph->blocks[graph->n_blocks].first_edge)
		slicer->blocks[edge->to].first_source++;
	for (uint32_t i = 1; i <= graph->n_blocks; i++)
		slicer->blocks[i].first_source += slicer->blocks[i - 1].first_source;
	for (uint32_t from = 0; from < graph->n_blocks; from++)
		FOREACH_EDGE(edge, graph, from)
			slicer->sources[--slicer->blocks[edge->to].first_source] = from;
}

int slicer_init(struct slicer *slicer, struct code function, const struct forest *forest,
                uint32_t probe)
{
	size_t n;
	int r;

	*slicer = (struct slicer){ .function = function, .budget = BUDGET, .probe = probe };
	slicer->n_loops = forest_loops_at(forest, probe, slicer->loops);
	if (slicer->n_loops == 0)
		return -ENOENT;

	r = graph_init(&slicer->graph, function);
	if (r < 0)
		return r;

	n = slicer->graph.n_blocks;
	slicer->blocks = calloc(n + 1, sizeof(*slicer->blocks));
	slicer->sources = calloc(slicer->graph.blocks[n].first_edge + 1, sizeof(uint32_t));
	slicer->visits = calloc(n, VISITS_MAX * sizeof(*slicer->visits));
	slicer->pending = calloc(n, VISITS_MAX * sizeof(uint32_t));
	slicer->n_visits = calloc(n, 1);
	if (!slicer->blocks || !slicer->sources || !slicer->visits || !slicer->pending ||
	    !slicer->n_visits)
		return -ENOMEM;

	list_sources(slicer);
	place_blocks(slicer, forest);
	return 0;
}

void slicer_done(struct slicer *slicer)
{
	FOREACH(block, slicer->blocks, slicer->blocks ? slicer->graph.n_blocks : 0)
		free(block->effects);
	free(slicer->blocks);
	free(slicer->sources);
	free(slicer->visits);
	free(slicer->pending);
	free(slicer->n_visits);
	graph_done(&slicer->graph);
}

void slicer_select(struct slicer *slicer, unsigned depth)
{
	slicer->depth = depth;
	slicer->head = 0;
	while (slicer->head + 1 < slicer->graph.n_blocks &&
	       slicer->graph.blocks[slicer->head].start < slicer->loops[depth - 1].head)
		slicer->head++;
}

/* Unoptimised and position-independent code loads a pointer anew for each use. */
static void find_aliases(struct slicer_block *block)
{
	struct term held[TERM_BASES] = { 0 };

	FOREACH(effect, block->effects, block->n_effects) {
		struct term value = effect->value;

		if (effect->stored > 0)
			effect->alias =
				term_substitute(effect->target, 0, held[effect->target.base]);
		if (effect->written == 0)
			continue;

		if (term_is_known(held[value.base]))
			value = term_substitute(value, 0, held[value.base]);
		if (effect->stored == 0 && term_is_known(effect->target))
			held[effect->target.base] = value;
		for (unsigned i = 0; i < RECORD_REGISTERS; i++)
			if (effect->written >> held[i].base & 1 ||
			    (effect->written >> i & 1 &&
			     !term_equals(effect->target, term_at(i, 0))))
				held[i].size = 0;
	}
}

const struct slicer_block *slicer_effects(struct slicer *slicer, uint32_t index)
{
	const struct block *bounds = &slicer->graph.blocks[index];
	struct slicer_block *block = &slicer->blocks[index];
	size_t capacity = 0;

	if (block->effects)
		return block;

	for (uint32_t at = bounds->start; at < bounds->end;
	     at += block->effects[block->n_effects++].size)
		if (ARRAY_RESERVE(block->effects, capacity, block->n_effects + 1) < 0 ||
		    !effect_decode(slicer->function, at, &block->effects[block->n_effects])) {
			slicer->budget = 0;
			break;
		}
	find_aliases(block);
	return block;
}

/* Returns whether a store to `target` touches anything that the term loads. */
static bool undo_store(const struct effect *effect, const struct term *target, struct term *term)
{
	unsigned n = target->n_loads, size = term->n_loads > n ? sizeof(uint64_t) : term->size;
	int64_t distance;

	if (target->base != term->base || !term_is_known(*target) || term->n_loads < n ||
	    memcmp(target->offsets, term->offsets, (n - 1) * sizeof(*term->offsets)) != 0)
		return false;

	distance = (int64_t)target->offsets[n - 1] - term->offsets[n - 1];
	if (distance >= size || distance <= -effect->stored)
		return false;

	if (distance == 0 && effect->stored >= size)
		*term = term_substitute(*term, n, effect->value);
	else
		*term = (struct term){ 0 };
	return true;
}

/* The term before an instruction, for one after it whose base or memory it writes. */
static struct term undo(const struct effect *effect, struct term term)
{
	const struct term *target = &effect->target;
	unsigned size = term.n_loads > 0 ? sizeof(uint64_t) : term.size;

	if (!(effect->written >> term.base & 1)) {
		if (!undo_store(effect, target, &term))
			undo_store(effect, &effect->alias, &term);
		return term;
	}

	/* A write to the low half clears the other. Narrower ones leave the rest alone. */
	if (target->base != term.base || effect->stored > 0 ||
	    target->size < MIN(size, sizeof(uint32_t)))
		return (struct term){ 0 };
	return term_substitute(term, 0, effect->value);
}

static void end_way(struct walk *walk, struct term term, const struct effect *cause,
                    struct point point)
{
	walk->failed |=
		walk->ended && (!term_equals(walk->slice.term, term) || walk->slice.cause != cause);
	walk->ended = true;
	walk->slice.term = term;
	walk->slice.cause = cause;
	walk->slice.point = point;
}

/* Returns the term at the block's start, which is unknown if the way ended before. */
static struct term walk_block(struct walk *walk, struct point point, struct term term)
{
	struct slicer *slicer = walk->slicer;
	const struct slicer_block *block = slicer_effects(slicer, point.block);
	bool inner = block->depth > slicer->depth;

	point.index = MIN(point.index, block->n_effects);
	slicer->budget -= point.index + 1;
	while (point.index > 0 && !term_is_constant(term)) {
		const struct effect *effect = &block->effects[--point.index];

		if (effect->written >> term.base & 1 || (effect->stored > 0 && term.n_loads > 0)) {
			struct term before = undo(effect, term);

			if (!term_is_known(before)) {
				end_way(walk, term, effect, point);
				return before;
			}
			term = before;
		}
		if (slicer->probe - effect->at < effect->size)
			walk->slice.probed = term;
		if (effect->calls || (inner && point.index == 0))
			walk->late_work += term_addend(term) == term_addend(walk->start) ? 1 : -1;
	}
	if (!term_is_constant(term))
		return term;

	end_way(walk, term, NULL, point);
	return (struct term){ 0 };
}

static void visit(struct walk *walk, uint32_t block, struct term term)
{
	struct slicer *slicer = walk->slicer;
	uint32_t first = block * VISITS_MAX, next = first + slicer->n_visits[block];

	for (uint32_t i = first; i < next; i++)
		if (term_equals(slicer->visits[i], term))
			return;
	if (slicer->n_visits[block] == VISITS_MAX) {
		walk->failed = true;
		return;
	}
	slicer->n_visits[block]++;
	slicer->visits[next] = term;
	slicer->pending[walk->n_pending++] = next;
}

static bool is_way(const struct slicer *slicer, uint32_t from, uint32_t to)
{
	uint32_t inner_head = slicer->blocks[from].inner_head;

	return slicer_holds(slicer, from) &&
	       !(slicer->flat && inner_head > 0 && inner_head == slicer->graph.blocks[to].start);
}

static void walk_from(struct walk *walk, struct point point, struct term term)
{
	bool anywhere = walk->goal == SLICER_NO_BLOCK;

	term = walk_block(walk, point, term);
	if (!term_is_known(term))
		return;

	if (point.block == (anywhere ? 0 : walk->goal))
		end_way(walk, term, NULL, point);
	if (point.block != walk->goal)
		FOREACH_SOURCE(source, walk->slicer, point.block)
			if (anywhere || is_way(walk->slicer, *source, point.block))
				visit(walk, *source, term);
}

static struct walk walk_begin(struct slicer *slicer, uint32_t goal, struct term term)
{
	memset(slicer->n_visits, 0, slicer->graph.n_blocks);
	return (struct walk){
		.slicer = slicer,
		.goal = goal,
		.start = term,
		.failed = !term_is_known(term),
	};
}

static struct slice walk_finish(struct walk *walk)
{
	struct slicer *slicer = walk->slicer;

	while (walk->n_pending > 0 && !walk->failed && slicer->budget > 0) {
		uint32_t next = slicer->pending[--walk->n_pending];

		walk_from(walk, (struct point){ next / VISITS_MAX, UINT32_MAX },
		          slicer->visits[next]);
	}
	walk->slice.changed_late = walk->late_work <= 0;
	return walk->failed || slicer->budget <= 0 ? (struct slice){ 0 } : walk->slice;
}

static struct slice slice_to(struct slicer *slicer, uint32_t goal, struct point point,
                             struct term term)
{
	struct walk walk = walk_begin(slicer, goal, term);

	if (!walk.failed)
		walk_from(&walk, point, term);
	return walk_finish(&walk);
}

struct slice slice_block(struct slicer *slicer, struct point point, struct term term)
{
	return slice_to(slicer, point.block, point, term);
}

struct slice slice_to_head(struct slicer *slicer, struct point point, struct term term)
{
	return slice_to(slicer, slicer->head, point, term);
}

static struct slice slice_past_head(struct slicer *slicer, bool within, struct term term)
{
	struct walk walk = walk_begin(slicer, within ? slicer->head : SLICER_NO_BLOCK, term);

	FOREACH_SOURCE(source, slicer, slicer->head)
		if (slicer_holds(slicer, *source) == within)
			visit(&walk, *source, term);
	return walk_finish(&walk);
}

struct slice slice_round(struct slicer *slicer, struct term term)
{
	return slice_past_head(slicer, true, term);
}

struct slice slice_entry(struct slicer *slicer, struct term term)
{
	return slice_past_head(slicer, false, term);
}

uint32_t slicer_approach(const struct slicer *slicer)
{
	uint32_t approach = SLICER_NO_BLOCK;

	FOREACH_SOURCE(source, slicer, slicer->head) {
		if (slicer_holds(slicer, *source))
			continue;
		if (approach != SLICER_NO_BLOCK)
			return SLICER_NO_BLOCK;
		approach = *source;
	}
	return approach;
}

struct slice slice_approach(struct slicer *slicer, struct term term)
{
	struct point end = { slicer_approach(slicer), UINT32_MAX };

	return end.block == SLICER_NO_BLOCK ? (struct slice){ 0 } : slice_block(slicer, end, term);
}
