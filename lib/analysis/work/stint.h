/* SPDX-License-Identifier: MIT */
#pragma once

/* One gauge, armed for a few steps, and its hits within those that it saw whole. */

#include "model/control.h"
#include "model/step.h"

#define STINT_STEPS_MAX 256

/* What is to be counted. */
struct errand {
	uint64_t address;
	uint32_t stack_bytes;
	uint32_t hits;
	bool is_hit; /* it is known to run, so silence is no answer */
	bool burst;  /* only its hits are wanted, and no steps */
};

struct stint_hit {
	uint64_t time_ns;
	struct gauge_reading reading;
};

struct stint {
	struct errand errand;
	uint64_t id;
	uint64_t armed_ns; /* 0 until that is known */

	struct stint_hit *hits;
	size_t n_hits;
	size_t n_before; /* the first step */
	size_t n_placed; /* before it, or in one */

	struct stint_step {
		uint32_t n_hits;
		uint32_t count;
	} steps[STINT_STEPS_MAX];
	size_t n_steps;
	uint64_t count; /* over those */
	double spanned; /* set at the end: the steps' worth of time to the last hit, without the
	                   hits' own */
	bool inexact;   /* some of their boundaries are */
};

/* The first steps of a stint, which stand for all. */
struct stint_span {
	size_t n_steps;
	double count;
	const struct stint_hit *hits;
	size_t n_hits;
	size_t cycle; /* of which they are whole ones: 1 if they are alike, and 0 if irregular */
};

void stint_hit(struct stint *stint, const struct record *record);
void stint_step(struct stint *stint, const struct step *step);
struct stint_span stint_span(const struct stint *stint);

/* Whether its steps have three different numbers of hits, as those of a solver do. */
bool stint_is_ragged(const struct stint *stint);

/* Whether the thread was running that very code when the gauge was armed. */
bool stint_began_within(const struct stint *stint);

static inline bool stint_ran_out(const struct stint *stint)
{
	return stint->n_hits == stint->errand.hits;
}
