/* SPDX-License-Identifier: MIT */
#include "analysis/loop/effort.h"
#include "util/clock.h"

#define PATIENCE_NS (12 * NS_PER_S)

/* A spell comes each time that the search has doubled in length, and at least so often. */
#define DENSE_HZ 1200.0
#define DENSE_NS (2500 * NS_PER_MS)
#define DENSE_EVERY_MAX_NS (120 * NS_PER_S)

#define SEARCH_EVERY_NS (600 * NS_PER_MS)

static void begin(struct effort *effort)
{
	effort->dense_ns = MAX(effort->spent_ns, 1);
	effort->next_search_ns = effort->spent_ns + SEARCH_EVERY_NS;
}

void effort_go_blind(struct effort *effort)
{
	if (!effort->blind)
		begin(effort);
	effort->blind = true;
}

static bool is_opaque(const struct stack *stack)
{
	FOREACH(frame, stack->frames, stack->depth)
		if (frame->function->start == 0 && !frame->function->library)
			return true;
	return !stack->complete;
}

void effort_sample(struct effort *effort, const struct sample *sample, const struct stack *stack)
{
	effort->spent_ns += sample->weight_ns;
	if (!effort_has_begun(effort) && (!stack || is_opaque(stack)))
		effort->opaque_ns += sample->weight_ns;
	if (effort->opaque_ns > SEARCH_EVERY_NS && 2 * effort->opaque_ns > effort->spent_ns)
		effort_go_blind(effort);
	if (!effort_has_begun(effort) && effort->spent_ns > 2 * PATIENCE_NS)
		begin(effort);
}

void effort_hold(struct effort *effort)
{
	effort->dense_ns = effort->next_search_ns = effort->spent_ns + SEARCH_EVERY_NS;
}

bool effort_has_begun(const struct effort *effort)
{
	return effort->dense_ns > 0;
}

bool effort_search_due(struct effort *effort, bool thrifty)
{
	uint64_t spent_ns = effort->spent_ns;

	if (!effort_has_begun(effort))
		return false;

	/* The first spell is followed by another at once: the first is often spent on start-up. */
	if (spent_ns >= effort->dense_ns + DENSE_NS)
		effort->dense_ns =
			spent_ns +
			(spent_ns > 2 * DENSE_NS ? MIN(spent_ns, DENSE_EVERY_MAX_NS) : 0);
	else if (spent_ns < effort->next_search_ns + (thrifty ? PATIENCE_NS : 0))
		return false;

	effort->next_search_ns =
		spent_ns + CLAMP(spent_ns / 4, SEARCH_EVERY_NS, DENSE_EVERY_MAX_NS / 4);
	return true;
}

double effort_dense_rate_hz(const struct effort *effort)
{
	return effort_has_begun(effort) && effort->spent_ns >= effort->dense_ns ? DENSE_HZ : 0;
}

bool effort_exhausted(const struct effort *effort)
{
	return effort->spent_ns > PATIENCE_NS;
}
