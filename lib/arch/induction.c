/* SPDX-License-Identifier: MIT */

/*
 * Each operand of a branch that leaves the loop is put in terms of the round's start, and then
 * followed through one whole round. If it comes back as itself plus a constant it is a counter, and
 * if as itself, a bound. That walk passes the instruction at which the registers will be known, and
 * so also shows where the value is held there.
 */

#include "arch/induction.h"
#include "arch/frame.h"
#include "arch/slice.h"

/* Of different tests. A loop with more has too many ways out to be counted. */
#define TESTS_MAX 16

/* Of instructions. Trying each store of a long loop must leave enough for the loops around it. */
#define SPARE_BUDGET 300000

/* What a branch tests. */
struct comparison {
	struct point point;
	struct term operands[2];
	uint8_t condition;
};

/* How a value goes from one round to the next. */
struct motion {
	struct term variable; /* the value at the round's start */
	struct counter counter;
};

struct test {
	struct motion motions[2];
	uint8_t exit;
	bool first;
	bool flagged; /* it only sets what an exit tests */
};

struct survey {
	struct slicer slicer;
	struct inductions *found;
	uint8_t *marks; /* for each block, one more than the index of the test that ends it */
	uint8_t *reached;
	uint32_t *queue;
	struct test tests[TESTS_MAX];
	size_t n_tests;
	size_t n_exits;
	int64_t spare_budget; /* for counters that no test leads to */
};

static void survey_done(struct survey *survey)
{
	slicer_done(&survey->slicer);
	free(survey->marks);
	free(survey->reached);
	free(survey->queue);
}

static struct test test_mirror(struct test test)
{
	struct motion first = test.motions[0];

	test.motions[0] = test.motions[1];
	test.motions[1] = first;
	test.exit = (test.exit & OUTCOME_EQUAL) | (test.exit & OUTCOME_LESS ? OUTCOME_GREATER : 0) |
	            (test.exit & OUTCOME_GREATER ? OUTCOME_LESS : 0);
	return test;
}

static uint8_t outcome_of(int64_t a, int64_t b)
{
	if (a == b)
		return OUTCOME_EQUAL;
	return a < b ? OUTCOME_LESS : OUTCOME_GREATER;
}

static uint32_t flood_begin(struct survey *survey, uint32_t block)
{
	memset(survey->reached, 0, survey->slicer.graph.n_blocks);
	survey->reached[block] = true;
	survey->queue[0] = block;
	return 1;
}

static void flood_add(struct survey *survey, uint32_t *n, uint32_t block)
{
	survey->slicer.budget--;
	if (!survey->reached[block])
		survey->queue[(*n)++] = block;
	survey->reached[block] = true;
}

/* Whether the program can go on after a block, as it cannot after a failed assertion. */
static bool goes_on(struct survey *survey, uint32_t start)
{
	struct slicer *slicer = &survey->slicer;
	const struct graph *graph = &slicer->graph;

	for (uint32_t i = 0, n = flood_begin(survey, start); i < n; i++) {
		uint32_t block = survey->queue[i];

		if (slicer->budget <= 0 || slicer->blocks[block].depth > 0)
			return true;
		FOREACH_EDGE(edge, graph, block)
			flood_add(survey, &n, edge->to);
		if (graph->blocks[block].first_edge < graph->blocks[block + 1].first_edge)
			continue;

		/* A return or a tail call gives back the stack; a trap or abort() does not. */
		const struct slicer_block *last = slicer_effects(slicer, block);

		FOREACH(effect, last->effects, last->n_effects)
			if (effect->returns || (effect->written >> RECORD_REGISTER_SP & 1 &&
			                        term_addend(effect->value) >= 0))
				return true;
	}
	return false;
}

/* Whether a round has done its work when it gets to the end of a block. */
static bool follows_work(struct survey *survey, uint32_t start)
{
	struct slicer *slicer = &survey->slicer;

	FOREACH_EDGE(edge, &slicer->graph, start)
		if (edge->to == slicer->head)
			return true;

	for (uint32_t i = 0, n = flood_begin(survey, start); i < n; i++) {
		if (slicer_works(slicer, survey->queue[i]))
			return true;
		if (survey->queue[i] != slicer->head)
			FOREACH_SOURCE(source, slicer, survey->queue[i])
				if (slicer_holds(slicer, *source))
					flood_add(survey, &n, *source);
	}
	return false;
}

/* Compilers copy a test into several branches of the body, so it is all copies that count. */
static bool runs_each_round(struct survey *survey, uint8_t mark)
{
	struct slicer *slicer = &survey->slicer;

	for (uint32_t i = 0, n = flood_begin(survey, slicer->head); i < n; i++) {
		if (survey->marks[survey->queue[i]] == mark)
			continue;
		FOREACH_EDGE(edge, &slicer->graph, survey->queue[i]) {
			if (edge->to == slicer->head)
				return false;
			if (slicer_holds(slicer, edge->to))
				flood_add(survey, &n, edge->to);
		}
	}
	return true;
}

/* The comparison whose flags an instruction reads. */
static bool find_comparison(struct slicer *slicer, struct point point, uint8_t condition,
                            struct comparison *ret)
{
	const struct effect *effects = slicer_effects(slicer, point.block)->effects;
	bool own = effects[point.index].tests;

	point.index += own;
	while (point.index > 0 && condition != 0) {
		const struct effect *effect = &effects[--point.index];

		if (effect->compares || own) {
			*ret = (struct comparison){ point,
				                    { effect->left, effect->right },
				                    condition };
			return term_is_known(effect->left) && term_is_known(effect->right);
		}
	}
	return false;
}

/* Under which a block goes on to one of its two successors. */
static bool find_branch(struct slicer *slicer, uint32_t from, uint32_t to, struct comparison *ret)
{
	const struct slicer_block *block = slicer_effects(slicer, from);
	struct point last = { from, block->n_effects - 1 };

	if (block->n_effects == 0 || term_is_known(block->effects[last.index].target) ||
	    !find_comparison(slicer, last, block->effects[last.index].condition, ret))
		return false;
	if (to == from + 1)
		ret->condition ^= OUTCOME_ANY;
	return true;
}

/* Whether a comparison with a constant holds for a value. */
static bool holds_for(const struct comparison *comparison, int64_t value)
{
	return comparison->condition & outcome_of(value, term_addend(comparison->operands[1]));
}

/* A test of a truth value stands for the comparison that gave it. */
static void see_through(struct slicer *slicer, struct comparison *comparison)
{
	bool if_true = holds_for(comparison, 1);
	struct comparison inner;
	struct slice slice;

	if (!term_is_constant(comparison->operands[1]) || if_true == holds_for(comparison, 0))
		return;

	slice = slice_to_head(slicer, comparison->point, comparison->operands[0]);
	if (slice.cause && term_addend(slice.term) == 0 &&
	    find_comparison(slicer, slice.point,
	                    slice.cause->condition && !if_true
	                            ? slice.cause->condition ^ OUTCOME_ANY
	                            : slice.cause->condition,
	                    &inner))
		*comparison = inner;
}

/* `variable` may be a mere copy, made late in the round before, of what really counts. */
static bool find_motion(struct slicer *slicer, struct term variable, struct motion *ret)
{
	for (int copies = 0; copies < 2; copies++) {
		struct slice slice = { .term = variable, .probed = variable };
		int64_t step;

		if (!term_is_constant(variable))
			slice = slice_round(slicer, variable);
		if (slice.cause)
			return false;
		if (!term_is_like(slice.term, variable)) {
			variable = slice.term;
			continue;
		}

		step = term_addend(slice.term) - term_addend(variable);
		if (step != (int32_t)step)
			return false;

		variable.size = slice.term.size;
		slice.probed.size = MIN(slice.probed.size, variable.size);
		*ret = (struct motion){
			.variable = term_add(variable, -copies * step),
			.counter = { .value = term_add(slice.probed, -(1 + copies) * step),
			             .step = step },
		};
		/* At the probe its memory has not gained the step yet, or has already. */
		if (variable.n_loads > 0 && slice.probed.n_loads > 0)
			ret->counter.lead = (term_addend(slice.probed) != term_addend(variable)) -
			                    slice.changed_late;
		return term_is_known(ret->counter.value);
	}
	return false;
}

static bool test_equals(const struct test *a, const struct test *b)
{
	return a->exit == b->exit && a->first == b->first && a->flagged == b->flagged &&
	       term_equals(a->motions[0].variable, b->motions[0].variable) &&
	       term_equals(a->motions[1].variable, b->motions[1].variable);
}

/* Returns whether it is the first of its kind. */
static bool add_test(struct survey *survey, uint32_t block, struct comparison comparison,
                     bool flagged)
{
	struct slicer *slicer = &survey->slicer;
	struct test test = { .flagged = flagged };
	size_t index = 0;

	see_through(slicer, &comparison);
	for (size_t i = 0; i < 2; i++) {
		struct slice slice =
			slice_to_head(slicer, comparison.point, comparison.operands[i]);

		if (slice.cause || slice.term.size < sizeof(uint32_t) ||
		    !find_motion(slicer, slice.term, &test.motions[i]))
			return true;
	}
	test.exit = comparison.condition;
	test.first = !flagged && !follows_work(survey, block);
	if (test.motions[0].counter.step == 0 && test.motions[1].counter.step != 0)
		test = test_mirror(test);

	while (index < survey->n_tests && !test_equals(&survey->tests[index], &test))
		index++;
	if (index == TESTS_MAX)
		return true;

	survey->marks[block] = index + 1;
	if (index < survey->n_tests)
		return false;
	survey->tests[survey->n_tests++] = test;
	return true;
}

/* Whether a block leaves a constant in the flag that makes an exit's comparison hold. */
static bool raises(struct slicer *slicer, uint32_t block, const struct comparison *exit)
{
	struct slice slice =
		slice_block(slicer, (struct point){ block, UINT32_MAX }, exit->operands[0]);

	return term_is_constant(slice.term) && holds_for(exit, term_addend(slice.term));
}

/* As in `while (!last) { if (step == steps) last = true; ... }`. */
static void add_flag_tests(struct survey *survey, struct comparison exit)
{
	struct slicer *slicer = &survey->slicer;
	struct slice flag = slice_block(slicer, exit.point, exit.operands[0]);
	struct comparison comparison;

	if (flag.cause || flag.term.n_loads != 1 || !term_is_constant(exit.operands[1]))
		return;

	exit.operands[0] = flag.term;
	for (uint32_t to = 0; to < slicer->graph.n_blocks; to++) {
		if (!slicer_holds(slicer, to) || !raises(slicer, to, &exit))
			continue;
		FOREACH_SOURCE(from, slicer, to)
			if (slicer_holds(slicer, *from) && survey->marks[*from] == 0 &&
			    find_branch(slicer, *from, to, &comparison))
				add_test(survey, *from, comparison, true);
	}
}

static void find_tests(struct survey *survey, bool guess)
{
	struct slicer *slicer = &survey->slicer;
	struct comparison comparison;

	survey->n_tests = survey->n_exits = 0;
	memset(survey->marks, 0, slicer->graph.n_blocks);
	for (uint32_t from = 0; from + 1 < slicer->graph.n_blocks; from++)
		FOREACH_EDGE(edge, &slicer->graph, from) {
			if (!slicer_holds(slicer, from) || slicer_holds(slicer, edge->to) ||
			    !goes_on(survey, edge->to))
				continue;
			if (!find_branch(slicer, from, edge->to, &comparison)) {
				survey->n_exits++;
				continue;
			}
			survey->n_exits += add_test(survey, from, comparison, false);
			if (guess && survey->marks[from] == 0)
				add_flag_tests(survey, comparison);
		}
}

typedef struct slice slice_back_fn(struct slicer *slicer, struct term term);

/* The origin by way of `held`, if that has it on entry and the loop leaves it alone. */
static struct term recall_origin(struct slicer *slicer, struct slice origin, struct term held,
                                 slice_back_fn *slice_back)
{
	struct slice slice = slice_back(slicer, held);
	struct motion motion;

	if (slice.cause != origin.cause || !term_is_like(slice.term, origin.term) ||
	    !find_motion(slicer, held, &motion) || motion.counter.step != 0 ||
	    !term_equals(motion.variable, held))
		return (struct term){ 0 };
	return term_add(motion.counter.value, term_addend(origin.term) - term_addend(slice.term));
}

/* Tries what the way into the loop reads from the frame. Other memory is any callee's to change. */
static struct term recall_from_frame(struct slicer *slicer, struct slice origin,
                                     struct term variable, slice_back_fn *slice_back)
{
	uint32_t approach = slicer_approach(slicer);
	const struct slicer_block *block;
	struct term found = { 0 };

	if (approach == SLICER_NO_BLOCK)
		return found;

	block = slicer_effects(slicer, approach);
	FOREACH(effect, block->effects, block->n_effects) {
		struct term slot = effect->value;

		if (!term_is_known(found) && slot.n_loads == 1 && term_addend(slot) == 0 &&
		    !term_is_like(slot, variable) &&
		    (slot.base == RECORD_REGISTER_SP ||
		     (slot.base == RECORD_REGISTER_BP && slot.offsets[0] < 0)))
			found = recall_origin(slicer, origin, slot, slice_back);
	}
	return found;
}

/* What a counter began with: a constant, or what a register or a local variable still holds. */
static struct term find_origin_by(struct slicer *slicer, struct term variable,
                                  slice_back_fn *slice_back)
{
	struct slice origin = slice_back(slicer, variable);
	struct term found = { 0 };

	if (!term_is_known(origin.term) || term_is_constant(origin.term))
		return origin.term;

	for (unsigned base = 0; base < RECORD_REGISTERS && !term_is_known(found); base++)
		if (FRAME_PRESERVED >> base & 1)
			found = recall_origin(slicer, origin,
			                      (struct term){ .base = base, .size = variable.size },
			                      slice_back);
	return term_is_known(found) ? found
	                            : recall_from_frame(slicer, origin, variable, slice_back);
}

static struct term find_origin(struct slicer *slicer, struct term variable)
{
	struct term origin = find_origin_by(slicer, variable, slice_approach);

	return term_is_known(origin) ? origin : find_origin_by(slicer, variable, slice_entry);
}

static bool count_by(struct slicer *slicer, struct term variable, struct induction *induction)
{
	struct motion motion;
	struct term origin;

	if (!find_motion(slicer, variable, &motion) || motion.counter.step == 0 ||
	    motion.variable.size < sizeof(uint32_t))
		return false;

	origin = find_origin(slicer, motion.variable);
	if (!term_is_known(origin))
		return false;

	induction->count = motion.counter;
	induction->origin = origin;
	return true;
}

static bool count_by_register(struct slicer *slicer, struct induction *induction)
{
	for (unsigned base = 0; base < RECORD_REGISTERS; base++)
		if (FRAME_PRESERVED >> base & 1 && count_by(slicer, term_at(base, 0), induction))
			return true;
	return false;
}

/* Tries what the loop stores. */
static bool count_by_memory(struct slicer *slicer, struct induction *induction)
{
	for (uint32_t i = 0; i < slicer->graph.n_blocks; i++) {
		if (!slicer_holds(slicer, i) || slicer->blocks[i].depth > slicer->depth)
			continue;

		const struct slicer_block *block = slicer_effects(slicer, i);

		FOREACH(effect, block->effects, block->n_effects) {
			struct point after = { i, effect - block->effects + 1 };
			struct slice slice;

			if (effect->stored == 0 || !term_is_known(effect->value))
				continue;
			slice = slice_block(slicer, after, effect->target);
			if (slice.cause || term_is_constant(slice.term))
				continue;
			slice = slice_to_head(slicer, after, effect->target);
			if (!slice.cause && count_by(slicer, slice.term, induction))
				return true;
		}
	}
	return false;
}

static void add_induction(struct survey *survey, struct induction induction)
{
	induction.level = survey->slicer.n_loops - survey->slicer.depth;
	if (survey->found->n < INDUCTIONS_MAX)
		survey->found->items[survey->found->n++] = induction;
}

static void add_bounded(struct survey *survey, struct test test)
{
	struct slicer *slicer = &survey->slicer;
	struct motion *motion = &test.motions[0];
	struct induction induction = {
		.proven = motion->counter.step != 0,
		.is_limit = survey->n_exits > 1 || test.flagged,
		.bound = test.motions[1].counter.value,
		.exit = test.exit,
		.tests_first = test.first,
	};
	int64_t addend;

	/* If a callee counts, it does so during the round's work. */
	if (!induction.proven) {
		bool moved = !test.first && term_addend(motion->variable) == 0;

		motion->variable = term_add(motion->variable, moved);
		motion->counter = (struct counter){ .value = term_add(motion->counter.value, moved),
			                            .step = 1 };
	}
	if (test.exit & (motion->counter.step > 0 ? OUTCOME_LESS : OUTCOME_GREATER))
		return; /* it does not move towards that exit */

	addend = term_addend(motion->variable);
	induction.count = induction.tested = motion->counter;
	induction.origin = find_origin(slicer, motion->variable);

	/* From any start, a number that goes up by one is the program's name for the round. */
	if (!term_is_known(induction.origin) &&
	    (motion->counter.value.n_loads > 0 || !count_by_register(slicer, &induction)) &&
	    motion->counter.step == 1)
		induction.origin =
			term_add(term_at(TERM_ZERO, test.exit == OUTCOME_GREATER), addend);
	add_induction(survey, induction);
}

static void add_unbounded(struct survey *survey)
{
	struct induction induction = { .proven = true, .is_limit = survey->n_exits > 1 };
	struct slicer *slicer = &survey->slicer;
	int64_t budget = slicer->budget;

	slicer->budget = survey->spare_budget;
	if (count_by_register(slicer, &induction) || count_by_memory(slicer, &induction))
		add_induction(survey, induction);
	survey->spare_budget = slicer->budget;
	slicer->budget = budget;
}

/* Returns whether a test has given a counter and its bound. */
static bool survey_tests(struct survey *survey, bool guess)
{
	size_t n_before = survey->found->n;

	find_tests(survey, guess);
	for (size_t i = 0; i < survey->n_tests; i++) {
		const struct test *test = &survey->tests[i];

		if (test->motions[0].counter.step != 0 && test->motions[1].counter.step == 0 &&
		    runs_each_round(survey, i + 1))
			add_bounded(survey, *test);
	}
	return survey->found->n > n_before;
}

/*
 * A compiler that has copied a test from the top of a loop gives it a second head, and the graph
 * then shows one loop within another. Only the hits can tell that from a true nest.
 */
static void survey_flat(struct survey *survey)
{
	size_t first = survey->found->n;

	survey->slicer.flat = true;
	survey_tests(survey, true);
	survey->slicer.flat = false;
	FOREACH(induction, survey->found->items + first, survey->found->n - first) {
		induction->proven = false;
		induction->is_limit = true;
	}
}

static void survey_loop(struct survey *survey, bool guess)
{
	if (survey_tests(survey, guess))
		return;

	add_unbounded(survey);
	for (size_t i = 0; guess && i < survey->n_tests; i++) {
		struct test test = survey->tests[i];

		if (test.motions[0].counter.step != 0 || !runs_each_round(survey, i + 1))
			continue;
		for (int side = 0; side < 2; side++, test = test_mirror(test))
			if (test.motions[0].counter.value.n_loads > 0)
				add_bounded(survey, test);
	}
	if (guess)
		survey_flat(survey);
}

void inductions_find(struct code function, const struct forest *forest, uint32_t offset, bool guess,
                     struct inductions *ret)
{
	CLEANUP(survey_done) struct survey survey = { .found = ret, .spare_budget = SPARE_BUDGET };
	struct slicer *slicer = &survey.slicer;

	ret->n = 0;
	if (slicer_init(slicer, function, forest, offset) < 0)
		return;

	survey.marks = calloc(slicer->graph.n_blocks, 1);
	survey.reached = calloc(slicer->graph.n_blocks, 1);
	survey.queue = calloc(slicer->graph.n_blocks, sizeof(*survey.queue));
	if (!survey.marks || !survey.reached || !survey.queue)
		return;

	for (unsigned depth = slicer->n_loops; depth > 0 && slicer->budget > 0; depth--) {
		slicer_select(slicer, depth);
		survey_loop(&survey, guess && depth == slicer->n_loops);
	}
}
