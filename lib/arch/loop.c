/* SPDX-License-Identifier: MIT */

/*
 * How each address moves from one round of a loop to the next, which sparse samples cannot show. A
 * register that the loop only ever adds to is an induction variable. Its motion carries through
 * copies, sums and scaling by constants; whatever is loaded or scrambled is computed.
 */

#include "arch/loop.h"

/* Instructions searched for the end of a loop. Unrolled kernels beyond it are one straight run. */
#define SURVEY_LENGTH_MAX 96

/* A loop around a PAUSE that is longer than this does work too. */
#define SPIN_LENGTH_MAX 24

/* A step beyond a cache line is still a unit stride if unrolling can explain it. */
#define LINE_BYTES 64
#define UNROLL_MAX 16

static const struct motion computed = { .kind = ACCESS_STRIDE_COMPUTED };

/* a + b * scale. The kinds are in order of disorder. */
static struct motion combine(struct motion a, struct motion b, uint64_t scale)
{
	return (struct motion){ MAX(a.kind, b.kind), a.bytes + b.bytes * scale };
}

static bool is_increment(const struct plan_step *step)
{
	return (step->operation == PLAN_ADD || step->operation == PLAN_SUBTRACT) &&
	       step->a == step->result && step->b != step->result;
}

static void find_inductions(const struct instruction *instruction, bool nested,
                            struct motions *motions)
{
	struct plan_step step = instruction->arithmetic;
	struct motion change = { .kind = ACCESS_STRIDE_WIDE };

	if (!instruction->computes || !is_increment(&step)) {
		motions->derived |= instruction->written;
		return;
	}
	motions->derived |= instruction->written & ~REGISTER_BIT(step.result);
	if (nested)
		return;
	if (step.b == PLAN_ZERO)
		change = (struct motion){ ACCESS_STRIDE_UNIT, step.constant };
	motions->of[step.result] =
		combine(motions->of[step.result], change, step.operation == PLAN_ADD ? 1 : -1);
}

static struct motion derive(const struct motions *motions, const struct plan_step *step)
{
	struct motion a = motions->of[step->a], b = motions->of[step->b], still = { 0 };

	if (step->operation == PLAN_ADD || step->operation == PLAN_EXTEND ||
	    step->operation == PLAN_PAGE)
		return combine(a, b, step->scale);
	if (step->operation == PLAN_SUBTRACT)
		return combine(a, b, -1);
	if (step->operation == PLAN_SHIFT_LEFT && step->b == PLAN_ZERO)
		return combine(still, a, UINT64_C(1) << (step->constant & 63));
	if (step->operation == PLAN_MULTIPLY && step->b == PLAN_ZERO)
		return combine(still, a, step->constant);
	if (!a.kind && !b.kind)
		return still;
	if (step->operation == PLAN_MULTIPLY && (!a.kind || !b.kind))
		return combine((struct motion){ .kind = ACCESS_STRIDE_WIDE }, a.kind ? a : b, 0);
	return computed;
}

/* A load from a fixed place is mostly a spilled pointer. If it is a counter, nothing is claimed. */
static bool is_reload(const struct instruction *instruction, const struct motions *motions)
{
	return instruction->loads && !motions->of[instruction->accesses[0].a].kind &&
	       !motions->of[instruction->accesses[0].b].kind;
}

void motions_follow(struct motions *motions, const struct instruction *instruction)
{
	uint32_t written = instruction->written & motions->derived;
	struct motion result =
		instruction->computes ? derive(motions, &instruction->arithmetic) : computed;
	struct motion other = is_reload(instruction, motions) ? (struct motion){ 0 } : computed;

	for (; written; written &= written - 1) {
		int number = __builtin_ctz(written);

		motions->of[number] =
			instruction->computes && number == instruction->arithmetic.result ? result
											  : other;
	}
}

enum access_stride motions_stride(const struct motions *motions, const struct plan_step *access)
{
	struct motion motion =
		combine(motions->of[access->a], motions->of[access->b], access->scale);
	uint64_t bytes = MIN(motion.bytes, -motion.bytes);

	if (motion.kind != ACCESS_STRIDE_UNIT)
		return motion.kind;
	if (bytes == 0)
		return ACCESS_STRIDE_UNKNOWN;
	return bytes > LINE_BYTES && bytes > UNROLL_MAX * (uint64_t)access->size
	               ? ACCESS_STRIDE_WIDE
	               : ACCESS_STRIDE_UNIT;
}

uint64_t motions_advance(const struct motions *motions, const struct plan_step *access)
{
	uint64_t bytes =
		combine(motions->of[access->a], motions->of[access->b], access->scale).bytes;

	return motions_stride(motions, access) == ACCESS_STRIDE_UNIT ? MIN(bytes, -bytes) : 0;
}

void motions_find(struct motions *motions, struct listing *listing, struct loop_range loop,
                  struct loop_range within)
{
	const struct instruction *instruction = &listing->instruction;

	*motions = (struct motions){ 0 };
	LISTING_FOREACH(listing, loop)
		find_inductions(instruction, listing->at >= within.head && listing->at < within.end,
		                motions);
	for (size_t i = 0; i < RECORD_REGISTERS; i++)
		if (motions->derived >> i & 1)
			motions->of[i] = computed;

	/* After a round, the values that are carried over have their motion too. */
	LISTING_FOREACH(listing, loop)
		motions_follow(motions, instruction);
}

void loop_set_strides(struct listing *listing, int64_t origin, struct loop_range loop,
                      struct plan *plan)
{
	struct motions motions;

	motions_find(&motions, listing, loop, (struct loop_range){ 0 });
	LISTING_FOREACH(listing, loop) {
		FOREACH(step, plan->steps, plan->n_steps)
			if (step->operation == PLAN_ACCESS &&
			    origin + step->offset == listing->at && !step->stride)
				step->stride = motions_stride(&motions, step);
		motions_follow(&motions, &listing->instruction);
	}
}

static void count(const struct instruction *instruction, struct plan *plan)
{
	plan->mix.total++;
	plan->mix.scalar += instruction->mix.scalar;
	plan->mix.vector += instruction->mix.vector;
	plan->mix.multiplies += instruction->mix.multiplies;
	plan->mix.adds += instruction->mix.adds;
	plan->mix.singles += instruction->mix.singles;
	plan->mix.memory += instruction->mix.memory;
	plan->spins |= instruction->pauses;
}

struct loop_range loop_survey(struct listing *listing, int64_t origin, struct plan *plan)
{
	const struct instruction *instruction = &listing->instruction;
	struct loop_range loop = { .head = -1 };
	int64_t target;

	for (int64_t at = origin; plan->mix.total < SURVEY_LENGTH_MAX && listing_move(listing, at);
	     at = listing->next) {
		count(instruction, plan);
		if (listing_jumps(listing, &target) && target <= origin) {
			loop = (struct loop_range){ target, listing->next };
			break;
		}
		if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_BRANCH)
			break;
	}
	for (int64_t at = loop.head;
	     at < origin && plan->mix.total < 2 * SURVEY_LENGTH_MAX && listing_move(listing, at);
	     at = listing->next)
		count(instruction, plan);

	plan->spins &= loop.head >= 0 && plan->mix.total <= SPIN_LENGTH_MAX;
	return loop;
}
