/* SPDX-License-Identifier: MIT */
#include "arch/graph.h"
#include "arch/instruction.h"
#include "util/array.h"
#include <errno.h>

enum mark {
	MARK_INSTRUCTION = 1,
	MARK_TARGET = 2,
	MARK_FORWARD_TARGET = 4,
};

/* How a block ends. */
struct ending {
	enum flow flow;
	int64_t target;
	bool reached;
};

struct builder {
	struct graph *graph;
	struct code code;
	struct passage *transfers; /* one for each instruction */
	size_t n_transfers;
	struct ending *endings; /* one for each block */
	uint32_t n_edges;
};

static void builder_done(struct builder *builder)
{
	free(builder->transfers);
	free(builder->endings);
}

static bool jumps(enum flow flow)
{
	return flow == FLOW_JUMP || flow == FLOW_BRANCH;
}

static bool falls_through(enum flow flow)
{
	return flow != FLOW_JUMP && flow != FLOW_INDIRECT && flow != FLOW_AWAY;
}

/* Stops at the first bytes that are no instruction. */
static int decode_all(struct builder *builder)
{
	uint8_t *marks = builder->graph->marks;
	struct code code = builder->code;
	struct passage passage;
	size_t capacity = 0;

	for (size_t at = 0; instruction_passage(code.bytes + at, code.size - at, &passage);
	     at += passage.size) {
		int64_t target = (int64_t)at + passage.target;

		if (ARRAY_RESERVE(builder->transfers, capacity, builder->n_transfers + 1) < 0)
			return -ENOMEM;
		builder->transfers[builder->n_transfers++] = passage;
		marks[at] |= MARK_INSTRUCTION;
		if (jumps(passage.flow) && target >= 0 && target < (int64_t)code.size)
			marks[target] |=
				MARK_TARGET | (passage.target > 0 ? MARK_FORWARD_TARGET : 0);
	}
	return builder->n_transfers > 0 ? 0 : -ENOEXEC;
}

/* Padding that nothing reaches belongs to no block: it would pass for a way into the next. */
static void cut_blocks(struct builder *builder)
{
	struct graph *graph = builder->graph;
	enum flow before = FLOW_BRANCH;
	bool popped = false;
	uint32_t at = 0;

	FOREACH(passage, builder->transfers, builder->n_transfers) {
		bool target = graph->marks[at] & MARK_TARGET;
		uint32_t start = at, last;

		at += passage->size;
		if (passage->pads && !target && !falls_through(before))
			continue;
		if (target || jumps(before) || !falls_through(before)) {
			builder->endings[graph->n_blocks] = (struct ending){ 0 };
			graph->blocks[graph->n_blocks++] = (struct block){ .start = start };
			popped = false;
		}

		/* An indirect jump that follows an epilogue is a tail call. */
		popped |= passage->pops;
		before = passage->flow == FLOW_INDIRECT && popped ? FLOW_AWAY : passage->flow;
		last = graph->n_blocks - 1;
		graph->blocks[last].end = at;
		graph->blocks[last].calls |= before == FLOW_CALL;
		if (!passage->pads)
			builder->endings[last] =
				(struct ending){ before, (int64_t)start + passage->target, false };
	}
	graph->blocks[graph->n_blocks++] = (struct block){ .start = at, .end = at };
}

static int compare_start(const void *start, const void *block)
{
	return COMPARE(*(const int64_t *)start, ((const struct block *)block)->start);
}

static void add_edge(struct builder *builder, uint32_t to, bool doubtful)
{
	builder->graph->edges[builder->n_edges++] = (struct edge){ to, doubtful };
	builder->endings[to].reached = true;
}

/* Compilers put a rare block, which is jumped to from above, behind a call that never returns. */
static void link_block(struct builder *builder, uint32_t from)
{
	struct graph *graph = builder->graph;
	const struct ending *ending = &builder->endings[from];
	uint32_t hub = graph->n_blocks - 1;
	const struct block *target = NULL;

	if (falls_through(ending->flow) && from + 1 < hub)
		add_edge(builder, from + 1,
		         ending->flow == FLOW_CALL &&
		                 graph->marks[graph->blocks[from + 1].start] & MARK_FORWARD_TARGET);
	if (jumps(ending->flow))
		target = bsearch(&ending->target, graph->blocks, hub, sizeof(*target),
		                 compare_start);
	if (target)
		add_edge(builder, target - graph->blocks, false);
	if (ending->flow == FLOW_INDIRECT)
		add_edge(builder, hub, true);
}

static void link_blocks(struct builder *builder)
{
	struct graph *graph = builder->graph;
	uint32_t hub = graph->n_blocks - 1;

	for (uint32_t from = 0; from < hub; from++) {
		graph->blocks[from].first_edge = builder->n_edges;
		link_block(builder, from);
	}
	graph->blocks[hub].first_edge = builder->n_edges;
	for (uint32_t to = 1; to < hub; to++)
		if (!builder->endings[to].reached)
			add_edge(builder, to, true);
	graph->blocks[hub + 1].first_edge = builder->n_edges;
}

int graph_init(struct graph *graph, struct code function)
{
	CLEANUP(builder_done) struct builder builder = { .graph = graph, .code = function };
	int r;

	*graph = (struct graph){ 0 };
	if (function.size > DECODE_FUNCTION_SIZE_MAX)
		return -EFBIG;
	if (function.size == 0)
		return -ENOEXEC;

	graph->marks = calloc(function.size, 1);
	r = graph->marks ? decode_all(&builder) : -ENOMEM;
	if (r < 0)
		return r;

	builder.endings = reallocarray(NULL, builder.n_transfers + 1, sizeof(*builder.endings));
	graph->blocks = reallocarray(NULL, builder.n_transfers + 2, sizeof(*graph->blocks));
	if (!builder.endings || !graph->blocks)
		return -ENOMEM;
	cut_blocks(&builder);

	/* At most two edges leave a block, and one comes from the hub. */
	graph->edges = reallocarray(NULL, graph->n_blocks, 3 * sizeof(*graph->edges));
	if (!graph->edges)
		return -ENOMEM;
	link_blocks(&builder);
	return 0;
}

void graph_done(struct graph *graph)
{
	free(graph->blocks);
	free(graph->edges);
	free(graph->marks);
	*graph = (struct graph){ 0 };
}

bool graph_starts_instruction(const struct graph *graph, uint32_t offset)
{
	return graph->marks[offset] & MARK_INSTRUCTION;
}
