/* SPDX-License-Identifier: MIT */

/*
 * A jump backwards closes a loop if every way to it leads through its target, and the loop is then
 * all that lies on those ways. Order alone would not do: from 3.12, exception handlers stand at the
 * end of a function and jump back into it.
 *
 * A loop of the source is not always one of the graph. 3.10 to 3.13 test a `while` once before its
 * body and again after it, and only `continue` returns to the first test. That makes two loops,
 * which are joined here.
 */

#include "target/python/loops.h"
#include "util/array.h"

#define SUCCESSORS_MAX 3

/* Instructions visited for one function: some ten milliseconds. */
#define WORK_MAX (1 << 21)

struct graph {
	struct py_bytecode *bytecode;
	uint32_t *first;   /* of each instruction's run in `sources` */
	uint32_t *sources; /* the instructions that lead to it */
	uint32_t *seen;    /* the last search that came to it */
	uint32_t *found;   /* by the last search */
	uint32_t *leaves;  /* whether it leads anywhere but to a `raise` */
	uint32_t n_found;
	uint32_t searches;
	size_t work;
	size_t loops_capacity;
};

static size_t successors(const struct py_bytecode *bytecode, uint32_t index,
                         uint32_t ret[static SUCCESSORS_MAX])
{
	const struct py_op *op = &bytecode->ops[index];
	size_t n = 0;

	if (py_op_goes_on(op) && index + 1 < bytecode->n_ops)
		ret[n++] = index + 1;
	if (py_op_jumps(op))
		ret[n++] = op->argument;
	if (op->handler != PY_NONE)
		ret[n++] = op->handler;
	return n;
}

static void list_sources(struct graph *graph)
{
	uint32_t n_ops = graph->bytecode->n_ops, targets[SUCCESSORS_MAX];

	for (uint32_t i = 0; i < n_ops; i++)
		for (size_t n = successors(graph->bytecode, i, targets); n-- > 0;)
			graph->first[targets[n]]++;
	for (uint32_t i = 0; i < n_ops; i++)
		graph->first[i + 1] += graph->first[i];
	for (uint32_t i = 0; i < n_ops; i++)
		for (size_t n = successors(graph->bytecode, i, targets); n-- > 0;)
			graph->sources[--graph->first[targets[n]]] = i;
}

static void mark_leaves(struct graph *graph)
{
	for (uint32_t i = graph->bytecode->n_ops; i-- > 0;) {
		const struct py_op *op = &graph->bytecode->ops[i];
		bool jumps = py_op_jumps(op) && op->flow != PY_FLOW_TRY;

		graph->leaves[i] = op->flow == PY_FLOW_RETURN ||
		                   (py_op_goes_on(op) && graph->leaves[i + 1]) ||
		                   (jumps && (op->argument <= i || graph->leaves[op->argument]));
	}
}

/* Finds all that leads to a jump without passing its target. False if the entry is among it. */
static bool search(struct graph *graph, uint32_t jump, uint32_t head)
{
	graph->seen[head] = ++graph->searches;
	graph->seen[jump] = graph->searches;
	graph->found[0] = jump;
	graph->n_found = 1;

	for (uint32_t done = 0; jump != head && done < graph->n_found; done++) {
		uint32_t index = graph->found[done];

		if (index == 0 || ++graph->work > WORK_MAX)
			return false;
		FOREACH(source, graph->sources + graph->first[index],
		        graph->first[index + 1] - graph->first[index])
			if (graph->seen[*source] != graph->searches) {
				graph->seen[*source] = graph->searches;
				graph->found[graph->n_found++] = *source;
			}
	}
	return true;
}

/* Whether a jump to `head` repeats the body of the `while` that `outer` holds the first test of. */
static bool is_second_half(const struct py_bytecode *bytecode, uint32_t outer, uint32_t jump,
                           uint32_t head)
{
	const struct py_loop *loop = outer != PY_NONE ? &bytecode->loops[outer] : NULL;
	const struct py_op *ops = bytecode->ops;

	return loop && loop->statement == loop->head && loop->marker == loop->head &&
	       ops[head].flow != PY_FLOW_FOR && ops[jump].line >= ops[loop->head].line &&
	       ops[jump].line <= ops[head - 1].line &&
	       (ops[head - 1].flow == PY_FLOW_BRANCH || head - 1 == loop->head);
}

static uint32_t add_loop(struct graph *graph, uint32_t head)
{
	struct py_bytecode *bytecode = graph->bytecode;
	bool is_for = bytecode->ops[head].flow == PY_FLOW_FOR && head + 1 < bytecode->n_ops;

	if (ARRAY_RESERVE(bytecode->loops, graph->loops_capacity, bytecode->n_loops + 1) < 0)
		return PY_NONE;
	bytecode->loops[bytecode->n_loops] = (struct py_loop){
		.parent = bytecode->ops[head].loop,
		.head = head,
		.marker = head + is_for,
		.statement = head,
		.last = head,
	};
	return bytecode->ops[head].loop = bytecode->n_loops++;
}

/* Heads are taken in order, so an inner loop claims its instructions after the outer one. */
static bool find_at(struct graph *graph, uint32_t head)
{
	struct py_bytecode *bytecode = graph->bytecode;
	uint32_t index = PY_NONE, outer = bytecode->ops[head].loop;
	const uint32_t *sources = graph->sources + graph->first[head];
	size_t n_sources = graph->first[head + 1] - graph->first[head];
	struct py_op *ops = bytecode->ops;

	FOREACH(jump, sources, n_sources)
		if (*jump >= head && is_second_half(bytecode, outer, *jump, head) &&
		    search(graph, *jump, head)) {
			bytecode->loops[outer].marker = head;
			return true;
		}

	FOREACH(jump, sources, n_sources) {
		struct py_loop *loop;

		if (*jump < head || ops[*jump].handler == head || !search(graph, *jump, head))
			continue;
		if (index == PY_NONE && (index = add_loop(graph, head)) == PY_NONE)
			return false;

		loop = &bytecode->loops[index];
		FOREACH(member, graph->found, graph->n_found) {
			ops[*member].loop = index;
			loop->last = MAX(loop->last, *member);
		}
		if (ops[head].flow != PY_FLOW_FOR && ops[*jump].line > 0 &&
		    ops[*jump].line < ops[loop->statement].line)
			loop->statement = *jump;
	}
	return true;
}

/* Where a `while` begins with its test, the body follows the last way out on that line. */
static void skip_test(struct py_bytecode *bytecode, uint32_t index)
{
	struct py_loop *loop = &bytecode->loops[index];
	const struct py_op *ops = bytecode->ops;
	uint32_t reach = 0, exit = PY_NONE;

	for (uint32_t i = loop->head; ops[i].loop == index && i < loop->last; i++) {
		if (!py_op_goes_on(&ops[i]) && reach <= i)
			break;
		if (!py_op_jumps(&ops[i]))
			continue;

		if (py_bytecode_in_loop(bytecode, ops[i].argument, index)) {
			reach = ops[i].argument > i ? MAX(reach, ops[i].argument) : PY_NONE;
		} else if (ops[i].flow == PY_FLOW_BRANCH &&
		           (ops[i].line == ops[loop->head].line || ops[i].argument == exit)) {
			exit = ops[i].argument;
			if (reach <= i + 1 && ops[i + 1].loop == index)
				loop->marker = i + 1;
		}
	}
}

/* The last line of a loop's own test. */
static int32_t test_line(const struct py_bytecode *bytecode, const struct py_loop *loop)
{
	int32_t line = bytecode->ops[loop->statement].line;

	/* The copy of a test that stands before the loop tells how far that goes. */
	if (loop->marker > 0 && bytecode->ops[loop->marker - 1].flow == PY_FLOW_BRANCH)
		line = MAX(line, bytecode->ops[loop->marker - 1].line);
	return line;
}

static void find_breaks(const struct graph *graph, uint32_t from)
{
	struct py_bytecode *bytecode = graph->bytecode;
	const struct py_op *op = &bytecode->ops[from];
	uint32_t targets[SUCCESSORS_MAX];

	for (size_t n = successors(bytecode, from, targets); n-- > 0;)
		for (uint32_t index = op->loop; index != PY_NONE && graph->leaves[targets[n]] &&
		                                !py_bytecode_in_loop(bytecode, targets[n], index);
		     index = bytecode->loops[index].parent) {
			struct py_loop *loop = &bytecode->loops[index];
			const struct py_op *head = &bytecode->ops[loop->head];

			if (targets[n] == op->handler)
				loop->breaks |= op->handler != head->handler;
			else if (head->flow == PY_FLOW_FOR)
				loop->breaks |= op != head;
			else
				loop->breaks |= op->line > test_line(bytecode, loop);
		}
}

static size_t depth_of(const struct py_bytecode *bytecode, uint32_t loop)
{
	size_t depth = 0;

	for (; loop != PY_NONE; loop = bytecode->loops[loop].parent)
		depth++;
	return depth;
}

bool py_loops_find(struct py_bytecode *bytecode)
{
	size_t n = bytecode->n_ops + 1;
	CLEANUP(freep) uint32_t *room = calloc(n * (4 + SUCCESSORS_MAX), sizeof(*room));
	struct graph graph = { .bytecode = bytecode };

	if (!room)
		return false;
	if (bytecode->hidden)
		return true;

	graph.first = room;
	graph.seen = room + n;
	graph.found = room + 2 * n;
	graph.leaves = room + 3 * n;
	graph.sources = room + 4 * n;
	list_sources(&graph);
	mark_leaves(&graph);

	for (uint32_t head = 0; head < bytecode->n_ops; head++)
		if (bytecode->ops[head].flow != PY_FLOW_SEND &&
		    depth_of(bytecode, bytecode->ops[head].loop) < PY_LOOP_DEPTH_MAX &&
		    !find_at(&graph, head))
			return false;
	for (uint32_t i = 0; i < bytecode->n_loops; i++)
		if (bytecode->loops[i].marker == bytecode->loops[i].head &&
		    bytecode->loops[i].statement == bytecode->loops[i].head)
			skip_test(bytecode, i);
	for (uint32_t i = 0; i < bytecode->n_ops; i++) {
		find_breaks(&graph, i);
		if (bytecode->ops[i].role == PY_ROLE_COLLECT && bytecode->ops[i].loop != PY_NONE &&
		    bytecode->ops[i].argument > 1)
			bytecode->loops[bytecode->ops[i].loop].comprehension = true;
	}
	return true;
}

size_t py_loops_around(const struct py_bytecode *bytecode, uint32_t index,
                       uint32_t ret[static PY_LOOP_DEPTH_MAX])
{
	uint32_t loop = bytecode->ops[index].loop;
	size_t depth = depth_of(bytecode, loop);

	for (size_t i = depth; i-- > 0; loop = bytecode->loops[loop].parent)
		ret[i] = loop;
	return depth;
}

uint32_t py_loop_entry(const struct py_bytecode *bytecode, uint32_t index)
{
	const struct py_loop *loop = &bytecode->loops[index];
	const struct py_op *ops = bytecode->ops;
	uint32_t entry = loop->head;

	while (ops[loop->head].flow != PY_FLOW_FOR && entry > 0 &&
	       ops[entry - 1].line >= ops[loop->statement].line &&
	       ops[entry - 1].line <= test_line(bytecode, loop))
		entry--;
	return entry;
}

/* Exceptions aside, a round passes an instruction by only with a jump from before it. */
bool py_loops_always_run(const struct py_bytecode *bytecode, uint32_t loop, uint32_t index)
{
	uint32_t marker = bytecode->loops[loop].marker;

	for (uint32_t i = bytecode->loops[loop].head; i < index; i++) {
		const struct py_op *op = &bytecode->ops[i];

		if (py_op_jumps(op) && op->flow != PY_FLOW_TRY &&
		    (op->argument > index || op->argument <= MIN(i, marker)) &&
		    py_bytecode_in_loop(bytecode, i, loop) &&
		    py_bytecode_in_loop(bytecode, op->argument, loop))
			return false;
	}
	return true;
}
