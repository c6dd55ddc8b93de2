/* SPDX-License-Identifier: MIT */

/*
 * A loop is a strongly connected part of the graph, and its head is the block of it that is reached
 * first. Without the edges into its head, what is still connected are the loops within it. Heads
 * are chosen by sure edges where there are any, since a doubtful one may lead into a loop's middle.
 */

#include "arch/forest.h"
#include "arch/components.h"
#include "util/array.h"
#include <errno.h>

#define NONE UINT32_MAX

/* An armed breakpoint slows all code in its cache line, hit or not: threefold on Zen 3. */
#define CACHE_LINE_SIZE 64

/* What speaks against a marker, the worst last. */
enum drawback {
	DRAWBACK_SHARED_LINE = 1, /* with another function, which may be hot */
	DRAWBACK_TEST = 2,        /* a test at the top runs once more than the body */
	DRAWBACK_HOT_LINE = 4,
};

struct node {
	struct forest_loop loop;
	uint32_t parent;
};

/* From `start` to the next one's, code lies directly in this loop. */
struct stretch {
	uint32_t start;
	uint32_t node;
};

struct forest {
	struct node *nodes;
	size_t n_nodes;
	struct stretch *stretches;
	size_t n_stretches;
};

struct planter {
	struct forest *forest;
	struct graph graph;
	struct components components;
	uint32_t skew; /* of the function's start within its cache line */
	uint32_t *ranks;
	uint32_t *owners;    /* for each block, its innermost loop */
	uint32_t *set;       /* all blocks; those of each loop stand together */
	uint32_t *hot_lines; /* for each cache line, the last loop within which it was found hot */
	size_t nodes_capacity;
};

static void planter_done(struct planter *planter)
{
	components_done(&planter->components);
	graph_done(&planter->graph);
	free(planter->ranks);
	free(planter->owners);
	free(planter->set);
	free(planter->hot_lines);
}

/* Breadth first along sure edges. When none is left, on from the lowest block not yet reached. */
static void rank_blocks(struct planter *planter)
{
	const struct graph *graph = &planter->graph;
	uint32_t *queue = planter->set, n = 0;

	memset(planter->ranks, 0xff, graph->n_blocks * sizeof(uint32_t));
	for (uint32_t root = 0, next = 0; root < graph->n_blocks; root++) {
		if (planter->ranks[root] == NONE)
			queue[planter->ranks[root] = n++] = root;
		for (; next < n; next++)
			FOREACH_EDGE(edge, graph, queue[next])
				if (!edge->doubtful && planter->ranks[edge->to] == NONE)
					queue[planter->ranks[edge->to] = n++] = edge->to;
	}
}

static uint32_t line_of(const struct planter *planter, uint32_t offset)
{
	return (planter->skew + offset) / CACHE_LINE_SIZE;
}

/* The size of the component at a position of a split set, or 0 if it is no loop. */
static uint32_t loop_size(const struct planter *planter, const uint32_t *set, uint32_t n,
                          uint32_t position, uint32_t head)
{
	uint32_t size = 1;

	while (position + size < n && planter->components.of[set[position + size]] == position)
		size++;
	if (size > 1)
		return size;
	FOREACH_EDGE(edge, &planter->graph, set[position])
		if (edge->to == set[position] && edge->to != head)
			return 1;
	return 0;
}

static bool is_test(const struct planter *planter, uint32_t head)
{
	FOREACH_EDGE(edge, &planter->graph, head)
		if (planter->components.of[edge->to] == COMPONENT_NONE)
			return !planter->graph.blocks[head].calls;
	return false;
}

static void offer_markers(struct planter *planter, uint32_t node, uint32_t index, unsigned drawback,
                          unsigned *least)
{
	const struct graph *graph = &planter->graph;
	const struct block *block = &graph->blocks[index];
	uint32_t last_line = line_of(planter, graph->blocks[graph->n_blocks - 1].end);

	for (uint32_t at = block->start; at<block->end && * least> drawback; at++) {
		uint32_t line = line_of(planter, at);
		bool shared = line == last_line || (line == 0 && planter->skew > 0);
		unsigned sum = drawback | (shared ? DRAWBACK_SHARED_LINE : 0) |
		               (planter->hot_lines[line] == node ? DRAWBACK_HOT_LINE : 0);

		if (sum < *least && graph_starts_instruction(graph, at)) {
			*least = sum;
			planter->forest->nodes[node].loop.marker = at;
		}
	}
}

/* The body is in order, so a block runs in each round if no earlier edge leads past it. */
static void choose_marker(struct planter *planter, uint32_t node, const uint32_t *body, uint32_t n,
                          const uint32_t *inner_sizes)
{
	const struct graph *graph = &planter->graph;
	uint32_t head = body[0], furthest = 0;
	unsigned least = UINT32_MAX;

	for (uint32_t i = 0; i < n; i++) {
		const struct block *block = &graph->blocks[body[i]];

		if (inner_sizes[planter->components.of[body[i]]] == 0 || block->calls)
			continue;
		for (uint32_t line = line_of(planter, block->start);
		     block->end > block->start && line <= line_of(planter, block->end - 1); line++)
			planter->hot_lines[line] = node;
	}

	for (uint32_t i = 0; i < n; i++) {
		if (furthest <= i && inner_sizes[planter->components.of[body[i]]] == 0)
			offer_markers(planter, node, body[i],
			              i == 0 && is_test(planter, head) ? DRAWBACK_TEST : 0, &least);
		FOREACH_EDGE(edge, graph, body[i])
			if (planter->components.of[edge->to] != COMPONENT_NONE)
				furthest = MAX(furthest,
				               edge->to == head ? n
				                                : planter->components.of[edge->to]);
	}
}

/* Never the hub, which is the last block and so has the last rank. */
static uint32_t choose_head(const struct planter *planter, const uint32_t *body, uint32_t n)
{
	uint32_t head = body[0];

	FOREACH(block, body, n)
		if (planter->ranks[*block] < planter->ranks[head])
			head = *block;
	return head;
}

/* Finds the loops in the body of `node`, or in the whole function if that is NONE. */
static int plant(struct planter *planter, uint32_t node, uint32_t *body, uint32_t n, unsigned depth)
{
	CLEANUP(freep) uint32_t *sizes = calloc(n, sizeof(*sizes));
	uint32_t head = node == NONE ? COMPONENT_NONE : choose_head(planter, body, n);
	struct forest *forest = planter->forest;
	int r = 0;

	if (!sizes)
		return -ENOMEM;

	components_split(&planter->components, body, n, head);
	for (uint32_t i = 0; i < n; i += MAX(sizes[i], 1))
		sizes[i] = loop_size(planter, body, n, i, head);
	if (node != NONE) {
		forest->nodes[node].loop.head = planter->graph.blocks[head].start;
		choose_marker(planter, node, body, n, sizes);
	}
	components_forget(&planter->components, body, n);
	FOREACH(block, body, n)
		planter->owners[*block] = node;

	for (uint32_t i = 0; i < n && r == 0 && depth < FOREST_DEPTH_MAX; i++) {
		if (sizes[i] == 0)
			continue;
		if (ARRAY_RESERVE(forest->nodes, planter->nodes_capacity, forest->n_nodes + 1) < 0)
			return -ENOMEM;
		forest->nodes[forest->n_nodes] = (struct node){ .parent = node };
		r = plant(planter, forest->n_nodes++, body + i, sizes[i], depth + 1);
	}
	return r;
}

static int list_stretches(const struct planter *planter)
{
	struct forest *forest = planter->forest;
	uint32_t before = NONE;
	size_t capacity = 0;

	for (uint32_t i = 0; i < planter->graph.n_blocks; i++) {
		uint32_t node = i + 1 < planter->graph.n_blocks ? planter->owners[i] : NONE;

		if (node == before)
			continue;
		if (ARRAY_RESERVE(forest->stretches, capacity, forest->n_stretches + 1) < 0)
			return -ENOMEM;
		forest->stretches[forest->n_stretches++] =
			(struct stretch){ planter->graph.blocks[i].start, node };
		before = node;
	}
	return 0;
}

int forest_new(struct code function, uint64_t address, struct forest **ret)
{
	CLEANUP(forest_freep) struct forest *forest = calloc(1, sizeof(*forest));
	CLEANUP(planter_done)
	struct planter planter = { .forest = forest, .skew = address % CACHE_LINE_SIZE };
	int r = forest ? graph_init(&planter.graph, function) : -ENOMEM;
	uint32_t n = planter.graph.n_blocks, n_lines;

	if (r >= 0)
		r = components_init(&planter.components, &planter.graph);
	if (r < 0)
		return r;

	n_lines = line_of(&planter, function.size) + 1;
	planter.ranks = calloc(n, sizeof(uint32_t));
	planter.owners = calloc(n, sizeof(uint32_t));
	planter.set = calloc(n, sizeof(uint32_t));
	planter.hot_lines = calloc(n_lines, sizeof(uint32_t));
	if (!planter.ranks || !planter.owners || !planter.set || !planter.hot_lines)
		return -ENOMEM;

	memset(planter.hot_lines, 0xff, n_lines * sizeof(uint32_t));
	rank_blocks(&planter);
	r = plant(&planter, NONE, planter.set, n, 0);
	if (r >= 0)
		r = list_stretches(&planter);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(forest);
	return 0;
}

void forest_free(struct forest *forest)
{
	if (!forest)
		return;

	free(forest->nodes);
	free(forest->stretches);
	free(forest);
}

size_t forest_size(const struct forest *forest)
{
	return sizeof(*forest) + forest->n_nodes * sizeof(*forest->nodes) +
	       forest->n_stretches * sizeof(*forest->stretches);
}

size_t forest_loops_at(const struct forest *forest, uint64_t offset,
                       struct forest_loop ret[static FOREST_DEPTH_MAX])
{
	size_t low = 0, high = forest->n_stretches, n = 0;
	uint32_t innermost;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (forest->stretches[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}

	innermost = low > 0 ? forest->stretches[low - 1].node : NONE;
	for (uint32_t node = innermost; node != NONE; node = forest->nodes[node].parent)
		n++;
	for (uint32_t node = innermost, i = n; i > 0; node = forest->nodes[node].parent)
		ret[--i] = forest->nodes[node].loop;
	return n;
}
