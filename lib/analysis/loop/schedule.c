/* SPDX-License-Identifier: MIT */

/*
 * The search stands on a base: the main loop, or else the outermost level that looks like steps.
 * Whether a level around the base goes round too is what matters then. Those that the stacks show
 * to be entered again and again lie within something that does. So the first steady level that is
 * silent stands guard for all around it. A register to spare goes to the others in turn, since a
 * guard may be a loop only on paper. Until any level has steps, one register is kept for that.
 */

#include "analysis/loop/schedule.h"

struct selection {
	struct level **levels;
	size_t n;
};

static bool is_open_to(const struct selection *selection, const struct level *level)
{
	FOREACH(taken, selection->levels, selection->n)
		if (*taken == level)
			return false;
	return selection->n < COUNTED_MAX && !level->resting;
}

static void add(struct selection *selection, struct level *level)
{
	if (level && is_open_to(selection, level))
		selection->levels[selection->n++] = level;
}

static size_t depth_of(const struct level *level)
{
	size_t depth = 0;

	for (; level; level = level->parent)
		depth++;
	return depth;
}

/* While the main loop runs, only one within it can take over, and only if it does not shadow. */
static struct level *innermost(const struct levels *levels)
{
	struct level *main = levels->main, *best = NULL;
	bool confined = main && level_is_running(main) && main->entered_ns > 0;

	if (confined && choice_shadows(levels, main))
		return main;

	FOREACH(level, levels->items, levels->n)
		if (choice_is_present(*level) && (!confined || level_encloses(main, *level)) &&
		    (confined || !main || (*level)->entered_ns > 0) &&
		    (!best || depth_of(*level) > depth_of(best)))
			best = *level;
	return best ?: main;
}

static bool goes_round(const struct level *level)
{
	return !level->resting && verdict_ticks(&level->verdict) &&
	       !verdict_rejects(&level->verdict);
}

/* The outermost such level from `tip` outwards and within `outer`, which may be NULL. */
static struct level *find_base(struct level *tip, const struct level *outer)
{
	struct level *base = NULL;

	for (struct level *level = tip; level && level != outer; level = level->parent)
		if (!level->repeats && !level->resting &&
		    (level->familiar || choice_is_soon_judged(level) ||
		     (goes_round(level) && level->verdict.kind == VERDICT_STEPS)))
			base = level;
	return base;
}

static void add_around(struct selection *selection, struct level *first)
{
	bool guarded = false;

	for (struct level *level = first; level; level = level->parent)
		if (level_is_steady(level) && !level->resting && (goes_round(level) || !guarded)) {
			add(selection, level);
			guarded |= !goes_round(level);
		}
	for (struct level *level = first; level; level = level->parent)
		if (goes_round(level))
			add(selection, level);
}

static void add_peers(struct selection *selection, const struct levels *levels)
{
	FOREACH(level, levels->items, levels->n)
		if ((*level)->has_held && choice_is_peer(levels->main, *level))
			add(selection, *level);
}

/* An epoch's batches keep their register while they are away, or they could never take the lead. */
static void add_batches(struct selection *selection, const struct levels *levels)
{
	FOREACH(entry, levels->items, levels->n) {
		struct level *level = *entry;

		if (level && level->count && level->verdict.kind == VERDICT_STEPS &&
		    level_is_running(level) && level->parent && level->parent->repeats &&
		    level_is_steady(level->parent))
			add(selection, level);
	}
}

/* A level keeps its turn for `least_ns`, and until it has had twice as much as another. */
static int64_t turns_had(const struct level *level, int64_t least_ns)
{
	return level->count ? ((int64_t)level->counted_ns - least_ns) / 2
	                    : (int64_t)level->counted_ns;
}

static struct level *sooner(struct level *best, struct level *level, int64_t least_ns)
{
	return !best || turns_had(level, least_ns) < turns_had(best, least_ns) ? level : best;
}

/* Among the lasting levels from `tip` outwards and within `outer`; one that goes round stays. */
static struct level *next_to_explore(struct level *tip, const struct level *outer)
{
	struct level *best = NULL;

	for (struct level *level = tip; level && level != outer; level = level->parent) {
		if (level->resting ||
		    !(level_is_steady(level) || level->held_ns >= HOLD_TO_LEAD_NS))
			continue;
		if (goes_round(level) && outer)
			return level;
		if (!goes_round(level))
			best = sooner(best, level, HOLD_TO_COUNT_NS);
	}
	return best;
}

/* Each loop that fills the step is counted once, to be named. */
static bool is_unnamed_child(const struct level *main, const struct level *level)
{
	return level->parent == main && level->has_held && level->verdict.kind < VERDICT_STEPS &&
	       level->rejections == 0;
}

static struct level *next_in_turn(const struct selection *selection, const struct levels *levels)
{
	struct level *best = NULL;

	for (struct level *level = levels->main->parent; level; level = level->parent)
		if (is_open_to(selection, level))
			best = sooner(best, level, HOLD_TO_LEAD_NS);
	FOREACH(level, levels->items, levels->n)
		if (is_unnamed_child(levels->main, *level) && is_open_to(selection, *level))
			best = sooner(best, *level, HOLD_TO_LEAD_NS);
	return best;
}

size_t schedule_counts(const struct levels *levels, struct level *ret[static COUNTED_MAX])
{
	struct selection selection = { .levels = ret };
	struct level *main = levels->main, *tip = innermost(levels), *base = find_base(tip, NULL);
	const struct level *repeater = main ? choice_repeater(main) : NULL;

	add(&selection, main);
	if (repeater && level_is_steady(repeater))
		add_peers(&selection, levels);
	if (!main || main->repeats)
		add_batches(&selection, levels);
	add(&selection, base);
	if (!main && (!base || base->verdict.kind != VERDICT_STEPS))
		add(&selection, find_base(tip, base) ?: next_to_explore(tip, base));
	add_around(&selection, base ? base->parent : tip);

	/* Should the base fail, the search goes on within it. */
	if (tip != main) {
		add(&selection, find_base(tip, base));
		for (struct level *level = tip; level && level != main; level = level->parent)
			add(&selection, level);
	}
	while (main && next_in_turn(&selection, levels))
		add(&selection, next_in_turn(&selection, levels));
	return selection.n;
}
