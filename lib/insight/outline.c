/* SPDX-License-Identifier: MIT */
#include "insight/outline.h"
#include <math.h>

/* A call that takes this much of its caller's time shares a row with it. */
#define CHAIN_SHARE 0.85

/* A callee with less of its caller's weight is one of many. */
#define BLAME_SHARE 0.4

struct outliner {
	const struct event_calls *calls;
	double totals[RUN_CALLS_MAX];
	double slow_totals[RUN_CALLS_MAX];
	double all_ns;
	double least_ns;
	struct outline *outline;
};

/* The heaviest callee that comes after `previous` by weight, or -1. */
static int64_t next_callee(const struct outliner *outliner, int64_t parent, int64_t previous)
{
	const double *totals = outliner->totals;
	int64_t best = -1;

	for (int64_t i = parent + 1; i < (int64_t)outliner->calls->n_calls; i++)
		if (MAX(outliner->calls->calls[i].parent, -1) == parent &&
		    totals[i] >= outliner->least_ns &&
		    (previous < 0 || totals[i] < totals[previous] ||
		     (totals[i] == totals[previous] && i > previous)) &&
		    (best < 0 || totals[i] > totals[best]))
			best = i;
	return best;
}

/* The user's functions, and Python's, have a row each once the step has begun to divide. */
static int64_t end_of_chain(const struct outliner *outliner, int64_t first, bool top)
{
	const struct event_call *calls = outliner->calls->calls;
	int64_t last = first;

	for (int64_t next; (next = next_callee(outliner, last, -1)) >= 0; last = next)
		if (outliner->totals[next] < CHAIN_SHARE * outliner->totals[last] ||
		    next_callee(outliner, last, next) >= 0 || (calls[next].own && !top))
			break;
	return last;
}

static struct event_frame place_of(const struct event_calls *calls, const struct outline_row *row)
{
	const struct event_call *first = row->first;
	const struct event_call *caller = first->parent >= 0 ? &calls->calls[first->parent] : NULL;

	if (caller && caller->own && first->call_line)
		return (struct event_frame){ caller->function, caller->file, first->call_line,
			                     true };
	if (first->own && first->line && first == row->last && row->depth > 0)
		return (struct event_frame){ first->function, first->file, first->line, true };
	return (struct event_frame){ 0 };
}

static void add_rows(struct outliner *outliner, int64_t parent, unsigned depth)
{
	const struct event_call *calls = outliner->calls->calls;
	struct outline *outline = outliner->outline;

	for (int64_t first = -1; outline->n_rows < OUTLINE_ROWS_MAX &&
	                         (first = next_callee(outliner, parent, first)) >= 0;) {
		struct outline_row *row = &outline->rows[outline->n_rows++];
		bool top = depth == 0 && 2 * outliner->totals[first] > outliner->all_ns;
		int64_t last = end_of_chain(outliner, first, top);

		*row = (struct outline_row){
			.depth = depth,
			.first = &calls[top ? last : first],
			.last = &calls[last],
			.share = outliner->totals[first] / outliner->all_ns,
			.ns = outliner->totals[first],
			.slow_ns = outliner->slow_totals[first],
		};
		row->place = place_of(outliner->calls, row);
		add_rows(outliner, last, depth + 1);
	}
}

void outline_make(const struct event_calls *calls, double least, struct outline *ret)
{
	struct outliner outliner = { .calls = calls, .outline = ret };

	ret->n_rows = 0;
	if (!calls)
		return;

	for (size_t i = calls->n_calls; i-- > 0;) {
		const struct event_call *call = &calls->calls[i];

		outliner.slow_totals[i] += (double)call->slow_ns;
		if (call->parent >= 0)
			outliner.slow_totals[call->parent] += outliner.slow_totals[i];
		outliner.totals[i] += (double)call->cpu_ns;
		*(call->parent < 0 ? &outliner.all_ns : &outliner.totals[call->parent]) +=
			outliner.totals[i];
	}
	outliner.least_ns = least * outliner.all_ns;
	if (outliner.all_ns > 0)
		add_rows(&outliner, -1, 0);
}

/* A library's layers give way to the user's code. */
static void where_add(struct where *where, struct event_frame frame)
{
	if (where->n < WHERE_FRAMES_MAX / 2 || (frame.own && where->n < WHERE_FRAMES_MAX))
		where->frames[where->n++] = frame;
}

static void where_end(struct where *where)
{
	for (size_t n = where->n; n > 0; n--)
		if (where->frames[n - 1].own) {
			where->n = n;
			return;
		}
}

/* One that only calls others has no line of its own. */
static uint64_t line_of(const struct event_calls *calls, const struct event_call *call)
{
	const struct event_call *best = NULL;

	FOREACH(callee, calls->calls, call->line ? 0 : calls->n_calls)
		if (callee->parent == call - calls->calls &&
		    (!best || callee->cpu_ns > best->cpu_ns))
			best = callee;
	return best ? best->call_line : call->line;
}

void where_of_call(const struct event_calls *calls, const struct event_call *call,
                   struct where *ret)
{
	ret->n = 0;
	for (uint64_t line = call ? line_of(calls, call) : 0; call;) {
		where_add(ret, (struct event_frame){ call->function, call->file, line, call->own });
		line = call->call_line;
		call = call->parent >= 0 ? &calls->calls[call->parent] : NULL;
	}
	where_end(ret);
}

void where_of_frames(const struct event_frame *frames, size_t n, struct where *ret)
{
	ret->n = 0;
	FOREACH(frame, frames, n)
		where_add(ret, *frame);
	where_end(ret);
}

const struct event_frame *where_place(const struct event_frame *frames, size_t n)
{
	FOREACH(frame, frames, n)
		if (frame->own)
			return frame;
	return n > 0 ? frames : NULL;
}

const struct event_call *calls_blame(const struct event_calls *calls, const double *weights,
                                     double *ret_total)
{
	struct outliner outliner = { .calls = calls };
	int64_t blamed = -1;

	for (size_t i = calls ? calls->n_calls : 0; i-- > 0;) {
		int64_t parent = calls->calls[i].parent;

		outliner.totals[i] += weights[i];
		*(parent < 0 ? &outliner.all_ns : &outliner.totals[parent]) += outliner.totals[i];
	}
	if (ret_total)
		*ret_total = outliner.all_ns;
	if (!calls || !(outliner.all_ns > 0))
		return NULL;

	for (int64_t next; (next = next_callee(&outliner, blamed, -1)) >= 0; blamed = next)
		if (blamed >= 0 &&
		    outliner.totals[next] <
		            fmax(BLAME_SHARE * outliner.totals[blamed], weights[blamed]))
			break;
	return &calls->calls[blamed];
}

const struct event_call *calls_blame_for(const struct event_calls *calls, size_t offset,
                                         double *ret_total)
{
	double weights[RUN_CALLS_MAX] = { 0 };

	for (size_t i = 0; calls && i < calls->n_calls; i++)
		weights[i] = (double)*(const uint64_t *)((const char *)&calls->calls[i] + offset);
	return calls_blame(calls, weights, ret_total);
}

const struct event_call *calls_of_phase(const struct event_calls *calls, uint64_t phase)
{
	const struct event_call *best = NULL;

	FOREACH(call, calls ? calls->calls : NULL, calls ? calls->n_calls : 0)
		if (call->phase == phase && (!best || call->cpu_ns > best->cpu_ns))
			best = call;
	return best;
}
