/* SPDX-License-Identifier: MIT */
#include "analysis/loop/line.h"
#include "util/clock.h"
#include <math.h>

/* Periods within this factor are the same. */
#define PERIOD_FACTOR 1.3

/* Lesser news wait for this part of a loop's age since the last, and at most so long. */
#define NEWS_AGE_PART 4
#define NEWS_WAIT_MAX_NS (10 * NS_PER_S)

/* A loop that was lost can still be replaced by one in other code for so many of its periods. */
#define REPLACE_PERIODS 16

static bool periods_agree(uint64_t a_ns, uint64_t b_ns)
{
	return (double)MAX(a_ns, b_ns) <= PERIOD_FACTOR * (double)MIN(a_ns, b_ns);
}

/* These are the marks that the manual gives a meaning. */
static bool confidences_agree(double a, double b)
{
	return (a < 0.5) == (b < 0.5) && (a < 0.9) == (b < 0.9);
}

bool line_has_news(const struct line *line, const struct event_loop *loop, uint64_t now_ns)
{
	const struct event_loop *told = &line->told;

	if (!line->live || told->main != loop->main || told->parent != loop->parent ||
	    told->total != loop->total ||
	    (loop->main && told->confidence >= 0.5 && loop->confidence < 0.5))
		return true;
	if (now_ns - line->told_ns <
	    MIN((now_ns - line->found_ns) / NEWS_AGE_PART, NEWS_WAIT_MAX_NS))
		return false;
	return !streq(told->verdict, loop->verdict) ||
	       !periods_agree(told->period_ns, loop->period_ns) ||
	       (loop->main && !confidences_agree(told->confidence, loop->confidence));
}

/*
 * The same code is the same loop. So is one that goes on at the same pace with the same body, as
 * when a pipeline is drained, or where the code of either is unknown.
 */
static const struct line *predecessor(const struct line *line, const struct reporter *reporter,
                                      const struct event_loop *loop, uint64_t now_ns)
{
	const struct line *last = &reporter->last;

	if (loop->code && line->told.code == loop->code)
		return line;
	if (loop->main && last->told.loop &&
	    (!loop->code || !last->told.code || (line->body && line->body == last->body)) &&
	    periods_agree(last->period_ns, loop->period_ns) &&
	    less_by(now_ns, last->end_ns) < 2 * REPLACE_PERIODS * loop->period_ns)
		return last;
	return NULL;
}

static void find(struct line *line, struct reporter *reporter, struct event_loop *loop,
                 uint64_t now_ns)
{
	const struct line *before = predecessor(line, reporter, loop, now_ns);
	bool joining = before && before != line && before->iterations > 0;
	uint64_t body = line->body, since_ns = line->since_ns;

	*line = before ? *before : (struct line){ .first_found_ns = now_ns };
	line->body = body;
	line->since_ns = since_ns;
	loop->replaces = line->told.loop;
	line->told.loop = ++reporter->ids->loop;
	line->live = true;
	line->found_ns = now_ns;
	line->joining = joining;
	line->open = (struct step){ 0 };
}

static void emit(struct line *line, struct reporter *reporter, struct event_loop *loop)
{
	struct event event = { .type = EVENT_LOOP };

	loop->loop = line->told.loop;
	event.loop = line->told = *loop;
	line->told.marker = line->told.reason = NULL;
	line->told.where = NULL;
	line->told.n_where = 0;
	event_emit(&reporter->sink, &event);
}

void line_tell(struct line *line, struct reporter *reporter, struct event_loop *loop,
               uint64_t now_ns)
{
	loop->state = line->live ? LOOP_CHANGED : LOOP_FOUND;
	if (!line->live)
		find(line, reporter, loop, now_ns);
	else if (line->told.main && !loop->main)
		line_settle(line, reporter);

	if (loop->main && line->covered_ns == 0)
		line->first_found_ns = line->found_ns = now_ns;
	line->period_ns = loop->period_ns;
	line->told_ns = now_ns;
	emit(line, reporter, loop);
}

void line_lose(struct line *line, struct reporter *reporter, struct event_loop *loop)
{
	line_settle(line, reporter);
	loop->state = LOOP_LOST;
	emit(line, reporter, loop);
	line->live = false;
}

void line_demote(struct line *line)
{
	line->covered_ns = 0;
	line->open = (struct step){ 0 };
}

static void flush(struct line *line, struct reporter *reporter)
{
	struct step step = line->open;

	line->queued_ns = 0;
	if (step.count == 0)
		return;

	step.loop = line->told.loop;
	step.index = line->iterations;
	step.late = step.end_ns < line->found_ns;
	line->iterations += step.count;
	line->end_ns = step.end_ns;
	line->open = (struct step){ .start_ns = step.end_ns, .exact = true };
	if (line->told.main) {
		line->covered_ns += step.end_ns - step.start_ns;
		reporter->step(reporter->sink.context, &step);
	} else {
		event_emit(&reporter->sink, &(struct event){ .type = EVENT_ITERATION,
		                                             .iteration = step_event(&step) });
	}
}

void line_settle(struct line *line, struct reporter *reporter)
{
	flush(line, reporter);
	if (line->covered_ns == 0 || !line->told.main)
		return;

	reporter->last = *line;
	if (line->covered_ns >= reporter->longest.covered_ns)
		reporter->longest = *line;
}

/*
 * The first step of a replacing loop runs from the old boundary to the first new one that makes it
 * between half a period and two long.
 */
/* The time between the two holds steps only if the new loop is known to have run through it. */
static void join(struct line *line, struct reporter *reporter, const struct boundary *boundary)
{
	uint64_t length_ns = boundary->time_ns - line->end_ns;
	uint64_t unknown_ns =
		less_by(MIN(line->since_ns ?: UINT64_MAX, boundary->time_ns), line->end_ns);

	if (2 * length_ns < line->period_ns)
		return;

	line->joining = false;
	if (unknown_ns > 2 * line->period_ns) {
		line->open = (struct step){ .start_ns = boundary->time_ns, .exact = true };
		return;
	}
	line->open =
		(struct step){ .start_ns = line->end_ns,
		               .end_ns = boundary->time_ns,
		               .count = (length_ns + line->period_ns / 2) / MAX(line->period_ns, 1),
		               .done = boundary->done };
	flush(line, reporter);
}

void line_boundary(struct line *line, struct reporter *reporter, const struct boundary *boundary)
{
	struct step *open = &line->open;
	bool alone;

	if (boundary->time_ns <= MAX(line->end_ns, MAX(open->start_ns, open->end_ns)))
		return;
	if (line->joining) {
		join(line, reporter, boundary);
		return;
	}

	if (boundary->count == 0 || open->start_ns == 0) {
		flush(line, reporter);
		*open = (struct step){ .start_ns = boundary->time_ns, .exact = true };
		return;
	}

	/* A slow step is not hidden in a batch. */
	alone = boundary->count == 1 && boundary->time_ns - MAX(open->start_ns, open->end_ns) >
	                                        2 * (uint64_t)BATCH_PERIOD_NS + boundary->queued_ns;
	if (alone)
		flush(line, reporter);

	open->end_ns = boundary->time_ns;
	open->count += boundary->count;
	open->done = boundary->done;
	open->takes_turns = boundary->takes_turns;
	open->exact &= boundary->exact;
	line->queued_ns += boundary->queued_ns;
	if (alone || !line_is_batched(line) ||
	    open->end_ns - open->start_ns >= BATCH_NS + line->queued_ns)
		flush(line, reporter);
}
