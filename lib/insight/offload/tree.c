/* SPDX-License-Identifier: MIT */

/*
 * Grown greedily, as in CART. What a question must lessen is not the impurity of labels but the
 * time that wrong verdicts lose, so a kernel for which two verdicts are as good does not bend the
 * tree.
 */

#include "insight/offload/tree.h"
#include <math.h>

/* A question must save this much of one example's time, which noise alone does not. */
#define SAVING_MIN 0.15

struct parting {
	struct example sides[2][TREE_EXAMPLES_MAX];
	size_t n[2];
};

/* The share of the time under a verdict that the best one would save. */
static double loss(const struct example *examples, size_t n, enum offload_verdict verdict)
{
	double sum = 0;

	FOREACH(example, examples, n)
		sum += fmax(1 - example->ns[verdict_choose(example->ns)] / example->ns[verdict], 0);
	return sum;
}

enum offload_verdict examples_verdict(const struct example *examples, size_t n)
{
	enum offload_verdict best = VERDICT_CPU;

	for (enum offload_verdict verdict = 0; verdict < VERDICTS; verdict++)
		if (loss(examples, n, verdict) < loss(examples, n, best))
			best = verdict;
	return best;
}

static double least_loss(const struct example *examples, size_t n)
{
	return loss(examples, n, examples_verdict(examples, n));
}

static void part(const struct example *examples, size_t n, enum trait trait, double limit,
                 struct parting *ret)
{
	size_t n_below = 0, n_above = 0;

	FOREACH(example, examples, n) {
		n_below += example->traits[trait] <= limit;
		n_above += example->traits[trait] > limit;
	}
	ret->n[0] = ret->n[1] = 0;
	FOREACH(example, examples, n) {
		bool side = isnan(example->traits[trait]) ? n_above > n_below
		                                          : example->traits[trait] > limit;

		ret->sides[side][ret->n[side]++] = *example;
	}
}

/* Halfway to the next greater value, in ratio. NaN for the greatest. */
static double limit_above(const struct example *examples, size_t n, enum trait trait, double value)
{
	double next = NAN;

	FOREACH(example, examples, n)
		if (example->traits[trait] > value)
			next = fmin(next, example->traits[trait]);
	return value > 0 ? sqrt(value * next) : next / 2;
}

static void grow(struct decision_tree *tree, size_t index, const struct example *examples, size_t n)
{
	struct decision *node = &tree->nodes[index];
	double least = least_loss(examples, n) - SAVING_MIN;
	struct parting parting;

	*node = (struct decision){ .verdict = examples_verdict(examples, n), .n_examples = n };
	if (2 * index + 2 >= ELEMENTSOF(tree->nodes))
		return;

	/* The price comes first, and wins a tie: it holds best beyond the examples. */
	for (enum trait trait = TRAITS; trait-- > 0;)
		FOREACH(example, examples, n) {
			double limit = limit_above(examples, n, trait, example->traits[trait]),
			       lost;

			if (isnan(limit))
				continue;
			part(examples, n, trait, limit, &parting);
			lost = least_loss(parting.sides[0], parting.n[0]) +
			       least_loss(parting.sides[1], parting.n[1]);
			if (lost < least) {
				least = lost - SAVING_MIN / 100;
				*node = (struct decision){ true, trait, limit, node->verdict, n };
			}
		}
	if (!node->asks)
		return;

	part(examples, n, node->trait, node->limit, &parting);
	grow(tree, 2 * index + 1, parting.sides[0], parting.n[0]);
	grow(tree, 2 * index + 2, parting.sides[1], parting.n[1]);
}

void decision_tree_fit(struct decision_tree *tree, const struct example *examples, size_t n)
{
	grow(tree, 0, examples, n);
}

enum offload_verdict decision_tree_ask(const struct decision_tree *tree,
                                       const double traits[TRAITS])
{
	const struct decision *node = tree->nodes;

	while (node->asks) {
		const struct decision *below = &tree->nodes[2 * (node - tree->nodes) + 1];
		double value = traits[node->trait];

		node = below + (isnan(value) ? below[1].n_examples > below->n_examples
		                             : value > node->limit);
	}
	return node->verdict;
}
