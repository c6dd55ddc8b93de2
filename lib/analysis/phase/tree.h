/* SPDX-License-Identifier: MIT */
#pragma once

/* The time of a loop's steps, by the calls that it went into. */

#include "model/image.h"
#include "model/step.h"
#include "util/map.h"

/* Start from zeros. */
struct call_tree {
	struct map times; /* by call */
	uint64_t loop;
	uint64_t steps;
	uint64_t samples;
	uint64_t told_ns; /* the CPU time that the latest event held */
	uint64_t cpu_ns;
	double squares;  /* of the samples' weights */
	double usual_ns; /* a step: it moves towards each, and so settles at their median */
	uint64_t slow_steps;
	uint64_t all_ns; /* this and the next two also count samples without a stack */
	uint64_t numeric_ns;
	uint64_t collector_ns;
};

void call_tree_done(struct call_tree *tree);

/* For a step whose phases have been found. */
void call_tree_step(struct call_tree *tree, const struct step *step, struct image *image);

/* Whether enough has come since the latest event to be worth another. */
bool call_tree_has_news(const struct call_tree *tree);

/* Emits a `calls` event, unless there is nothing new at all. */
void call_tree_emit(struct call_tree *tree, struct image *image, const struct event_sink *sink);
