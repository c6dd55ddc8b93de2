/* SPDX-License-Identifier: MIT */
#pragma once

/* Tries candidates as markers, a few at a time. */

#include "analysis/loop/marker/roster.h"

struct trial {
	struct probe *probe; /* NULL in a free slot */
	struct verdict verdict;
	uint64_t judged_hits;
	uint64_t expected_ns; /* the candidate's period */
	uint64_t patience_ns;
	bool outer; /* of a function that calls a known cycle */
};

/* A cycle that is not the main loop. */
struct relative {
	struct place place; /* its function is NULL if there is none */
	struct verdict verdict;
};

/* What the search is for. */
struct quest {
	uint64_t since_ns; /* earlier samples are of another stage */
	uint64_t period_min_ns;
	double unbroken_min_ns;      /* hits that come faster can only be afforded in bursts */
	const struct probe *held;    /* the marker in use, which takes one register */
	const struct verdict *rival; /* a winner must beat this */
	struct hit_budget budget;
};

struct trials {
	const struct probe_target *target;
	struct roster roster;
	struct trial slots[DEBUG_REGISTERS];
	uint64_t next_start_ns;
	int refusal; /* the kernel's last answer, if it was no */

	struct relative inner; /* the faster cycle that holds the most work */
	struct relative outer;
};

void trials_init(struct trials *trials, const struct probe_target *target,
                 const struct code_trail *trail, struct image *image);
void trials_done(struct trials *trials);

/* Frees the debug registers. */
void trials_stop(struct trials *trials);

bool trials_hit(struct trials *trials, uint64_t id, uint64_t time_ns);

/* Judges, ends and starts trials. Returns the winner's probe, to keep, or NULL. */
struct probe *trials_tick(struct trials *trials, uint64_t now_ns, const struct quest *quest,
                          struct verdict *ret_verdict);

/* Notes the verdict on a place, so that it rests before its next trial. */
void trials_record(struct trials *trials, const struct place *place, const struct verdict *verdict,
                   uint64_t now_ns);

/* The program has moved on: ends the trials that are silent, and lets every place be tried. */
void trials_forget(struct trials *trials);

void trials_forget_relatives(struct trials *trials);

/* Whether the caller of a known cycle is being hit, and has no verdict yet. */
bool trials_outer_open(const struct trials *trials);

/* The shortest period of a trial that may yet pass, or 0. */
double trials_promising_ns(const struct trials *trials);
