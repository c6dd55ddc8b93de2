/* SPDX-License-Identifier: MIT */
#include "arch/components.h"
#include <errno.h>

struct visit {
	uint32_t number; /* in the order of the search, from 1; 0 before it */
	uint32_t lowest; /* number that it leads back to */
	uint32_t next_edge;
	bool open; /* in the set, and in no component yet */
};

struct search {
	uint32_t head;
	uint32_t n_visited;
	uint32_t n_stacked;
	uint32_t depth;
	uint32_t position; /* components are found last first */
};

int components_init(struct components *components, const struct graph *graph)
{
	*components = (struct components){
		.graph = graph,
		.of = reallocarray(NULL, graph->n_blocks, sizeof(uint32_t)),
		.visits = calloc(graph->n_blocks, sizeof(struct visit)),
		.stack = reallocarray(NULL, graph->n_blocks, sizeof(uint32_t)),
		.path = reallocarray(NULL, graph->n_blocks, sizeof(uint32_t)),
	};
	if (!components->of || !components->visits || !components->stack || !components->path)
		return -ENOMEM;

	for (uint32_t i = 0; i < graph->n_blocks; i++)
		components->of[i] = COMPONENT_NONE;
	return 0;
}

void components_done(struct components *components)
{
	free(components->of);
	free(components->visits);
	free(components->stack);
	free(components->path);
}

static void enter(struct components *components, struct search *search, uint32_t block)
{
	struct visit *visit = &components->visits[block];

	visit->number = visit->lowest = ++search->n_visited;
	visit->next_edge = components->graph->blocks[block].first_edge;
	components->stack[search->n_stacked++] = block;
	components->path[search->depth++] = block;
}

static void leave(struct components *components, struct search *search)
{
	uint32_t block = components->path[--search->depth], first = search->n_stacked - 1;
	const struct visit *visit = &components->visits[block];

	if (visit->lowest < visit->number) {
		struct visit *parent = &components->visits[components->path[search->depth - 1]];

		parent->lowest = MIN(parent->lowest, visit->lowest);
		return;
	}

	while (components->stack[first] != block)
		first--;
	search->position -= search->n_stacked - first;
	FOREACH(member, components->stack + first, search->n_stacked - first) {
		components->visits[*member].open = false;
		components->of[*member] = search->position;
	}
	search->n_stacked = first;
}

/* Without recursion: a path may be as long as the function. */
static void search_from(struct components *components, struct search *search, uint32_t root)
{
	const struct graph *graph = components->graph;

	enter(components, search, root);
	while (search->depth > 0) {
		uint32_t block = components->path[search->depth - 1], to;
		struct visit *visit = &components->visits[block];

		if (visit->next_edge == graph->blocks[block + 1].first_edge) {
			leave(components, search);
			continue;
		}

		to = graph->edges[visit->next_edge++].to;
		if (to == search->head || !components->visits[to].open)
			continue;
		if (components->visits[to].number == 0)
			enter(components, search, to);
		else
			visit->lowest = MIN(visit->lowest, components->visits[to].number);
	}
}

void components_split(struct components *components, uint32_t *set, uint32_t n, uint32_t head)
{
	struct search search = { .head = head, .position = n };
	uint32_t *filled = components->path, *sorted = components->stack;

	FOREACH(block, set, n)
		components->visits[*block] = (struct visit){ .open = true };
	FOREACH(block, set, n)
		if (components->visits[*block].number == 0)
			search_from(components, &search, *block);

	memset(filled, 0, n * sizeof(*filled));
	FOREACH(block, set, n)
		sorted[components->of[*block] + filled[components->of[*block]]++] = *block;
	memcpy(set, sorted, n * sizeof(*set));
}

void components_forget(struct components *components, const uint32_t *set, uint32_t n)
{
	FOREACH(block, set, n)
		components->of[*block] = COMPONENT_NONE;
}
