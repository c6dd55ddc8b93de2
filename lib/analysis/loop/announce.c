/* SPDX-License-Identifier: MIT */
#include "analysis/loop/announce.h"
#include "analysis/loop/count.h"
#include "analysis/phase/calls.h"
#include "util/text.h"
#include <limits.h>

struct where {
	struct event_frame frames[1 + LEVEL_CALLERS];
	char files[1 + LEVEL_CALLERS][PATH_MAX];
};

static void locate(struct image *image, const struct function *function, uint64_t address,
                   struct where *where, size_t index)
{
	struct source_line source;

	where->frames[index] =
		(struct event_frame){ function->name, .own = function_is_own(function) };
	if (!image->locate(image, function, address, &source))
		return;

	text_copy(where->files[index], PATH_MAX, source.file);
	where->frames[index].file = where->files[index];
	where->frames[index].line = source.line;
}

static void add_where(struct image *image, const struct level *level, struct where *where,
                      struct event_loop *loop)
{
	locate(image, level->loop.function, level->loop.head, where, 0);
	for (size_t i = 0; i < level->n_callers; i++)
		locate(image, level->callers[i].function, level->callers[i].ip - 1, where, 1 + i);
	loop->where = where->frames;
	loop->n_where = 1 + level->n_callers;
}

static uint64_t parent_id(const struct level *level)
{
	do
		level = level->parent;
	while (level && !level->line.live);
	return level ? level->line.told.loop : 0;
}

static struct event_loop describe(const struct announcement *announcement,
                                  const struct level *level)
{
	const struct level *main = announcement->levels.main;

	return (struct event_loop){
		.parent = parent_id(level),
		.main = level == main,
		.method = LOOP_METHOD_MARKER,
		.period_ns = level->period_ns,
		.confidence = level == main ? announcement->confidence : level->verdict.certainty,
		.marker = level->loop.function->name,
		.code = level->loop.code,
		.rounds = MAX(level->line.iterations, level->rounds),
		.verdict = announcement->verdict ?: choice_reason(main, level),
		.total = level->total,
		.total_is_limit = level->total_is_limit,
	};
}

static void announce(const struct announcement *announcement, struct level *level, bool final)
{
	struct event_loop loop = describe(announcement, level);
	struct where where;

	level->line.body = level_body(level);
	level->line.since_ns = level->entered_ns;
	if (final || line_has_news(&level->line, &loop, announcement->now_ns)) {
		add_where(announcement->image, level, &where, &loop);
		line_tell(&level->line, announcement->reporter, &loop, announcement->now_ns);
	}
	level->line.period_ns = loop.period_ns;
}

static void announce_inwards(const struct announcement *announcement, struct level *level,
                             bool final)
{
	if (!level)
		return;

	announce_inwards(announcement, level->parent, final);
	announce(announcement, level, final);
}

void announce_levels(const struct announcement *announcement, bool final)
{
	const struct levels *levels = &announcement->levels;
	struct level *main = levels->main;

	/* The loop that was main goes first, so that there never are two. */
	FOREACH(level, levels->items, levels->n)
		if ((*level)->line.live && (*level)->line.told.main && *level != main)
			announce(announcement, *level, final);
	announce_inwards(announcement, main, final);

	FOREACH(entry, levels->items, levels->n) {
		struct level *level = *entry;

		if (level == main || level_encloses(level, main))
			continue;
		if (main && (level->takes_turns ||
		             (level_encloses(main, level) &&
		              (level->line.live || (level->parent == main && level->rounds > 0)))))
			announce(announcement, level, final);
		else if (level->line.live && (main || level->held_ns == 0))
			announce_loss(announcement, level, "the program has left it");
	}
}

void announce_loss(const struct announcement *announcement, struct level *level, const char *reason)
{
	struct event_loop loop = level->line.told;
	struct where where;

	loop.replaces = 0;
	loop.marker = level->loop.function->name;
	loop.rounds = MAX(level->line.iterations, level->rounds);
	loop.reason = reason;
	add_where(announcement->image, level, &where, &loop);
	line_lose(&level->line, announcement->reporter, &loop);
}
