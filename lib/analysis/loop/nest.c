/* SPDX-License-Identifier: MIT */

/*
 * A step loop is on every stack for as long as it runs. So a level gains the time of each sample
 * that shows it and loses that of each other, and only one that holds most of the time builds up.
 */

#include "analysis/loop/nest.h"

/* Reading a function's loops costs as much as many samples, so it must have stayed this long. */
#define TENURE_NS(bytes) MAX(30 * NS_PER_MS, (bytes)*2 * NS_PER_US)

/* Little more than it takes to lead: a loop that has ended falls behind before the next is ready.
 */
#define HOLD_MAX_NS (HOLD_TO_LEAD_NS * 3 / 2)

/* A stack that breaks off says little against the levels that it does not show. */
#define BROKEN_STACK_DISCOUNT 4

/* The levels of one stack, outermost first. */
struct chain {
	struct level *levels[NEST_LEVELS];
	size_t n;
};

void nest_done(struct nest *nest)
{
	FOREACH(level, nest->levels, nest->n_levels)
		free(*level);
	nest->n_levels = 0;
}

static void age_frames(struct nest *nest, const struct stack *stack, uint64_t elapsed_ns,
                       uint64_t waited_ns)
{
	struct tenure frames[STACK_FRAMES_MAX];
	size_t next = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct function *function = stack->frames[stack->depth - 1 - i].function;
		size_t match = next;

		while (match < nest->depth && nest->frames[match].function != function)
			match++;
		frames[i] = (struct tenure){ function, waited_ns };
		if (match < nest->depth) {
			frames[i].age_ns = nest->frames[match].age_ns + elapsed_ns;
			next = match + 1;
		}
	}
	nest->depth = stack->depth;
	memcpy(nest->frames, frames, nest->depth * sizeof(*frames));
}

static bool has_level_in(const struct nest *nest, const struct function *function)
{
	FOREACH(level, nest->levels, nest->n_levels)
		if ((*level)->loop.function == function)
			return true;
	return false;
}

static bool is_in_use(const struct nest *nest, const struct level *level)
{
	FOREACH(other, nest->levels, nest->n_levels)
		if ((*other)->parent == level)
			return true;
	return level->count || level->line.live;
}

/* When the table is full, the leaf that has been out of sight longest makes room. */
static struct level *make_room(struct nest *nest, uint64_t now_ns)
{
	struct level *oldest = NULL;

	if (nest->n_levels < NEST_LEVELS) {
		oldest = malloc(sizeof(*oldest));
		if (oldest)
			nest->levels[nest->n_levels++] = oldest;
		return oldest;
	}

	FOREACH(level, nest->levels, nest->n_levels)
		if ((*level)->seen_ns < (oldest ? oldest->seen_ns : now_ns) &&
		    !is_in_use(nest, *level))
			oldest = *level;
	return oldest;
}

static struct level *ensure_level(struct nest *nest, const struct chain *chain,
                                  const struct code_loop *loop, uint64_t now_ns)
{
	unsigned recursion = 0;
	struct level *level;

	FOREACH(outer, chain->levels, chain->n)
		recursion +=
			(*outer)->loop.marker == loop->marker && (*outer)->loop.code == loop->code;
	FOREACH(known, nest->levels, nest->n_levels)
		if ((*known)->loop.marker == loop->marker && (*known)->loop.code == loop->code &&
		    (*known)->recursion == recursion)
			return *known;

	level = make_room(nest, now_ns);
	if (level)
		*level = (struct level){ .loop = *loop,
			                 .recursion = recursion,
			                 .first_seen_ns = now_ns,
			                 .repeats = loop->epoch };
	return level;
}

/* A deeper recursion's stack pointer is lower by a whole frame at least. */
static void place_level(struct level *level, const struct stack *stack, size_t index)
{
	const struct frame *frame = &stack->frames[index];

	level->n_callers = 0;
	FOREACH(caller, frame + 1, stack->depth - 1 - index)
		if (level->n_callers < LEVEL_CALLERS &&
		    (caller->function->interpreted || !level->loop.bytecode))
			level->callers[level->n_callers++] = *caller;
	vote_for(&level->callee, index > 0 ? frame[-1].function->code : 0);
	level->site = frame->ip;
	level->sp_low = 0;
	level->sp_high = UINT64_MAX;
	if (!level->loop.bytecode && level->n_callers > 0 && frame[1].sp > frame->sp) {
		level->sp_low = less_by(frame->sp, frame[1].sp - frame->sp);
		level->sp_high = frame[1].sp;
	}
}

/* Where a stack breaks off, the outermost level that it shows keeps the parent that it had. */
static void link_level(struct level *level, const struct chain *chain, bool complete)
{
	struct level *parent = chain->n > 0 ? chain->levels[chain->n - 1] : NULL;

	if (parent && level_encloses(level, parent))
		chain->levels[0]->parent = NULL;
	if (parent || complete)
		level->parent = parent;
}

static void read_chain(struct nest *nest, const struct stack *stack, uint64_t now_ns,
                       struct chain *chain)
{
	for (size_t index = stack->depth; index-- > 0 && chain->n < NEST_LEVELS;) {
		const struct frame *frame = &stack->frames[index];
		struct code_loop loops[NEST_LEVELS];
		size_t n;

		if (nest->frames[stack->depth - 1 - index].age_ns <
		            TENURE_NS(frame->function->end - frame->function->start) &&
		    !has_level_in(nest, frame->function))
			continue;

		n = nest->image->loops_at(nest->image, frame->function, frame->ip - (index > 0),
		                          loops, NEST_LEVELS - chain->n);
		FOREACH(loop, loops, n) {
			struct level *level = ensure_level(nest, chain, loop, now_ns);

			if (!level)
				return;
			level->seen_ns = now_ns;
			place_level(level, stack, index);
			link_level(level, chain, stack->complete);
			chain->levels[chain->n++] = level;
		}
	}
}

/* A thread that mostly waits is seldom sampled, and each sample then speaks for the wait too. */
void nest_sample(struct nest *nest, const struct sample *sample, const struct stack *stack,
                 uint64_t elapsed_ns)
{
	uint64_t now_ns = sample->time_ns, lost_ns = sample->weight_ns;
	struct chain chain = { .n = 0 };

	elapsed_ns = MIN(elapsed_ns, HOLD_TO_LEAD_NS);
	age_frames(nest, stack, elapsed_ns, less_by(elapsed_ns, sample->weight_ns));
	read_chain(nest, stack, now_ns, &chain);
	for (struct level *level = chain.n > 0 ? chain.levels[0] : NULL; level;
	     level = level->parent)
		level->seen_ns = now_ns;

	if (sample->asleep)
		lost_ns = elapsed_ns;
	if (!stack->complete)
		lost_ns /= BROKEN_STACK_DISCOUNT;
	FOREACH(entry, nest->levels, nest->n_levels) {
		struct level *level = *entry;

		level->held_ns = level->seen_ns >= now_ns
		                         ? MIN(level->held_ns + elapsed_ns, HOLD_MAX_NS)
		                         : less_by(level->held_ns, lost_ns);
		if (level->seen_ns >= now_ns)
			level->entered_ns = level->entered_ns ?: now_ns;
		else if (stack->complete)
			level->entered_ns = 0;
		level->has_held |= level->held_ns >= HOLD_TO_COUNT_NS;
	}
}

void nest_sleep(struct nest *nest, uint64_t slept_ns)
{
	FOREACH(level, nest->levels, nest->n_levels)
		if ((*level)->entered_ns == 0)
			(*level)->held_ns = less_by((*level)->held_ns, slept_ns);
}

struct level *nest_add_fixed(struct nest *nest, const struct code_loop *loop)
{
	struct level *level = make_room(nest, 0);

	if (level)
		*level = (struct level){ .loop = *loop,
			                 .sp_high = UINT64_MAX,
			                 .held_ns = HOLD_MAX_NS };
	return level;
}
