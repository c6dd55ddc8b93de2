/* SPDX-License-Identifier: MIT */

/*
 * A matrix product adds up products and does no other arithmetic. So do a dot product, an axpy and
 * a linear recurrence, and two things set it apart from them. No factor depends on an earlier
 * round. And the loop around it pairs one row with many: one operand moves on and another stays.
 */

#include "arch/product.h"

/* A kernel with so many vector products in a round, and no more loads, keeps a tile in registers.
 */
#define TILE_PRODUCTS_MIN 4

static bool only_sums_products(const struct instruction_mix *mix)
{
	return mix->multiplies > 0 && mix->multiplies == mix->adds &&
	       mix->scalar + mix->vector <= mix->multiplies + mix->adds;
}

/* Follows the results of one round's arithmetic through the next. */
static bool is_recurrence(struct listing *listing, struct loop_range loop)
{
	const struct instruction *instruction = &listing->instruction;
	uint32_t results = 0;

	for (int round = 0; round < 2; round++) {
		LISTING_FOREACH(listing, loop) {
			bool computes = instruction->mix.scalar || instruction->mix.vector;

			if (round == 1 && (instruction->factors & results))
				return true;
			if ((instruction->vectors_read & results) || (round == 0 && computes))
				results |= instruction->vectors_written;
			else
				results &= ~instruction->vectors_written;
		}
	}
	return false;
}

/* The head is negative where none is in reach. */
static struct loop_range find_enclosing(struct listing *listing, struct loop_range inner)
{
	int64_t target;

	for (int64_t at = inner.end;
	     listing_move(listing, at) && listing->instruction.flow != FLOW_AWAY;
	     at = listing->next)
		if (listing_jumps(listing, &target) && target <= inner.head)
			return (struct loop_range){ target, listing->next };
	return (struct loop_range){ .head = -1 };
}

/* As in b[k][j] where b holds pointers: a row is loaded, and the place in it moves regularly. */
static bool moves_within_rows(const struct motions *across, const struct plan_step *access)
{
	return across->of[access->a].kind == ACCESS_STRIDE_UNIT ||
	       across->of[access->b].kind == ACCESS_STRIDE_UNIT;
}

static bool pairs_one_with_many(struct listing *listing, struct loop_range inner)
{
	const struct instruction *instruction = &listing->instruction;
	struct loop_range outer = find_enclosing(listing, inner);
	struct motions along, across;
	size_t moving = 0, staying = 0;

	if (outer.head < 0)
		return false;

	motions_find(&along, listing, inner, (struct loop_range){ 0 });
	motions_find(&across, listing, outer, inner);
	LISTING_FOREACH(listing, ((struct loop_range){ outer.head, inner.head }))
		motions_follow(&across, instruction);
	LISTING_FOREACH(listing, inner) {
		const struct plan_step *access = instruction->accesses;
		enum access_stride stride = motions_stride(&along, access);

		if (instruction->n_accesses > 0 && stride == ACCESS_STRIDE_COMPUTED) {
			moving += moves_within_rows(&across, access);
		} else if (instruction->n_accesses > 0 && stride) {
			moving += motions_stride(&across, access) != ACCESS_STRIDE_UNKNOWN;
			staying += motions_stride(&across, access) == ACCESS_STRIDE_UNKNOWN;
		}
		motions_follow(&along, instruction);
		motions_follow(&across, instruction);
	}

	/* Code that was not optimised counts in memory, and shows nothing but its three loops. */
	if (moving + staying == 0)
		return find_enclosing(listing, outer).head >= 0;
	return moving > 0 && staying > 0;
}

bool product_is_loop(struct listing *listing, struct loop_range loop,
                     const struct instruction_mix *mix)
{
	if (!only_sums_products(mix) || (loop.head >= 0 && is_recurrence(listing, loop)))
		return false;
	if (mix->vector && mix->multiplies >= MAX(TILE_PRODUCTS_MIN, mix->memory))
		return true;

	/* Without a tile, it loads about two operands for each product. */
	return loop.head >= 0 && 2 * mix->memory >= 3 * mix->multiplies &&
	       pairs_one_with_many(listing, loop);
}
