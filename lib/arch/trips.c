/* SPDX-License-Identifier: MIT */

/*
 * A breakpoint within a hot loop would be hit millions of times, but one just before it is hit once
 * for all its rounds. The instruction there is carried out on a copy of the registers, which gives
 * the state at the loop's head, and so the distance from its counter to its bound.
 *
 * What a round does is read from the code. Nothing tells which way its branches go, so each is
 * taken to go either way equally often.
 */

#include "arch/trips.h"
#include "arch/loop.h"
#include "arch/slice.h"
#include "model/control.h"

/* Bounds the recursion. A larger loop does too many different things for one count. */
#define BLOCKS_MAX 256

/* Padding between two blocks. */
#define GAP_MAX 16

/* What unoptimised code may have between its stack and frame pointers. */
#define FRAME_BYTES 1024

struct weighing {
	const struct slicer *slicer;
	size_t n_seen;
	struct weight {
		enum {
			UNSEEN,
			OPEN,
			DONE
		} state;
		struct event_work_counts rest; /* from the block's start to the end of the round */
	} * weights;
};

static void add_block(struct code function, const struct block *block,
                      struct event_work_counts *counts)
{
	struct instruction instruction;

	for (uint32_t at = block->start;
	     at < block->end &&
	     instruction_decode(function.bytes + at, function.size - at, &instruction);
	     at += instruction.size) {
		counts->instructions++;
		counts->flops += instruction.flops;
		FOREACH(access, instruction.accesses, instruction.n_accesses)
			if (access->a != RECORD_REGISTER_SP && access->a != PLAN_IP)
				counts->bytes += access->size * (access->read + access->write);
	}
}

/* An inner loop is passed once and for nothing: its own rounds are counted apart. */
static void weigh(struct weighing *weighing, uint32_t block)
{
	const struct slicer *slicer = weighing->slicer;
	struct event_work_counts rest = { 0 };
	double ways = 0;

	if (++weighing->n_seen > BLOCKS_MAX)
		return;

	weighing->weights[block].state = OPEN;
	FOREACH_EDGE(edge, &slicer->graph, block) {
		const struct weight *next = &weighing->weights[edge->to];

		if (slicer_holds(slicer, edge->to) && next->state == UNSEEN)
			weigh(weighing, edge->to);
		ways += next->state == DONE || edge->to == slicer->head;
		rest.instructions += next->rest.instructions;
		rest.flops += next->rest.flops;
		rest.bytes += next->rest.bytes;
		rest.branches += next->rest.branches;
	}
	if (ways == 0)
		return;

	rest = (struct event_work_counts){ rest.instructions / ways, rest.flops / ways,
		                           .bytes = rest.bytes / ways,
		                           .branches = rest.branches / ways };
	if (slicer->blocks[block].depth == slicer->depth) {
		add_block(slicer->function, &slicer->graph.blocks[block], &rest);
		rest.branches += ways > 1;
	}
	weighing->weights[block] = (struct weight){ DONE, rest };
}

static bool weigh_round(const struct slicer *slicer, struct event_work_counts *ret)
{
	CLEANUP(freep) struct weight *weights = calloc(slicer->graph.n_blocks, sizeof(*weights));
	struct weighing weighing = { slicer, .weights = weights };

	if (!weights)
		return false;
	weigh(&weighing, slicer->head);
	*ret = weights[slicer->head].rest;
	return weighing.n_seen <= BLOCKS_MAX;
}

/* Of an innermost loop in one piece. Accesses by way of the same registers are one stream. */
static double count_streamed(const struct slicer *slicer)
{
	struct listing listing = { .code = slicer->function };
	const struct instruction *instruction = &listing.instruction;
	struct loop_range range = { .head = -1 };
	register_set seen[PLAN_OPERANDS] = { 0 };
	struct motions motions;
	double bytes = 0;

	for (uint32_t i = 0; i + 1 < slicer->graph.n_blocks; i++) {
		const struct block *block = &slicer->graph.blocks[i];

		if (!slicer_holds(slicer, i))
			continue;
		if (slicer_works(slicer, i) ||
		    (range.head >= 0 && block->start > range.end + GAP_MAX))
			return 0;
		range = (struct loop_range){ range.head < 0 ? block->start : range.head,
			                     block->end };
	}

	motions_find(&motions, &listing, range, (struct loop_range){ 0 });
	LISTING_FOREACH(&listing, range) {
		FOREACH(access, instruction->accesses, instruction->n_accesses) {
			if (!(seen[access->a] >> access->b & 1))
				bytes += (double)motions_advance(&motions, access);
			seen[access->a] |= REGISTER_BIT(access->b);
		}
		motions_follow(&motions, instruction);
	}
	return bytes;
}

/* Samples hold no flags, so the comparison is made again from what it left behind. */
static bool find_guard(const struct slicer_block *block, struct loop_entry *entry)
{
	register_set changed = 0;

	for (size_t i = block->n_effects; i-- > 0;) {
		const struct effect *effect = &block->effects[i];
		bool is_sum = term_is_known(effect->target) && term_is_known(effect->value) &&
		              term_equals(effect->left, effect->value);

		if (!effect->compares && !(effect->tests && i + 1 == block->n_effects)) {
			changed |= effect->written;
			continue;
		}
		entry->operands[0] = is_sum ? effect->target : effect->left;
		entry->operands[1] = effect->right;
		changed |= is_sum ? 0 : effect->written;
		FOREACH(operand, entry->operands, ELEMENTSOF(entry->operands))
			if (!term_is_known(*operand) || changed >> operand->base & 1)
				return false;
		return true;
	}
	return false;
}

static bool find_entry(struct slicer *slicer, uint32_t from, struct loop_entry *entry)
{
	const struct slicer_block *block = slicer_effects(slicer, from);
	struct code function = slicer->function;

	if (block->n_effects == 0)
		return false;

	entry->effect = block->effects[block->n_effects - 1];
	if (entry->effect.calls ||
	    !instruction_decode(function.bytes + entry->effect.at, function.size - entry->effect.at,
	                        &entry->instruction))
		return false;
	if (entry->instruction.flow != FLOW_BRANCH)
		return true;

	entry->condition = entry->effect.condition ^ (slicer->head == from + 1 ? OUTCOME_ANY : 0);
	return entry->effect.condition != 0 && find_guard(block, entry);
}

static uint32_t stack_bytes_of(struct term term)
{
	if (!term_is_known(term) || term.n_loads == 0)
		return 0;
	if (term.base == RECORD_REGISTER_SP)
		return term.offsets[0] < 0 ? UINT32_MAX : term.offsets[0] + sizeof(uint64_t);
	return term.base == RECORD_REGISTER_BP ? FRAME_BYTES : 0;
}

/* A counter outside the registers and the frame would have moved on before it is read. */
static bool is_readable(const struct induction *induction)
{
	struct term value = induction->tested.value;

	return induction->proven && !induction->is_limit && term_is_known(induction->bound) &&
	       (value.n_loads == 0 || (value.n_loads == 1 && stack_bytes_of(value) > 0));
}

static uint32_t stack_bytes_for(const struct induction *induction)
{
	return MAX(stack_bytes_of(induction->tested.value), stack_bytes_of(induction->bound));
}

/* An entry may lie in an earlier inner loop. */
static void find_outer(const struct slicer *slicer, const struct forest *forest, uint32_t from,
                       struct loop_entry *entry)
{
	unsigned level = slicer->blocks[from].depth + 1 - slicer->depth;
	struct inductions inductions;

	inductions_find(slicer->function, forest, entry->effect.at, false, &inductions);
	FOREACH(induction, inductions.items, inductions.n)
		if (!entry->outer.proven && induction->level == level && is_readable(induction) &&
		    stack_bytes_for(induction) <= GAUGE_STACK_MAX)
			entry->outer = *induction;
}

bool trips_find(struct code function, const struct forest *forest, uint32_t head, struct trips *ret)
{
	CLEANUP(slicer_done) struct slicer slicer = { 0 };
	struct inductions inductions;
	struct induction *induction = inductions.items;

	inductions_find(function, forest, head, false, &inductions);
	if (inductions.n == 0 || induction->level > 0 || !is_readable(induction) ||
	    slicer_init(&slicer, function, forest, head) < 0)
		return false;

	slicer_select(&slicer, slicer.n_loops);
	*ret = (struct trips){ .stack_bytes = stack_bytes_for(induction) };
	FOREACH_SOURCE(source, &slicer, slicer.head) {
		struct loop_entry *entry = &ret->entries[ret->n_entries];

		if (slicer_holds(&slicer, *source))
			continue;
		if (ret->n_entries++ == LOOP_ENTRIES_MAX || !find_entry(&slicer, *source, entry))
			return false;
		entry->induction = *induction;
		find_outer(&slicer, forest, *source, entry);
		ret->stack_bytes = MAX(ret->stack_bytes, stack_bytes_for(&entry->outer));
		FOREACH(operand, entry->operands, ELEMENTSOF(entry->operands))
			ret->stack_bytes = MAX(ret->stack_bytes, stack_bytes_of(*operand));
	}
	ret->stack_bytes = MAX(ret->stack_bytes, sizeof(uint64_t));
	if (ret->n_entries == 0 || ret->stack_bytes > GAUGE_STACK_MAX ||
	    !weigh_round(&slicer, &ret->round))
		return false;

	ret->round.streamed_bytes = MIN(count_streamed(&slicer), ret->round.bytes);
	return true;
}

/* A term of the state after the entry's instruction, as one of the state before it. */
static struct term step_back(const struct loop_entry *entry, struct term_reader *reader,
                             struct term term)
{
	const struct effect *effect = &entry->effect;
	const struct instruction *instruction = &entry->instruction;
	bool loads = instruction->loads && instruction->n_accesses == 1;
	uint64_t values[PLAN_OPERANDS] = { 0 }, *spare = &reader->bases[TERM_FUNCTION];
	struct term value = term_at(TERM_FUNCTION, 0);

	if (effect->stored > 0 && term.n_loads == 1 && term_is_like(term, effect->target))
		return term_substitute(term, 1, effect->value);
	if (!(effect->written >> term.base & 1))
		return term;
	if (effect->stored == 0 && effect->target.base == term.base && term_is_known(effect->value))
		return term_substitute(term, 0, effect->value);

	/* Terms have no sums of two registers. The function's start lends its place to that. */
	memcpy(values, reader->bases, RECORD_REGISTERS * sizeof(*values));
	if (instruction->computes && instruction->arithmetic.result == term.base)
		*spare = plan_step_value(&instruction->arithmetic, values);
	else if (loads)
		*spare = plan_step_value(instruction->accesses, values);
	else
		return (struct term){ 0 };
	if (!instruction->computes)
		value = term_load(value, instruction->accesses->size);
	return term_substitute(term, 0, value);
}

static bool enters(const struct loop_entry *entry, struct term_reader *reader)
{
	int64_t a, b;

	return !entry->condition || (term_evaluate(entry->operands[0], reader, &a) &&
	                             term_evaluate(entry->operands[1], reader, &b) &&
	                             entry->condition & (a == b  ? OUTCOME_EQUAL
	                                                 : a < b ? OUTCOME_LESS
	                                                         : OUTCOME_GREATER));
}

bool trips_read(const struct loop_entry *entry, struct term_reader *reader, uint64_t *ret)
{
	const struct induction *induction = &entry->induction;
	uint64_t start = reader->bases[TERM_FUNCTION];
	int64_t value, bound, left;
	bool known;

	*ret = 0;
	if (!enters(entry, reader))
		return true;

	known = term_evaluate(step_back(entry, reader, induction->tested.value), reader, &value);
	reader->bases[TERM_FUNCTION] = start;
	if (!known || !term_evaluate(step_back(entry, reader, induction->bound), reader, &bound) ||
	    !induction_rounds_left(induction, value, bound, &left))
		return false;

	/* A test at the end lets one round run, wherever the counter begins. */
	*ret = MAX(left, !induction->tests_first);
	return true;
}

uint64_t trips_read_outer(const struct loop_entry *entry, struct term_reader *reader)
{
	const struct induction *outer = &entry->outer;
	int64_t value, bound, left;

	return outer->proven && term_evaluate(outer->tested.value, reader, &value) &&
	                       term_evaluate(outer->bound, reader, &bound) &&
	                       induction_rounds_left(outer, value, bound, &left)
	               ? MAX(left, 0)
	               : 0;
}
