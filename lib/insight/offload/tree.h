/* SPDX-License-Identifier: MIT */
#pragma once

/* A decision tree from traits to a verdict, small enough to be read. */

#include "insight/offload/quote.h"

#define TREE_DEPTH 3
#define TREE_EXAMPLES_MAX 64

struct example {
	double traits[TRAITS];
	double ns[VERDICTS];
};

/* The children of node i are 2i + 1, and for a trait above the limit 2i + 2. */
struct decision_tree {
	struct decision {
		bool asks;
		enum trait trait;
		double limit;
		enum offload_verdict verdict;
		size_t n_examples;
	} nodes[(2 << TREE_DEPTH) - 1];
};

void decision_tree_fit(struct decision_tree *tree, const struct example *examples, size_t n);

/* Where a trait is unknown, it goes the way that most examples went. */
enum offload_verdict decision_tree_ask(const struct decision_tree *tree,
                                       const double traits[TRAITS]);

/* The verdict that loses least on all of them. */
enum offload_verdict examples_verdict(const struct example *examples, size_t n);
