/* SPDX-License-Identifier: MIT */
#pragma once

/* A loop that a thread has been seen in, with all that each stage of the detector knows of it. */

#include "analysis/loop/judge.h"
#include "analysis/loop/line.h"
#include "model/image.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/vote.h"

#define LEVEL_CALLERS 7

/* A level is worth counting once it has held the thread so long, and may be main after so long. */
#define HOLD_TO_COUNT_NS (100 * NS_PER_MS)
#define HOLD_TO_LEAD_NS (500 * NS_PER_MS)

/* One absence is forgiven once the level has stayed so many times as long as it had before. */
#define STEADY_FACTOR 4

struct level {
	/* From stacks. */
	struct code_loop loop;
	unsigned recursion; /* how often the same loop lies around it */
	struct level *parent;
	struct frame callers[LEVEL_CALLERS];
	size_t n_callers;
	struct vote
		callee;  /* the code of the function that its body is mostly in, if there is one */
	uint64_t site;   /* where in its body the latest of them was */
	uint64_t sp_low; /* between these, a hit is this level's and not another recursion's */
	uint64_t sp_high;
	uint64_t first_seen_ns;
	uint64_t entered_ns; /* since when it has been on every stack; 0 while it is off them */
	uint64_t seen_ns;
	uint64_t seen_own_ns; /* kept only while it is counted */
	uint64_t held_ns;     /* time on the stack less time off it, within bounds */
	bool has_held;        /* long enough to be counted, at some time */

	/* From counting and judging. A verdict outlasts its count. */
	struct count *count;
	struct verdict verdict;
	uint64_t rounds;     /* that were seen whole */
	uint64_t hit_ns;     /* the latest */
	uint64_t counted_ns; /* for how long, in all */
	uint64_t period_ns;
	uint64_t total;
	bool total_is_limit;
	bool in_bursts; /* a hit for each round would cost too much */
	unsigned rejections;
	uint64_t retry_ns;
	bool resting; /* until then */
	bool repeats; /* it only repeats the job, as an epoch does */

	/* From tracking. */
	bool familiar;    /* it has been a main loop in this job */
	bool takes_turns; /* at being main, with others within a level that repeats */
	struct line line;
};

static inline bool level_is_running(const struct level *level)
{
	return level->held_ns > 0;
}

/* Whether it has not been entered again and again, as those within a step are. */
static inline bool level_is_steady(const struct level *level)
{
	return level->entered_ns > 0 &&
	       level->seen_ns - level->entered_ns >=
	               STEADY_FACTOR * (level->entered_ns - level->first_seen_ns);
}

static inline bool level_encloses(const struct level *outer, const struct level *inner)
{
	while (inner && inner->parent != outer)
		inner = inner->parent;
	return inner && outer;
}

/* Is equal for loops of one function that mostly call the same one. 0 where there is none. */
static inline uint64_t level_body(const struct level *level)
{
	return level->callee.value ? hash_pair(level->loop.function->code, level->callee.value) : 0;
}
