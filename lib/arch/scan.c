/* SPDX-License-Identifier: MIT */
#include "arch/listing.h"

/* Most calls of x86 have this size, so it is tried first. */
#define DIRECT_CALL_SIZE 5

static bool is_call(struct code code, size_t size)
{
	struct passage passage;

	return size <= code.size &&
	       instruction_passage(code.bytes + code.size - size, size, &passage) &&
	       passage.flow == FLOW_CALL && passage.size == size;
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

	if (!instruction_may_pause(function.bytes, function.size))
		return false;
	for (int64_t at = 0; listing_move(&listing, at); at = listing.next)
		if (listing.instruction.pauses)
			return true;
	return false;
}

/* arm64 takes an address in two steps: its page, and then the rest. */
size_t decode_references(struct code function, int64_t *ret, size_t max)
{
	struct listing listing = { .code = function };
	const struct plan_step *step = &listing.instruction.arithmetic;
	int64_t pages[RECORD_REGISTERS];
	register_set paged = 0;
	size_t n = 0;

	for (int64_t at = 0; n < max && listing_move(&listing, at); at = listing.next) {
		if (!listing.instruction.computes)
			continue;
		if (step->operation == PLAN_PAGE) {
			pages[step->result] =
				at + step->constant -
				(int64_t)((uintptr_t)(function.bytes + at) % PLAN_PAGE_SIZE);
			paged |= REGISTER_BIT(step->result);
		} else if (step->a == PLAN_IP) {
			ret[n++] = at + step->constant;
		} else if (paged & REGISTER_BIT(step->a) && step->operation == PLAN_ADD &&
		           step->b == PLAN_ZERO) {
			ret[n++] = pages[step->a] + step->constant;
			paged &= ~REGISTER_BIT(step->result);
		}
	}
	return n;
}
