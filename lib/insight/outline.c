/* SPDX-License-Identifier: MIT */
#include "insight/outline.h"

/* A call that takes this much of its caller's time shares a row with it. */
#define CHAIN_SHARE 0.85

struct outliner {
	const struct event_calls *calls;
	double totals[RUN_CALLS_MAX];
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
		return (struct event_frame){ caller->function, caller->file, first->call_line };
	if (first->own && first->line && first == row->last && row->depth > 0)
		return (struct event_frame){ first->function, first->file, first->line };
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

		outliner.totals[i] += (double)call->cpu_ns;
		*(call->parent < 0 ? &outliner.all_ns : &outliner.totals[call->parent]) +=
			outliner.totals[i];
	}
	outliner.least_ns = least * outliner.all_ns;
	if (outliner.all_ns > 0)
		add_rows(&outliner, -1, 0);
}

void where_of_call(const struct event_calls *calls, const struct event_call *call,
                   struct where *ret)
{
	ret->n = ret->own = 0;
	for (uint64_t line = call ? call->line : 0; call;) {
		/* A library's layers give way to the user's code. */
		if (ret->n == WHERE_FRAMES_MAX && ret->own == ret->n)
			ret->n = ret->own = WHERE_FRAMES_MAX / 2;
		if (ret->n == WHERE_FRAMES_MAX)
			return;

		ret->own += ret->own == ret->n && !call->own;
		ret->frames[ret->n++] = (struct event_frame){ call->function, call->file, line };
		line = call->call_line;
		call = call->parent >= 0 ? &calls->calls[call->parent] : NULL;
	}
}

const struct event_call *calls_of_phase(const struct event_calls *calls, uint64_t phase)
{
	const struct event_call *best = NULL;

	FOREACH(call, calls ? calls->calls : NULL, calls ? calls->n_calls : 0)
		if (call->phase == phase && (!best || call->cpu_ns > best->cpu_ns))
			best = call;
	return best;
}
