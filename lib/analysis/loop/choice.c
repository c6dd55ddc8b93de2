/* SPDX-License-Identifier: MIT */

/*
 * The main loop is the outermost level whose rounds are steps, unless that only repeats the job.
 *
 * A level can only go round once the one within it has ended, and entering that again ticks it. So
 * counting works from the inside out, and ends at the first level that is silent: that one stands
 * guard for all those around it.
 */

#include "analysis/loop/choice.h"
#include <math.h>

/* After so many steps, a round that never ends is a hang, and no loop within it takes over. */
#define ESTABLISHED_STEPS 32

/* A level whose rounds are shorter than this will be judged soon enough to wait for. */
#define PATIENCE_NS (2 * NS_PER_S)

/* Of an epoch's time, what its batches take at least. The layers of one pass take less. */
#define BATCHES_SHARE_MIN 0.4

static const struct level *repeater_of(const struct level *level)
{
	do
		level = level->parent;
	while (level && !level->repeats);
	return level;
}

static bool is_running(const struct level *level)
{
	return level->held_ns > 0;
}

/* Whether it holds the thread well enough to be counted. */
static bool is_present(const struct level *level)
{
	return level->held_ns >= HOLD_TO_COUNT_NS ||
	       (is_running(level) && (level->count || level->familiar));
}

static bool has_steps(const struct level *level)
{
	return level->count && level->verdict.kind == VERDICT_STEPS && !level->verdict.outgrown;
}

/* Between epochs, the batches' loop is only away. */
static bool stays_main(const struct level *main)
{
	const struct level *repeater = repeater_of(main);

	return main->count && !verdict_rejects(&main->verdict) &&
	       (is_running(main) || (repeater && is_running(repeater)));
}

static bool is_soon_judged(const struct level *level)
{
	return level->count && level->verdict.kind == VERDICT_PENDING && !level->verdict.outgrown &&
	       level->verdict.n_rounds > 0 && level->verdict.n_rounds < ESTABLISHED_STEPS &&
	       level->verdict.longest_ns < PATIENCE_NS;
}

static bool is_eligible(const struct levels *levels, const struct level *level)
{
	const struct level *repeater = repeater_of(level);

	if (repeater && has_steps(repeater) && !level->takes_turns &&
	    level->verdict.share < BATCHES_SHARE_MIN)
		return false;
	if (level == levels->main)
		return stays_main(level);
	if (level->familiar)
		return has_steps(level) && level->held_ns >= HOLD_TO_COUNT_NS;
	return has_steps(level) && level->verdict.seasoned && level->held_ns >= HOLD_TO_LEAD_NS;
}

/* Whether the loops within a level are of no interest, for good or for now. */
static bool shadows(const struct levels *levels, const struct level *level)
{
	if (level->repeats)
		return false;
	if (level == levels->main)
		return stays_main(level) &&
		       (!level->verdict.outgrown || level->line.iterations >= ESTABLISHED_STEPS);
	return is_running(level) && has_steps(level);
}

/* The main loop so far gives way only to a level that is ready to take over. */
static bool is_outranked(const struct levels *levels, const struct level *level)
{
	for (const struct level *outer = level->parent; outer; outer = outer->parent)
		if (level == levels->main
		            ? shadows(levels, outer) && is_eligible(levels, outer)
		            : shadows(levels, outer) || (!outer->repeats && is_soon_judged(outer)))
			return true;
	if (shadows(levels, level))
		return false;

	FOREACH(inner, levels->items, levels->n)
		if (level_encloses(level, *inner) &&
		    (is_eligible(levels, *inner) ||
		     (level != levels->main && is_present(*inner) && !(*inner)->resting &&
		      (*inner)->verdict.kind < VERDICT_STEPS)))
			return true;
	return false;
}

struct level *choose_main(const struct levels *levels)
{
	struct level *best = NULL;

	FOREACH(level, levels->items, levels->n)
		if (is_eligible(levels, *level) && !is_outranked(levels, *level) &&
		    (!best || (*level)->held_ns > best->held_ns))
			best = *level;

	/* Those that take turns pass the lead on by their hits. */
	if (best && best->takes_turns && levels->main && levels->main->takes_turns &&
	    is_eligible(levels, levels->main))
		return levels->main;
	return best;
}

bool choice_is_peer(const struct level *main, const struct level *level)
{
	const struct level *repeater = repeater_of(main);

	return level != main && repeater && level_encloses(repeater, level) &&
	       level_encloses(level->parent, main) && !level_encloses(level, main);
}

struct selection {
	struct level **levels;
	size_t n;
};

static void add(struct selection *selection, struct level *level)
{
	FOREACH(taken, selection->levels, selection->n)
		if (*taken == level)
			return;
	if (selection->n < COUNTED_MAX && !level->resting)
		selection->levels[selection->n++] = level;
}

static size_t depth_of(const struct level *level)
{
	size_t depth = 0;

	for (; level; level = level->parent)
		depth++;
	return depth;
}

static bool is_shadowed(const struct levels *levels, const struct level *level)
{
	for (level = level->parent; level; level = level->parent)
		if (shadows(levels, level))
			return true;
	return false;
}

/* Where the search goes on from: the innermost level that may yet be the main one. */
static struct level *innermost(const struct levels *levels)
{
	struct level *best = NULL;

	FOREACH(level, levels->items, levels->n)
		if (is_present(*level) && !is_shadowed(levels, *level) &&
		    !(levels->main && levels->main != *level && is_running(levels->main) &&
		      !level_encloses(levels->main, *level)) &&
		    (!best || depth_of(*level) > depth_of(best)))
			best = *level;
	return best;
}

/* A level with steps needs no more counting while the one around it goes round too. */
static bool can_wait(const struct level *level)
{
	return level->verdict.kind == VERDICT_STEPS && level->parent && !level->parent->repeats &&
	       is_soon_judged(level->parent);
}

size_t choose_counted(const struct levels *levels, struct level *ret[static COUNTED_MAX])
{
	struct selection selection = { .levels = ret };
	struct level *main = levels->main;

	if (main)
		add(&selection, main);
	FOREACH(level, levels->items, levels->n)
		if (main && (*level)->has_held && choice_is_peer(main, *level))
			add(&selection, *level);

	for (struct level *level = innermost(levels) ?: main; level; level = level->parent) {
		if (!can_wait(level))
			add(&selection, level);
		if (main && level_encloses(level, main) && !level->resting &&
		    !verdict_ticks(&level->verdict))
			break;
	}

	/* With a register to spare, each loop that fills the step is counted once, to be named. */
	FOREACH(level, levels->items, levels->n)
		if (main && (*level)->parent == main && (*level)->has_held &&
		    (*level)->verdict.kind < VERDICT_STEPS && (*level)->rejections == 0)
			add(&selection, *level);
	return selection.n;
}

/*
 * The level around may be a slow step that has not ended yet. The longer it stays silent, the less
 * likely that is.
 */
double choice_confidence(const struct level *main)
{
	double confidence = fmax(main->verdict.certainty, CONFIDENCE_IN_DOUBT);

	for (const struct level *outer = main->parent; outer; outer = outer->parent) {
		const struct verdict *verdict = &outer->verdict;

		if (verdict_rejects(verdict) || (outer->repeats && verdict_ticks(verdict)))
			continue;
		if (outer->repeats)
			break;
		if (verdict->kind == VERDICT_NONE || verdict_ticks(verdict))
			return CONFIDENCE_IN_DOUBT;
		return confidence * verdict->open_ns / (verdict->open_ns + HOLD_TO_LEAD_NS);
	}
	return confidence;
}

const char *choice_reason(const struct level *main, const struct level *level)
{
	if (level == main)
		return repeater_of(level)
		               ? "its rounds are alike, and the loop around only repeats them"
		               : "it is the outermost loop whose rounds are alike";
	if (level->takes_turns)
		return "it takes turns with the main loop";
	if (level->verdict.kind == VERDICT_HOT)
		return "its rounds are too short to count";
	if (level->verdict.kind == VERDICT_UNLIKE)
		return "its rounds differ too much in length or in code";
	if (level_encloses(main, level))
		return "it runs within each step";
	if (level->repeats)
		return "it only repeats the job";
	if (level->verdict.kind == VERDICT_NONE)
		return "it cannot go round before the loop within it has ended";
	if (!verdict_ticks(&level->verdict))
		return "it is still in one long round";
	return level->verdict.kind == VERDICT_STEPS
	               ? "it has not run for long enough"
	               : "too few of its rounds have been alike so far";
}
