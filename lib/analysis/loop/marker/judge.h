/* SPDX-License-Identifier: MIT */
#pragma once

/* Decides from a probe's hits and the samples between them whether it marks a main loop. */

#include "analysis/loop/marker/probe.h"

enum finding {
	FINDING_PENDING, /* more hits or samples may tell */
	FINDING_LOOP,
	FINDING_INNER, /* a cycle, but too much of the work lies outside it */
	FINDING_HOT,
	FINDING_IRREGULAR,
	FINDING_UNRELATED, /* the samples do not follow it */
};

struct verdict {
	enum finding finding;
	unsigned stride; /* hits an iteration */
	size_t n_intervals;
	double period_ns; /* the median, without the cost of the hits; 0 before the second hit */
	double longest_ns;
	double inner_period_ns; /* with a stride: of the single hits, if they are a cycle too */
	double confidence;
	double enclosed; /* share of the work under the marker's own call */
	double sharpness;
	double aside;     /* share of the work that most intervals do not do, */
	double aside_max; /* and the most that it may be */
	bool piece;       /* it may be a piece of a step rather than a step */
};

struct hearing {
	const struct code_trail *trail;
	double hit_ns;
	bool contested;    /* another marker is in use, and has the benefit of the doubt */
	uint64_t since_ns; /* earlier hits are left out */
	uint64_t span_ns;  /* no loop before it has been watched so long: a slower cycle may hold it
	                    */
};

struct verdict judge_trial(const struct probe *probe, const struct hearing *hearing);

/* For a marker that is in use, which has the benefit of the doubt. */
struct verdict judge_again(const struct probe *probe, const struct hearing *hearing,
                           unsigned stride);

/* Whether two periods are those of one loop. */
bool periods_agree(double a_ns, double b_ns);

/* Which of two loops a user would call the step, or which marks the same loop better. */
bool verdict_beats(const struct verdict *a, const struct verdict *b);
