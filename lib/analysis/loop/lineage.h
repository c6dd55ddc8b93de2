/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Gives a process's main loops their ids and indices, and emits `loop` events. A loop that takes
 * over from one of the same period `replaces` it: the index runs on, and no time is counted twice.
 */

#include "analysis/loop/boundary.h"
#include "model/step.h"

/* Past 250 iterations a second, one step stands for as many as fill this time. */
#define BATCH_PERIOD_NS 4000000
#define BATCH_NS 20000000

/* A loop as a detector sees it now. */
struct sighting {
	enum loop_method method;
	uint64_t generation; /* of that detector */
	double period_ns;
	double confidence;
	const char *marker;
};

/* A main loop with those that it replaced. */
struct line {
	uint64_t loop; /* the latest; 0 for none */
	enum loop_method method;
	uint64_t period_ns;
	uint64_t iterations;
	uint64_t found_ns; /* of its first loop */
	uint64_t covered_ns;
};

struct lineage {
	struct job_ids *ids;
	struct event_sink sink;

	struct sighting sighting; /* as last announced; its method is 0 while there is no loop */
	struct line line;
	struct line longest; /* of those that have ended */
	uint64_t found_ns;
	uint64_t parent;
	uint64_t child;

	uint64_t end_ns;  /* of the last step */
	struct step open; /* the next step so far; start_ns is 0 before its first boundary */
	bool joining;     /* the next step begins at a boundary of the replaced loop */
};

void lineage_init(struct lineage *lineage, struct job_ids *ids, const struct event_sink *sink);

/* Takes what the detectors see, or NULL for no loop. `reason` is why an earlier one is gone. */
void lineage_see(struct lineage *lineage, const struct sighting *sighting, const char *reason,
                 uint64_t now_ns);

/* Returns whether the boundary completes a step. The step has no leader, usage or samples yet. */
bool lineage_boundary(struct lineage *lineage, const struct boundary *boundary, struct step *ret);

/* Completes a batch that is still open. */
bool lineage_flush(struct lineage *lineage, struct step *ret);

/* Announce a cycle around or within the main loop, unless it has one. */
void lineage_find_parent(struct lineage *lineage, const struct sighting *sighting);
void lineage_find_child(struct lineage *lineage, const struct sighting *sighting);
void lineage_lose_parent(struct lineage *lineage);

/* The line that covered the most time. */
const struct line *lineage_longest(const struct lineage *lineage);
