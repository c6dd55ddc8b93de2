/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A function's control-flow graph, from its bytes alone. Block 0 is the entry. Two things cannot be
 * known from those, and give doubtful edges: where an indirect jump goes, and whether a call
 * returns. Every indirect jump leads to one empty last block, the hub, and that to each block which
 * nothing else reaches.
 */

#include "arch/decode.h"

struct block {
	uint32_t start; /* offsets in the function */
	uint32_t end;
	uint32_t first_edge; /* its edges end where the next block's begin */
	bool calls;
};

struct edge {
	uint32_t to;
	bool doubtful;
};

struct graph {
	struct block *blocks; /* by address, and one more that only ends the edges */
	uint32_t n_blocks;    /* with the hub */
	struct edge *edges;
	uint8_t *marks; /* for each byte */
};

/* -EFBIG past the limit, -ENOEXEC without one valid instruction. Call graph_done() in any case. */
int graph_init(struct graph *graph, struct code function);
void graph_done(struct graph *graph);

bool graph_starts_instruction(const struct graph *graph, uint32_t offset);

#define FOREACH_EDGE(edge, graph, from)                                  \
	FOREACH(edge, (graph)->edges + (graph)->blocks[from].first_edge, \
	        (graph)->blocks[(from) + 1].first_edge - (graph)->blocks[from].first_edge)
