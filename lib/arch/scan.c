/* SPDX-License-Identifier: MIT */
#include "arch/listing.h"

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

size_t decode_references(struct code function, int64_t *ret, size_t max)
{
	struct listing listing = { .code = function };
	size_t n = 0;

	for (int64_t at = 0; n < max && listing_move(&listing, at); at = listing.next)
		if (listing.instruction.computes && listing.instruction.arithmetic.a == PLAN_IP)
			ret[n++] = at + listing.instruction.arithmetic.constant;
	return n;
}
