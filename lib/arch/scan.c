/* SPDX-License-Identifier: MIT */
#include "arch/listing.h"

/* Most calls have this size, so it is tried first. */
#define DIRECT_CALL_SIZE 5

#define PAUSE_BYTES "\xf3\x90"

static bool is_call(struct code code, size_t size)
{
	struct transfer transfer;

	return size <= code.size &&
	       instruction_transfer(code.bytes + code.size - size, size, &transfer) &&
	       transfer.flow == FLOW_CALL && transfer.size == size;
}

bool decode_ends_in_call(struct code code)
{
	if (is_call(code, DIRECT_CALL_SIZE))
		return true;
	for (size_t size = 1; size <= code.size; size++)
		if (size != DIRECT_CALL_SIZE && is_call(code, size))
			return true;
	return false;
}

bool decode_has_pause(struct code function)
{
	struct listing listing = { .code = function };

	if (function.size == 0 ||
	    !memmem(function.bytes, function.size, PAUSE_BYTES, strlen(PAUSE_BYTES)))
		return false;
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
