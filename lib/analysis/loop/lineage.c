/* SPDX-License-Identifier: MIT */
#include "analysis/loop/lineage.h"
#include "analysis/loop/marker/judge.h"

/* A period that has moved by this factor is announced. */
#define CHANGE_FACTOR 1.3

/* A loop that was lost can still be replaced for so many of its periods. */
#define REPLACE_PERIODS 16

void lineage_init(struct lineage *lineage, struct job_ids *ids, const struct event_sink *sink)
{
	*lineage = (struct lineage){ .ids = ids, .sink = *sink };
}

static void emit(const struct lineage *lineage, const struct sighting *sighting,
                 struct event_loop loop)
{
	struct event event = { .type = EVENT_LOOP, .loop = loop };

	event.loop.method = sighting->method;
	event.loop.period_ns = (uint64_t)sighting->period_ns;
	event.loop.confidence = sighting->confidence;
	event.loop.marker = sighting->marker;
	event_emit(&lineage->sink, &event);
}

static void emit_main(const struct lineage *lineage, enum loop_state state, uint64_t replaces,
                      const char *reason)
{
	emit(lineage, &lineage->sighting,
	     (struct event_loop){
		     .loop = lineage->line.loop,
		     .state = state,
		     .parent = lineage->parent,
		     .replaces = replaces,
		     .main = true,
		     .reason = reason,
	     });
}

static void lose_relative(const struct lineage *lineage, uint64_t *id)
{
	if (*id)
		emit(lineage, &(struct sighting){ .method = lineage->sighting.method },
		     (struct event_loop){ .loop = *id, .state = LOOP_LOST });
	*id = 0;
}

static void lose(struct lineage *lineage, const char *reason)
{
	lose_relative(lineage, &lineage->child);
	lose_relative(lineage, &lineage->parent);
	emit_main(lineage, LOOP_LOST, 0, reason);
	lineage->sighting.method = 0;
}

static void find(struct lineage *lineage, const struct sighting *sighting, const char *reason,
                 uint64_t now_ns)
{
	bool live = lineage->sighting.method != 0;
	double recent_ns = (live ? 2 : 1) * REPLACE_PERIODS * sighting->period_ns;
	bool same = lineage->line.loop &&
	            periods_agree(lineage->line.period_ns, sighting->period_ns) &&
	            (double)less_by(now_ns, lineage->end_ns) < recent_ns;
	uint64_t replaces;

	/* One marker follows another only when the program has gone on to other code. */
	if (sighting->method == LOOP_METHOD_MARKER && lineage->line.method == LOOP_METHOD_MARKER)
		same = same && (double)less_by(now_ns, lineage->end_ns) < 3 * sighting->period_ns;

	replaces = same ? lineage->line.loop : 0;
	if (live)
		lose(lineage, same ? "replaced" : reason);
	if (!same) {
		lineage->longest = *lineage_longest(lineage);
		lineage->line = (struct line){ .found_ns = now_ns };
	}

	lineage->sighting = *sighting;
	lineage->line.loop = ++lineage->ids->loop;
	lineage->line.method = sighting->method;
	lineage->found_ns = now_ns;
	lineage->joining = same && lineage->line.iterations > 0;
	lineage->open = (struct step){ 0 };
	emit_main(lineage, LOOP_FOUND, replaces, NULL);
}

void lineage_see(struct lineage *lineage, const struct sighting *sighting, const char *reason,
                 uint64_t now_ns)
{
	struct sighting *known = &lineage->sighting;

	if (!sighting) {
		if (known->method)
			lose(lineage, reason);
		return;
	}

	if (sighting->method != known->method || sighting->generation != known->generation) {
		find(lineage, sighting, reason, now_ns);
	} else if (sighting->period_ns > CHANGE_FACTOR * known->period_ns ||
	           known->period_ns > CHANGE_FACTOR * sighting->period_ns) {
		*known = *sighting;
		emit_main(lineage, LOOP_CHANGED, 0, NULL);
	}
	lineage->line.period_ns = (uint64_t)sighting->period_ns;
}

bool lineage_flush(struct lineage *lineage, struct step *ret)
{
	struct step *open = &lineage->open;

	if (open->count == 0)
		return false;

	open->loop = lineage->line.loop;
	open->index = lineage->line.iterations;
	open->late = open->end_ns < lineage->found_ns;
	lineage->line.iterations += open->count;
	lineage->line.covered_ns += open->end_ns - open->start_ns;
	lineage->end_ns = open->end_ns;
	*ret = *open;
	*open = (struct step){ .start_ns = ret->end_ns, .exact = true };
	return true;
}

/*
 * The first step of a replacing loop runs from the old boundary to the first new one that makes it
 * between half a period and one and a half long.
 */
static bool join(struct lineage *lineage, const struct boundary *boundary, struct step *ret)
{
	double periods =
		(double)(boundary->time_ns - lineage->end_ns) / lineage->sighting.period_ns;

	if (periods < 0.5)
		return false;

	lineage->joining = false;
	if (periods > 2) {
		lineage->open = (struct step){ .start_ns = boundary->time_ns, .exact = true };
		return false;
	}
	lineage->open = (struct step){ .start_ns = lineage->end_ns,
		                       .end_ns = boundary->time_ns,
		                       .count = 1 };
	return lineage_flush(lineage, ret);
}

bool lineage_boundary(struct lineage *lineage, const struct boundary *boundary, struct step *ret)
{
	struct step *open = &lineage->open;

	/* A line goes on from its last step. Another may tell again of time that an inner loop
	 * told. */
	if (boundary->time_ns <= MAX(lineage->line.iterations ? lineage->end_ns : 0, open->end_ns))
		return false;
	if (lineage->joining)
		return join(lineage, boundary, ret);

	if (boundary->count == 0 || open->start_ns == 0) {
		bool flushed = lineage_flush(lineage, ret);

		*open = (struct step){ .start_ns = boundary->time_ns, .exact = true };
		return flushed;
	}

	open->end_ns = boundary->time_ns;
	open->count += boundary->count;
	open->exact &= boundary->exact;
	if (lineage->line.period_ns < BATCH_PERIOD_NS && open->end_ns - open->start_ns < BATCH_NS)
		return false;
	return lineage_flush(lineage, ret);
}

void lineage_find_parent(struct lineage *lineage, const struct sighting *sighting)
{
	if (lineage->parent)
		return;

	lineage->parent = ++lineage->ids->loop;
	emit(lineage, sighting,
	     (struct event_loop){ .loop = lineage->parent, .state = LOOP_FOUND });
	emit_main(lineage, LOOP_CHANGED, 0, NULL);
}

void lineage_lose_parent(struct lineage *lineage)
{
	if (!lineage->parent)
		return;

	lose_relative(lineage, &lineage->parent);
	emit_main(lineage, LOOP_CHANGED, 0, NULL);
}

void lineage_find_child(struct lineage *lineage, const struct sighting *sighting)
{
	if (lineage->child)
		return;

	lineage->child = ++lineage->ids->loop;
	emit(lineage, sighting,
	     (struct event_loop){
		     .loop = lineage->child,
		     .state = LOOP_FOUND,
		     .parent = lineage->line.loop,
	     });
}

const struct line *lineage_longest(const struct lineage *lineage)
{
	return lineage->line.loop && lineage->line.covered_ns >= lineage->longest.covered_ns
	               ? &lineage->line
	               : &lineage->longest;
}
