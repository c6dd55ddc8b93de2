/* SPDX-License-Identifier: MIT */

/* The main loop is the outermost level whose rounds are steps, unless that only repeats the job. */

#include "analysis/loop/choice.h"
#include <math.h>

/* After so many steps, a round that never ends is a hang, and no loop within it takes over. */
#define ESTABLISHED_STEPS 32

/* For so long, a level whose rounds keep ending is waited for. Then one within it stands in. */
#define PATIENCE_NS (2 * NS_PER_S)

/* A loop that lasts so long is as likely a part of the set-up, such as reading a file. */
#define PASSING_NS NS_PER_S

/* Of an epoch's time, what its batches take at least. The layers of one pass take less. */
#define BATCHES_SHARE_MIN 0.4

const struct level *choice_repeater(const struct level *level)
{
	do
		level = level->parent;
	while (level && !level->repeats);
	return level;
}

bool choice_is_present(const struct level *level)
{
	return level->held_ns >= HOLD_TO_COUNT_NS ||
	       (level_is_running(level) && (level->count || level->familiar));
}

static bool has_steps(const struct level *level)
{
	return level->count && level->verdict.kind == VERDICT_STEPS && !level->verdict.outgrown;
}

/* Between epochs, the batches' loop is only away. */
static bool stays_main(const struct level *main)
{
	const struct level *repeater = choice_repeater(main);

	return main->count && !verdict_rejects(&main->verdict) &&
	       (level_is_running(main) || (repeater && level_is_running(repeater)));
}

bool choice_is_soon_judged(const struct level *level)
{
	const struct verdict *verdict = &level->verdict;

	return level->count && verdict->kind == VERDICT_PENDING && verdict->n_rounds > 0 &&
	       verdict->n_rounds < ESTABLISHED_STEPS &&
	       verdict->open_ns < OUTGROWN_FACTOR * verdict->longest_ns &&
	       level->counted_ns < PATIENCE_NS;
}

/* For how long it has run, or will have by its own count. */
static double lifetime_ns(const struct level *level)
{
	return fmax((double)(level->seen_ns - level->first_seen_ns),
	            (double)level->total * (double)level->period_ns);
}

static bool is_eligible(const struct levels *levels, const struct level *level)
{
	const struct level *repeater = choice_repeater(level);

	if (repeater && has_steps(repeater) && !level->takes_turns &&
	    level->verdict.share < BATCHES_SHARE_MIN)
		return false;
	if (level == levels->main)
		return stays_main(level);
	if (level->familiar)
		return has_steps(level) && level->held_ns >= HOLD_TO_COUNT_NS;
	if (level->total > 0 && !repeater && lifetime_ns(level) < PASSING_NS)
		return false;
	return has_steps(level) && level->verdict.seasoned && level->held_ns >= HOLD_TO_LEAD_NS;
}

bool choice_shadows(const struct levels *levels, const struct level *level)
{
	if (level->repeats)
		return false;
	if (level == levels->main)
		return stays_main(level) &&
		       (!level->verdict.outgrown || level->line.iterations >= ESTABLISHED_STEPS);
	return level_is_running(level) && has_steps(level);
}

/* The main loop so far gives way only to a level that is ready to take over. */
static bool is_outranked(const struct levels *levels, const struct level *level)
{
	for (const struct level *outer = level->parent; outer; outer = outer->parent)
		if (level == levels->main
		            ? choice_shadows(levels, outer) && is_eligible(levels, outer)
		            : choice_shadows(levels, outer) ||
		                      (!outer->repeats && choice_is_soon_judged(outer)))
			return true;
	if (choice_shadows(levels, level))
		return false;

	FOREACH(inner, levels->items, levels->n)
		if (level_encloses(level, *inner) &&
		    (is_eligible(levels, *inner) ||
		     (level != levels->main && choice_is_present(*inner) && !(*inner)->resting &&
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
	const struct level *repeater = choice_repeater(main);

	return level != main && repeater && level_encloses(repeater, level) &&
	       level_encloses(level->parent, main) && !level_encloses(level, main);
}

/*
 * The first steady level around may be a slow step that has not ended yet. The longer it stays
 * silent, the less likely that is. It may also be no loop at all, so the others are tried too.
 * That one ticks as the main loop ends for good is no reason for doubt.
 */
double choice_confidence(const struct level *main)
{
	double confidence = fmax(main->verdict.certainty, CONFIDENCE_IN_DOUBT);
	double odds = pow(lifetime_ns(main) / PASSING_NS, 2);
	bool guarded = false;

	for (const struct level *outer = main->parent; outer; outer = outer->parent) {
		const struct verdict *verdict = &outer->verdict;

		if (outer->repeats && level_is_steady(outer))
			break;
		if (outer->repeats || verdict_rejects(verdict))
			continue;
		if (verdict->kind == VERDICT_NONE ||
		    (verdict_ticks(verdict) && outer->count &&
		     (verdict->n_rounds > 1 || outer->hit_ns < main->hit_ns)))
			return CONFIDENCE_IN_DOUBT;
		if (!guarded && level_is_steady(outer)) {
			confidence *= verdict->silent_ns / (verdict->silent_ns + HOLD_TO_LEAD_NS);
			guarded = true;
		}
	}
	return fmin(confidence, odds / (1 + odds));
}

const char *choice_reason(const struct level *main, const struct level *level)
{
	if (level == main)
		return choice_repeater(level)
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
		return "it has not been counted yet";
	if (!verdict_ticks(&level->verdict))
		return "it is still in one long round";
	return level->verdict.kind == VERDICT_STEPS
	               ? "it has not run for long enough"
	               : "too few of its rounds have been alike so far";
}
