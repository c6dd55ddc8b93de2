/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A loop as the user is told of it: its id, its `loop` events, and the steps between its
 * boundaries. A loop that takes over from another `replaces` it: the index runs on, and no time is
 * counted twice.
 */

#include "model/step.h"

/* Past 250 iterations a second, one step stands for as many as fill this time. Waits for a core do
 * not count: they would make a crowded job pay for an event each round. */
#define BATCH_PERIOD_NS 4000000
#define BATCH_NS 20000000

/* The end of an iteration. */
struct boundary {
	uint64_t time_ns;
	uint64_t count; /* iterations since the previous boundary; 0 where that is unknown */
	uint64_t done;
	uint64_t queued_ns; /* since the previous boundary: waiting for a core, where known */
	bool exact;
	bool takes_turns;
};

/* Start from zeros. */
struct line {
	bool live;
	uint64_t body;     /* as by level_body() */
	uint64_t since_ns; /* the loop has run at least from then on; 0 where that is unknown */
	struct event_loop told; /* the latest event, without what it pointed to but the verdict */
	uint64_t told_ns;
	uint64_t period_ns;
	uint64_t own_period_ns; /* without waits for a core; 0 where that is unknown */
	uint64_t queued_ns;     /* of the open step */
	uint64_t iterations;
	uint64_t covered_ns; /* as the main loop */
	uint64_t first_found_ns;
	uint64_t found_ns;
	uint64_t end_ns;  /* of the last step */
	struct step open; /* the next step so far; start_ns is 0 before its first boundary */
	bool joining;     /* the next step begins at a boundary of the replaced loop */
};

/* Where the lines of one process go. */
struct reporter {
	struct job_ids *ids;
	struct event_sink sink;

	/* A step of the main loop, without its leader, usage or samples. */
	void (*step)(void *context, const struct step *step);

	struct line last;    /* the latest main loop that is one no more */
	struct line longest; /* of all those */
};

static inline bool line_is_batched(const struct line *line)
{
	return MIN(line->period_ns, line->own_period_ns ?: UINT64_MAX) < BATCH_PERIOD_NS;
}

/* Whether the user should hear of it: it is new, or has changed by more than noise. */
bool line_has_news(const struct line *line, const struct event_loop *loop, uint64_t now_ns);

/* Emits `found` or `changed`, and gives the event its id, its state and what it replaces. */
void line_tell(struct line *line, struct reporter *reporter, struct event_loop *loop,
               uint64_t now_ns);
void line_lose(struct line *line, struct reporter *reporter, struct event_loop *loop);

/* A loop around it has become the main one, so its steps were only parts of steps. */
void line_demote(struct line *line);

/* Emits a step if the boundary completes one. */
void line_boundary(struct line *line, struct reporter *reporter, const struct boundary *boundary);

/* Emits a batch that is still open, and enters the line for the summary. */
void line_settle(struct line *line, struct reporter *reporter);
