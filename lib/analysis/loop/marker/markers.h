/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The marker detector for one thread: finds code that runs a fixed number of times an iteration,
 * keeps a breakpoint on it, and goes on checking it against the samples.
 */

#include "analysis/loop/boundary.h"
#include "analysis/loop/marker/probe.h"
#include "model/image.h"

struct markers;

struct marked_loop {
	uint64_t generation; /* another value is another marker */
	const char *name;
	double period_ns;
	double confidence;
};

struct marker_budget {
	double hit_ns;
	double search_share;    /* of the thread's time, for the hits of one trial */
	double steady_share;    /* and for those of the marker in use */
	uint64_t wake_every_ns; /* a faster loop is read in batches */
	bool spent;             /* there is no credit left for learning */
};

/* `symbol` is the user's choice of marker, or empty. It and the image must outlast the detector. */
struct markers *markers_new(const struct probe_target *target, struct image *image,
                            const char *symbol);
void markers_free(struct markers *markers);

/* The sample stands for `weight_ns`, which includes the samples that were left out before it. */
void markers_sample(struct markers *markers, const struct sample *sample, uint64_t weight_ns,
                    const struct stack *stack);

/* Takes MARK and WAIT records. */
void markers_record(struct markers *markers, const struct record *record);

void markers_tick(struct markers *markers, uint64_t now_ns, const struct marker_budget *budget);

/* The main loop, or a cycle within or around it. False where none is known. */
bool markers_loop(const struct markers *markers, struct marked_loop *ret);
bool markers_child(const struct markers *markers, struct marked_loop *ret);
bool markers_parent(const struct markers *markers, struct marked_loop *ret);

/* Whether a trial has shown a cycle of about this period to be an inner one. */
bool markers_know_inner(const struct markers *markers, double period_ns);

bool markers_next_boundary(struct markers *markers, struct boundary *ret);

enum marker_activity {
	MARKERS_UNAVAILABLE,
	MARKERS_SEARCHING, /* there is no marker, or it has fallen silent */
	MARKERS_SURVEYING, /* a new marker is in use, and the cycles near it are being tried */
	MARKERS_SETTLED,
};

enum marker_activity markers_activity(const struct markers *markers);

/* Changes when a search begins anew, because the program has moved on to new code. */
uint64_t markers_stage(const struct markers *markers);

/* The period of a trial that may yet pass, or 0. */
double markers_promising_ns(const struct markers *markers);

/* Whether the marker in use has not been hit for many periods. */
bool markers_silent(const struct markers *markers, uint64_t now_ns);

/* Whether each hit of the marker in use wakes us. */
bool markers_waking(const struct markers *markers);

/* Why the last marker was dropped or none can be set, as words for the user; or NULL. */
const char *markers_reason(const struct markers *markers);

/* No more hits will come. The steps since the last burst then get a boundary too. */
void markers_finish(struct markers *markers);
