/* SPDX-License-Identifier: MIT */
#pragma once

/* The usual order and length of a step's phases, which fills the time between sparse samples. */

#include "analysis/phase/fold.h"

#define SHAPE_BINS 128
#define SHAPE_RUNS_MAX 48

/* Start from zeros. */
struct shape {
	struct shape_run {
		struct phase *phase;
		float end; /* as a share of the step */
	} runs[SHAPE_RUNS_MAX];
	size_t n_runs; /* 0 if the steps have no common shape */
	float jitter;  /* how far an edge strays from its usual place */
	size_t fitted; /* points that it rests on */
};

/* Uses at most the last `horizon` points. */
void shape_fit(struct shape *shape, const struct fold *fold, size_t horizon);

bool shape_holds(const struct shape *shape, const struct phase *phase);

/* Draws a step's runs from left to right. Set all but the last two, which start as zeros. */
struct timeline {
	const struct shape *shape; /* NULL puts each edge midway between two samples */
	uint64_t start_ns;
	uint64_t end_ns;
	void (*stretch)(void *context, struct phase *phase, uint64_t start_ns, uint64_t end_ns);
	void *context;

	struct phase *phase; /* of the last sample */
	double position;
};

void timeline_sample(struct timeline *timeline, struct phase *phase, uint64_t time_ns);
void timeline_finish(struct timeline *timeline);
