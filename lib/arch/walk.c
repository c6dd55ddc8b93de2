/* SPDX-License-Identifier: MIT */

/*
 * Makes a plan by walking the instructions that follow a sample. At first every general register
 * is known. Integer arithmetic on known registers becomes a step of the plan; any other write makes
 * a register unknown. A memory operand of known registers becomes an access.
 *
 * The walk follows direct jumps and ends at any other branch. It makes two guesses:
 * - A conditional branch back to or before the sample closes a loop and is taken. In the loop's
 *   last round the addresses are one stride too far.
 * - The instruction before the sample has just run, unless a jump nearby leads to the sample. A
 *   timer interrupt mostly arrives right after the load that stalled, so this one matters most.
 */

#include "arch/product.h"

/* Instructions walked. Further on, hardly a register is still known. */
#define WALK_LENGTH_MAX 40

/* Decoding from so far back has all but surely found the true boundaries by the sample. */
#define RUN_UP_BYTES 64
#define RUN_UP_TRIES 4

/* Operands that differ only by so little displacement are one stream, unrolled. */
#define SAME_STREAM_BYTES 512

struct walk {
	struct listing listing;
	int64_t origin;
	register_set unknown;
	size_t written[PLAN_OPERANDS]; /* n_steps just after its last change */
	size_t n_accesses;             /* local ones aside */
	size_t n_steps;
	struct plan_step steps[WALK_LENGTH_MAX + 8];
};

/* Fails unless a step's operands are known. Makes an offset from the ip count from the sample. */
static bool adopt(const struct walk *walk, struct plan_step *step)
{
	if (step->a == PLAN_IP)
		step->constant += walk->listing.at - walk->origin;
	return !(walk->unknown & (REGISTER_BIT(step->a) | REGISTER_BIT(step->b)));
}

/* Spilled values and constants say little about a program's data. */
static bool is_local(const struct plan_step *step)
{
	return step->b == PLAN_ZERO && (step->a == RECORD_REGISTER_SP || step->a == PLAN_IP);
}

static struct plan_step *find_stream(struct walk *walk, const struct plan_step *access)
{
	for (size_t i = MAX(walk->written[access->a], walk->written[access->b]); i < walk->n_steps;
	     i++) {
		struct plan_step *step = &walk->steps[i];

		if (step->operation == PLAN_ACCESS && step->a == access->a &&
		    step->b == access->b && step->scale == access->scale &&
		    (uint64_t)step->constant - access->constant + SAME_STREAM_BYTES <=
		            2 * (uint64_t)SAME_STREAM_BYTES)
			return step;
	}
	return NULL;
}

static void add_access(struct walk *walk, struct plan_step access)
{
	struct plan_step *same;

	if (!adopt(walk, &access))
		return;

	access.offset = walk->listing.at - walk->origin;
	same = find_stream(walk, &access);
	if (same && access.offset == 0) {
		/* A page fault looks for the sampled instruction's own access. */
		access.read |= same->read;
		access.write |= same->write;
		*same = access;
	} else if (same) {
		same->read |= access.read;
		same->write |= access.write;
	} else if (walk->n_accesses < SAMPLE_ACCESSES_MAX &&
	           walk->n_steps < ELEMENTSOF(walk->steps)) {
		walk->steps[walk->n_steps++] = access;
		walk->n_accesses += !is_local(&access);
	}
}

static void add_accesses(struct walk *walk)
{
	FOREACH(access, walk->listing.instruction.accesses, walk->listing.instruction.n_accesses)
		add_access(walk, *access);
}

static void execute(struct walk *walk)
{
	struct plan_step step = walk->listing.instruction.arithmetic;
	bool computed = walk->listing.instruction.computes && adopt(walk, &step);

	walk->unknown |= walk->listing.instruction.written;
	if (!computed || walk->n_steps == ELEMENTSOF(walk->steps))
		return;

	walk->steps[walk->n_steps++] = step;
	walk->unknown &= ~(REGISTER_BIT(step.result));
	walk->written[step.result] = walk->n_steps;
}

/* Moves to the instruction that falls through to the sample, if no jump before leads there too. */
static bool move_to_previous(struct walk *walk)
{
	struct listing *listing = &walk->listing;
	int64_t first = MAX(walk->origin - RUN_UP_BYTES, 0), target;

	for (int64_t start = first; start < MIN(first + RUN_UP_TRIES, walk->origin); start++) {
		int64_t at = start;

		for (; at < walk->origin && listing_move(listing, at); at = listing->next)
			if (listing_jumps(listing, &target) && target == walk->origin)
				return false;
		if (at == walk->origin)
			return listing->instruction.flow == FLOW_NEXT;
	}
	return false;
}

static void look_behind(struct walk *walk)
{
	struct instruction *instruction = &walk->listing.instruction;
	const struct plan_step *moved = &instruction->arithmetic;

	if (!move_to_previous(walk))
		return;

	/* An access that moves its own base on has left that much further. */
	walk->unknown = instruction->written;
	if (instruction->n_accesses == 1 && instruction->computes && moved->operation == PLAN_ADD &&
	    moved->a == moved->result && moved->b == PLAN_ZERO &&
	    moved->result == instruction->accesses->a) {
		walk->unknown &= ~REGISTER_BIT(moved->result);
		instruction->accesses->constant -= moved->constant;
	}
	add_accesses(walk);
	walk->unknown = 0;
}

static void look_ahead(struct walk *walk)
{
	struct listing *listing = &walk->listing;
	int64_t at = walk->origin, target;
	bool looped = false;

	for (size_t n = 0; n < WALK_LENGTH_MAX && listing_move(listing, at); n++) {
		add_accesses(walk);
		execute(walk);

		at = listing->next;
		if (listing_jumps(listing, &target))
			at = target;
		else if (listing->instruction.flow != FLOW_NEXT)
			return;
		if (listing->instruction.flow == FLOW_BRANCH) {
			if (looped || target > walk->origin)
				return;
			looped = true;
		}
		if (at == walk->origin)
			return;
	}
}

/* An instruction met both behind and, round the loop, ahead counts once: as it really ran. */
static bool is_repeat(const struct walk *walk, const struct plan_step *step)
{
	return step != walk->steps && walk->steps[0].operation == PLAN_ACCESS &&
	       walk->steps[0].offset < 0 && walk->steps[0].offset == step->offset;
}

/* Keeps the accesses among the first `n` steps and what they depend on. Fails if that is too much.
 */
static bool keep_needed(const struct walk *walk, size_t n, struct plan *plan)
{
	struct plan_step kept[PLAN_STEPS_MAX];
	size_t room = PLAN_STEPS_MAX, first_access = 0;
	register_set needed = 0;

	while (first_access < n && walk->steps[first_access].operation != PLAN_ACCESS)
		first_access++;

	while (n-- > 0) {
		const struct plan_step *step = &walk->steps[n];

		if (step->operation != PLAN_ACCESS) {
			if (!(needed >> step->result & 1))
				continue;
			needed &= ~(REGISTER_BIT(step->result));
		} else if (is_repeat(walk, step) ||
		           (is_local(step) && (walk->n_accesses > 0 || n != first_access))) {
			continue;
		}
		if (room == 0)
			return false;
		needed |= REGISTER_BIT(step->a) | REGISTER_BIT(step->b);
		kept[--room] = *step;
	}
	plan->n_steps = PLAN_STEPS_MAX - room;
	memcpy(plan->steps, kept + room, plan->n_steps * sizeof(*kept));
	return true;
}

void decode_plan_cached(struct decode_cache *cache, struct code code, size_t at, struct plan *ret)
{
	struct walk walk = { .listing = { .code = code, .cache = cache }, .origin = at };
	struct loop_range loop;

	*ret = (struct plan){
		.after_syscall = listing_move(&walk.listing, walk.origin - NATIVE_SYSCALL_SIZE) &&
		                 walk.listing.instruction.flow == FLOW_SYSCALL,
		.copies =
			instruction_copies(code.bytes + MIN(at, code.size), less_by(code.size, at)),
	};
	loop = loop_survey(&walk.listing, at, ret);
	ret->mix.product = product_is_loop(&walk.listing, loop, &ret->mix);
	if (loop.head != walk.origin)
		look_behind(&walk);
	look_ahead(&walk);

	for (size_t n = walk.n_steps; !keep_needed(&walk, n, ret);)
		n--;
	if (ret->n_steps > 0)
		loop_set_strides(&walk.listing, at, loop, ret);
}
