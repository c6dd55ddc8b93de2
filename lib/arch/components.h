/* SPDX-License-Identifier: MIT */
#pragma once

/* Splits a set of a graph's blocks into its strongly connected components, by Tarjan's method. */

#include "arch/graph.h"

#define COMPONENT_NONE UINT32_MAX

struct components {
	const struct graph *graph;
	uint32_t *of; /* for each block of the set, its component; COMPONENT_NONE for the others */
	struct visit *visits;
	uint32_t *stack;
	uint32_t *path;
};

/* Call components_done() also after a failure. */
int components_init(struct components *components, const struct graph *graph);
void components_done(struct components *components);

/*
 * Ignores the edges into `head`, which may be COMPONENT_NONE. Sorts the set so that the blocks of a
 * component stand together and edges between components lead forward. A component goes by the
 * position of its first block.
 */
void components_split(struct components *components, uint32_t *set, uint32_t n, uint32_t head);

/* Must follow each split, before the next. */
void components_forget(struct components *components, const uint32_t *set, uint32_t n);
