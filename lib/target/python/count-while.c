/* SPDX-License-Identifier: MIT */

/*
 * A `while` counts by a variable that each round moves by the same amount. Its total comes from a
 * test of that variable that leads out of the loop, be it the loop's own or one before a `break`.
 */

#include "target/python/count.h"
#include "target/python/loops.h"
#include "target/python/value.h"
#include <math.h>

/* Sums of fractions drift. A limit this near to a whole number of steps is taken to be one. */
#define ROUNDING 1e-6

/* The loop goes on while `variable` stands in that relation to `bound`. */
struct test {
	uint32_t branch;
	uint32_t variable;
	uint32_t bound;
	enum py_comparison relation;
};

struct counter {
	uint32_t variable; /* an expression */
	uint32_t store;    /* PY_NONE if it is moved elsewhere */
	double step;
	double start;
	bool has_start;
};

static const enum py_comparison negated[] = { PY_AT_LEAST, PY_GREATER, PY_UNEQUAL,
	                                      PY_EQUAL,    PY_AT_MOST, PY_LESS };
static const enum py_comparison mirrored[] = { PY_GREATER, PY_AT_LEAST, PY_EQUAL,
	                                       PY_UNEQUAL, PY_LESS,     PY_AT_MOST };

static bool is_exit(const struct py_bytecode *bytecode, uint32_t loop, uint32_t index)
{
	const struct py_op *op = &bytecode->ops[index];

	return op->loop == loop && op->flow == PY_FLOW_BRANCH &&
	       py_bytecode_in_loop(bytecode, op->argument, loop) !=
	               py_bytecode_in_loop(bytecode, index + 1, loop);
}

/* The relation under which a branch after a comparison does not jump. */
static bool parse_test(const struct py_bytecode *bytecode, uint32_t branch, struct test *ret)
{
	const struct py_op *ops = bytecode->ops;
	uint32_t compare = py_expression_operand(bytecode, branch, 0);

	if ((ops[branch].role != PY_ROLE_IF_TRUE && ops[branch].role != PY_ROLE_IF_FALSE) ||
	    compare == PY_NONE || ops[compare].role != PY_ROLE_COMPARE ||
	    ops[compare].argument > PY_AT_LEAST)
		return false;

	*ret = (struct test){
		.branch = branch,
		.variable = py_expression_operand(bytecode, compare, 1),
		.bound = py_expression_operand(bytecode, compare, 0),
		.relation = ops[branch].role == PY_ROLE_IF_FALSE ? ops[compare].argument
		                                                 : negated[ops[compare].argument],
	};
	return ret->variable != PY_NONE;
}

static struct test mirror(struct test test)
{
	return (struct test){ test.branch, test.bound, test.variable, mirrored[test.relation] };
}

/* The constant that was stored on the only way into the loop. */
static void find_start(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                       struct counter *counter)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	const struct py_op *ops = bytecode->ops, *variable = &ops[counter->variable];
	uint32_t head = bytecode->loops[loop].head, store = head, value;
	struct py_value start;

	while (store-- > 0 &&
	       !(py_op_stores(&ops[store]) && py_same_variable(&ops[store], variable)))
		;
	if (store == PY_NONE || ops[store].loop != bytecode->loops[loop].parent)
		return;
	FOREACH(op, ops, store)
		if (py_op_jumps(op) && op->argument >= store && op->argument <= head)
			return;

	value = py_expression_operand(bytecode, store, variable->role == PY_ROLE_LOAD_ATTRIBUTE);
	if (value == PY_NONE || (value > 0 && py_op_stores(&ops[store - 1])) ||
	    (ops[value].role != PY_ROLE_CONSTANT && ops[value].role != PY_ROLE_INTEGER))
		return;
	start = py_evaluate(heap, frame, value);
	counter->has_start = start.is_number;
	counter->start = start.number;
}

/* `x += step`, `x = x + step` or `a.x += step`, once in each round. */
static bool parse_increment(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                            uint32_t store, struct counter *ret)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	const struct py_op *ops = bytecode->ops;
	uint32_t sum = store - 1, variable, amount, other;
	struct py_value step;

	if (!py_op_stores(&ops[store]) || ops[store].loop != loop || store < 2)
		return false;
	if (ops[store].role == PY_ROLE_STORE_ATTRIBUTE)
		sum = ops[sum].role == PY_ROLE_SWAP ? sum - 1
		                                    : py_expression_operand(bytecode, store, 1);
	if (sum == PY_NONE || (ops[sum].role != PY_ROLE_ADD && ops[sum].role != PY_ROLE_SUBTRACT))
		return false;

	variable = py_expression_operand(bytecode, sum, 1);
	amount = py_expression_operand(bytecode, sum, 0);
	if (variable == PY_NONE || !py_same_variable(&ops[variable], &ops[store]) ||
	    py_stores_in(bytecode, loop, &ops[store], &other) != 1 ||
	    !py_loops_always_run(bytecode, loop, store) ||
	    !py_expression_is_steady(bytecode, amount, loop))
		return false;

	step = py_evaluate(heap, frame, amount);
	*ret = (struct counter){
		.variable = variable,
		.store = store,
		.step = ops[sum].role == PY_ROLE_ADD ? step.number : -step.number,
	};
	find_start(heap, frame, loop, ret);
	return step.is_number && step.number != 0 && (ret->has_start || ret->step > 0);
}

static bool to_count(double steps, uint64_t *ret)
{
	if (!(steps >= 0 && steps <= PY_COUNT_MAX))
		return false;
	*ret = (uint64_t)steps;
	return true;
}

static bool read_counter(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                         const struct counter *counter, struct py_count *ret)
{
	struct py_value value = py_evaluate(heap, frame, counter->variable);
	uint32_t at = py_frame_index(frame);

	if (!value.is_number || (counter->store == PY_NONE && !value.is_integer) ||
	    !to_count(round((value.number - counter->start) / counter->step), &ret->begun))
		return false;

	/* It may be that this round has yet to move it. */
	ret->begun += at >= frame->code->bytecode->loops[loop].marker && at <= counter->store;
	ret->from_zero = !counter->has_start;
	return true;
}

/* The steps after which a test fails, or 0. */
static uint64_t count_steps(const struct test *test, const struct counter *counter, double bound)
{
	enum py_comparison relation = counter->step > 0 ? test->relation : mirrored[test->relation];
	double steps = (bound - counter->start) / counter->step;
	uint64_t total = 0;

	if (relation == PY_LESS || (relation == PY_UNEQUAL && steps == floor(steps)))
		to_count(ceil(steps - ROUNDING), &total);
	else if (relation == PY_AT_MOST)
		to_count(floor(steps + ROUNDING) + 1, &total);
	return total;
}

/* Where the loop moves neither side, what it calls may move an attribute, a global or a length. */
static bool moves_elsewhere(const struct py_bytecode *bytecode, uint32_t loop,
                            const struct test *test)
{
	const struct py_op *op = &bytecode->ops[test->variable];

	return (test->relation == PY_LESS || test->relation == PY_AT_MOST) &&
	       op->line == bytecode->ops[bytecode->loops[loop].statement].line &&
	       ((py_op_loads(op) && op->role != PY_ROLE_LOAD_LOCAL) || op->role == PY_ROLE_CALL) &&
	       py_expression_is_steady(bytecode, test->variable, loop);
}

static bool has_other_exit(const struct py_bytecode *bytecode, uint32_t loop,
                           const struct test *test)
{
	const struct py_op *variable = &bytecode->ops[test->variable];
	struct test other;

	for (uint32_t i = bytecode->loops[loop].head; i <= bytecode->loops[loop].last; i++)
		if (i != test->branch && is_exit(bytecode, loop, i) &&
		    bytecode->ops[i].line == variable->line &&
		    !(parse_test(bytecode, i, &other) &&
		      (py_same_variable(&bytecode->ops[other.variable], variable) ||
		       py_same_variable(&bytecode->ops[other.bound], variable))))
			return true;
	return false;
}

static bool count_by_test(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                          struct test test, struct py_count *ret)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	struct counter counter = { .store = PY_NONE, .step = 1 };
	struct py_value bound;
	uint32_t store;

	if (py_stores_in(bytecode, loop, &bytecode->ops[test.variable], &store) > 0
	            ? !parse_increment(heap, frame, loop, store, &counter)
	            : !moves_elsewhere(bytecode, loop, &test))
		return false;

	counter.variable = test.variable;
	if (!py_expression_is_steady(bytecode, test.bound, loop) ||
	    !read_counter(heap, frame, loop, &counter, ret))
		return false;

	bound = py_evaluate(heap, frame, test.bound);
	if (bound.is_number && py_loops_always_run(bytecode, loop, test.branch))
		ret->total = count_steps(&test, &counter, bound.number);
	if (ret->total > 0 && counter.store != PY_NONE && test.branch < counter.store &&
	    test.branch > bytecode->loops[loop].marker)
		ret->total++; /* the round that leaves has begun */
	if (ret->total > 0 && counter.store == PY_NONE && ret->begun == ret->total + 1)
		ret->begun--; /* the last round has moved it already */
	ret->limit = has_other_exit(bytecode, loop, &test);
	return true;
}

bool py_count_while(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                    struct py_count *ret)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	const struct py_loop *bounds = &bytecode->loops[loop];
	struct counter counter;
	struct test test;

	for (uint32_t i = bounds->head; i <= bounds->last; i++) {
		if (!is_exit(bytecode, loop, i) || !parse_test(bytecode, i, &test))
			continue;
		if (!py_bytecode_in_loop(bytecode, i + 1, loop))
			test.relation = negated[test.relation];
		if (count_by_test(heap, frame, loop, test, ret) ||
		    count_by_test(heap, frame, loop, mirror(test), ret))
			return true;
	}

	for (uint32_t i = bounds->head; i <= bounds->last; i++)
		if (parse_increment(heap, frame, loop, i, &counter) && counter.has_start &&
		    counter.step == 1 && read_counter(heap, frame, loop, &counter, ret))
			return true;
	return false;
}

/* `old = x` at the top of a round, and later a test that x has grown. */
static bool find_advance(const struct py_bytecode *bytecode, uint32_t loop, struct test *ret)
{
	const struct py_loop *bounds = &bytecode->loops[loop];
	const struct py_op *ops = bytecode->ops;
	uint32_t copy;

	for (uint32_t i = bounds->head; ops[bounds->head].flow != PY_FLOW_FOR && i < bounds->last;
	     i++)
		if (ops[i].loop == loop && ops[i + 1].loop == loop &&
		    parse_test(bytecode, i, ret) && ret->relation == PY_GREATER &&
		    ops[ret->variable].role == PY_ROLE_LOAD_LOCAL &&
		    py_stores_in(bytecode, loop, &ops[ret->bound], &copy) == 1 && copy > 0 &&
		    copy <= bounds->marker + 2 && py_op_loads(&ops[copy - 1]) &&
		    py_same_variable(&ops[copy - 1], &ops[ret->variable]))
			return true;
	return false;
}

uint32_t py_advance_find(const struct py_bytecode *bytecode, uint32_t loop)
{
	struct test test;

	if (!find_advance(bytecode, loop, &test))
		return PY_NONE;
	for (uint32_t i = test.branch + 1; i < bytecode->loops[loop].last; i++)
		if (bytecode->ops[i].role != PY_ROLE_NOTHING)
			return i;
	return PY_NONE;
}

/* The solver has the limit. The driver knows it too, to tell afterwards whether it was reached. */
bool py_count_advance(struct py_heap *heap, const struct py_frame *frame, uint32_t loop,
                      struct py_count *ret)
{
	const struct py_bytecode *bytecode = frame->code->bytecode;
	struct test advance, test;
	struct py_value value;

	if (!find_advance(bytecode, loop, &advance))
		return false;
	value = py_evaluate(heap, frame, advance.variable);
	*ret = (struct py_count){ .limit = true, .from_zero = true };
	if (!value.is_integer || !to_count(value.number, &ret->begun))
		return false;

	for (uint32_t i = bytecode->loops[loop].last; i < bytecode->n_ops; i++)
		if (parse_test(bytecode, i, &test) &&
		    (test.relation == PY_EQUAL || test.relation == PY_AT_LEAST) &&
		    py_same_variable(&bytecode->ops[test.variable],
		                     &bytecode->ops[advance.variable]) &&
		    bytecode->ops[test.bound].role == PY_ROLE_LOAD_LOCAL) {
			value = py_evaluate(heap, frame, test.bound);
			if (value.is_integer && value.number >= (double)ret->begun)
				to_count(value.number, &ret->total);
		}
	return true;
}
