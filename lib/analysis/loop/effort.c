/* SPDX-License-Identifier: MIT */
#include "analysis/loop/effort.h"
#include "analysis/loop/sampled/history.h"
#include <math.h>

#define PATIENCE_NS (12 * NS_PER_S)

/* A loop hits a cache of its code more often than this; a compiler or a start-up does not. */
#define FAMILIAR_SHARE 0.6

/* A spell has two stages of so many samples each: for short steps, then for longer ones. */
#define STAGE_SAMPLES 800
#define FAST_HZ 1200.0
#define SLOW_HZ 400.0

/* The pause after a spell is half of all the time before, from EFFORT_PAUSE_NS up to this. */
#define PAUSE_MAX_NS (60 * NS_PER_S)

void effort_go_blind(struct effort *effort)
{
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
	uint32_t block = point_of_sample(sample, 0).block;
	uint8_t *slot = &effort->seen[block % sizeof(effort->seen)];
	uint8_t tag = block / sizeof(effort->seen);

	effort->familiarity *= exp(-(double)sample->weight_ns / EFFORT_PAUSE_NS);
	effort->familiarity += ((*slot == tag) - FAMILIAR_SHARE) * sample->weight_ns;
	*slot = tag;

	effort->spent_ns += sample->weight_ns;
	if (!effort_has_begun(effort) && (!stack || is_opaque(stack)))
		effort->opaque_ns += sample->weight_ns;
	if (effort->opaque_ns > EFFORT_PAUSE_NS && 2 * effort->opaque_ns > effort->spent_ns)
		effort_go_blind(effort);
}

void effort_hold(struct effort *effort)
{
	effort->rate_hz = 0;
	effort->hinted = false;
	effort->next_ns = effort->search_ns = effort->spent_ns;
}

bool effort_has_begun(const struct effort *effort)
{
	return effort->blind || effort->spent_ns > 2 * PATIENCE_NS;
}

static void begin_stage(struct effort *effort, double rate_hz)
{
	effort->rate_hz = rate_hz;
	effort->stages++;
	effort->hinted = false;
	effort->next_ns = effort->spent_ns + (uint64_t)(STAGE_SAMPLES / rate_hz * NS_PER_S);
}

void effort_take_hint(struct effort *effort, double rate_hz)
{
	if (effort->hinted || rate_hz == 0)
		return;

	begin_stage(effort, rate_hz);
	effort->hinted = true;
}

/* Short steps leave no hint in sparse samples, so the first look for them is always a full one. */
bool effort_may_borrow(const struct effort *effort)
{
	return effort->hinted || (effort->blind && effort->stages == 1);
}

bool effort_search_due(struct effort *effort, bool thrifty)
{
	uint64_t spent_ns = effort->spent_ns;
	uint64_t pause_ns = CLAMP(spent_ns / 2, EFFORT_PAUSE_NS, PAUSE_MAX_NS);

	if (effort->rate_hz == 0) {
		if ((!thrifty || (effort->blind && effort->stages == 0)) &&
		    spent_ns >= effort->next_ns && effort->familiarity > 0)
			begin_stage(effort, FAST_HZ);
		if (thrifty || effort->rate_hz > 0 ||
		    spent_ns < MAX(effort->search_ns, EFFORT_PAUSE_NS))
			return false;
	} else if ((!thrifty || effort_may_borrow(effort)) && spent_ns < effort->next_ns) {
		return false;
	} else if (!thrifty && effort->rate_hz == FAST_HZ) {
		begin_stage(effort, SLOW_HZ);
	} else {
		effort->rate_hz = 0;
		effort->next_ns = spent_ns + pause_ns;
	}
	effort->search_ns = spent_ns + pause_ns / 2;
	return true;
}

bool effort_exhausted(const struct effort *effort)
{
	return effort->spent_ns > PATIENCE_NS;
}
