/* SPDX-License-Identifier: MIT */

/*
 * Applies one cached rule a frame. Hand-written assembly often has unwind tables that ignore its
 * pushes, so a frame counts only if its return address follows a call instruction and the stack
 * pointer has risen. The stack ends at the first frame that fails this.
 */

#include "target/unwind.h"

struct unwinder {
	const struct record_sample *sample;
	uint64_t values[FRAME_VALUES];
	uint32_t known; /* a bit for each value */
};

/* bx, sp, bp and r12 to r15: a caller's other registers are lost. */
#define PRESERVED 0xf038U

static bool evaluate(const struct unwinder *unwinder, const struct frame_move *move, uint64_t *ret)
{
	const struct record_sample *sample = unwinder->sample;
	uint64_t value = unwinder->values[move->base] + move->offset;
	uint64_t offset = value - sample->registers[RECORD_REGISTER_SP];

	if (!(unwinder->known >> move->base & 1))
		return false;

	if (!move->load) {
		*ret = value;
	} else if ((int64_t)offset < 0 && move->value < RECORD_REGISTERS) {
		/* An epilogue has popped it already, which compilers do not note. */
		*ret = unwinder->values[move->value];
	} else {
		if (offset > sample->stack_size || sample->stack_size - offset < sizeof(*ret))
			return false;
		memcpy(ret, sample->stack + offset, sizeof(*ret));
	}
	return true;
}

static bool step_out(struct unwinder *unwinder, const struct frame_rule *rule)
{
	uint64_t saved[FRAME_SAVES_MAX] = { 0 }, *values = unwinder->values;
	uint32_t known = unwinder->known & PRESERVED;

	if (!evaluate(unwinder, &rule->cfa, &values[FRAME_CFA]) ||
	    values[FRAME_CFA] <= values[RECORD_REGISTER_SP])
		return false;

	unwinder->known |= 1U << FRAME_CFA;
	for (size_t i = 0; i < rule->n_saves; i++)
		if (evaluate(unwinder, &rule->saves[i], &saved[i]))
			known |= 1U << rule->saves[i].value;
		else
			known &= ~(1U << rule->saves[i].value);
	for (size_t i = 0; i < rule->n_saves; i++)
		values[rule->saves[i].value] = saved[i];

	values[RECORD_REGISTER_SP] = values[FRAME_CFA];
	unwinder->known = known;
	return known >> FRAME_RETURN_ADDRESS & 1;
}

bool unwind(struct space *space, const struct record_sample *sample, struct stack *ret)
{
	struct unwinder unwinder = { .sample = sample, .known = (1U << RECORD_REGISTERS) - 1 };
	bool returns = false, in_system = true, spinning = false;
	uint64_t ip = sample->ip;

	memcpy(unwinder.values, sample->registers, RECORD_REGISTERS * sizeof(uint64_t));
	ret->depth = 0;
	ret->complete = false;

	while (ret->depth < STACK_FRAMES_MAX) {
		/* A call may be a function's last instruction: look at it, not at what follows. */
		struct place place = space_place(space, ip - returns, true);
		const struct site *site = place.site;

		if (ret->depth > 0 && place.end == 0)
			space_refresh(space); /* for the next stack, if this is a new library */
		if (ret->depth > 0 && (place.end == 0 || (returns && site && !site->ends_call &&
		                                          site->rule.kind != FRAME_SIGNAL)))
			break;

		ret->frames[ret->depth++] =
			(struct frame){ place.function, ip, unwinder.values[RECORD_REGISTER_SP] };
		spinning |= in_system && place.function->role == FUNCTION_SPIN;
		in_system &= place.module && place.module->runtime == RUNTIME_SYSTEM;

		if (!site || site->rule.kind == FRAME_UNKNOWN)
			break;
		ret->complete = site->rule.kind == FRAME_OUTERMOST;
		if (ret->complete || !step_out(&unwinder, &site->rule))
			break;

		returns = site->rule.kind == FRAME_CALLED;
		ip = unwinder.values[FRAME_RETURN_ADDRESS];
	}
	return spinning;
}
