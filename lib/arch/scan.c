/* SPDX-License-Identifier: MIT */
#include "arch/listing.h"
#include "util/map.h"

bool decode_ends_in_call(struct code code)
{
	struct listing listing = { .code = code };

	for (size_t at = 0; at < code.size; at++)
		if (listing_move(&listing, at) && listing.instruction.flow == FLOW_CALL &&
		    (size_t)listing.next == code.size)
			return true;
	return false;
}

bool decode_has_pause(struct code function)
{
	struct listing listing = { .code = function };

	for (int64_t at = 0; listing_move(&listing, at); at = listing.next)
		if (listing.instruction.pauses)
			return true;
	return false;
}

struct back_edge {
	int64_t span;
	bool conditional;
};

/* Compilers close most loops with a condition. A plain jump back often just ends a rare path. */
static bool back_edge_precedes(const struct back_edge *a, const struct back_edge *b)
{
	return a->conditional != b->conditional ? a->conditional : a->span > b->span;
}

size_t decode_loops(struct code function, struct jump_back *ret, size_t max)
{
	CLEANUP(map_done) struct map edges = MAP_OF(struct back_edge);
	struct listing listing = { .code = function };
	int64_t target;
	size_t n = 0;

	for (int64_t at = 0; listing_move(&listing, at); at = listing.next)
		if (listing_jumps(&listing, &target) && target >= 0 && target <= at) {
			struct back_edge *known = map_ensure(&edges, target);
			struct back_edge edge = { at - target,
				                  listing.instruction.flow == FLOW_BRANCH };

			if (known && back_edge_precedes(&edge, known))
				*known = edge;
		}

	while (n < max) {
		const struct back_edge *first = NULL;

		MAP_FOREACH(struct back_edge, edge, &edges)
			if (!first || back_edge_precedes(edge, first))
				first = edge;
		if (!first)
			break;
		ret[n] = (struct jump_back){ map_key(first), map_key(first) + first->span };
		map_remove(&edges, ret[n++].head);
	}
	return n;
}

size_t decode_references(struct code function, int64_t *ret, size_t max)
{
	struct listing listing = { .code = function };
	size_t n = 0;

	for (int64_t at = 0; n < max && listing_move(&listing, at); at = listing.next)
		if (listing.instruction.computes && listing.instruction.arithmetic.a == PLAN_IP)
			ret[n++] = at + listing.instruction.arithmetic.constant;
	return n;
}
