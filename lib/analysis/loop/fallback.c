/* SPDX-License-Identifier: MIT */
#include "analysis/loop/fallback.h"
#include "analysis/loop/choice.h"
#include <math.h>

/* A cycle that no code vouches for may be a part of a step, or several. */
#define CONFIDENCE_UNREAD 0.8

void fallback_done(struct fallback *fallback)
{
	sampled_free(fallback->sampled);
	waits_free(fallback->waits);
}

static void lose(struct fallback *fallback, const char *reason)
{
	struct event_loop loop = fallback->line.told;

	loop.replaces = 0;
	loop.rounds = fallback->line.iterations;
	loop.reason = reason;
	if (fallback->line.live)
		line_lose(&fallback->line, fallback->reporter, &loop);
	fallback->method = 0;
	fallback->n_boundaries = 0;
}

void fallback_restart(struct fallback *fallback, const char *reason)
{
	lose(fallback, reason);
	fallback_done(fallback);
	*fallback = (struct fallback){ .reporter = fallback->reporter };
}

/* A detector for which there is no memory is done without. */
void fallback_sample(struct fallback *fallback, const struct sample *sample,
                     const struct stack *stack)
{
	effort_sample(&fallback->effort, sample, stack);
	if (!fallback->sampled && effort_has_begun(&fallback->effort))
		fallback->sampled = sampled_new();
	if (fallback->sampled)
		sampled_add(fallback->sampled, sample);
}

void fallback_record(struct fallback *fallback, const struct record *record)
{
	if (record->type == RECORD_GAP) {
		if (fallback->sampled)
			sampled_gap(fallback->sampled);
		return;
	}

	if (!fallback->waits && record->wait.blocked_ns > 0)
		fallback->waits = waits_new();
	if (fallback->waits)
		waits_add(fallback->waits, record);
}

static const struct recurrence *loop_in_samples(const struct fallback *fallback)
{
	return fallback->sampled ? sampled_loop(fallback->sampled) : NULL;
}

static const struct recurrence *loop_in_waits(const struct fallback *fallback)
{
	return fallback->waits ? waits_loop(fallback->waits) : NULL;
}

static bool next_boundary(struct fallback *fallback, uint64_t *ret_ns)
{
	return fallback->method == LOOP_METHOD_WAITS
	               ? waits_next_boundary(fallback->waits, ret_ns)
	               : sampled_next_boundary(fallback->sampled, ret_ns);
}

static uint64_t *boundary_at(struct fallback *fallback, uint64_t number)
{
	return &fallback->boundaries_ns[number % ELEMENTSOF(fallback->boundaries_ns)];
}

static uint64_t oldest_boundary(const struct fallback *fallback)
{
	return less_by(fallback->n_boundaries, ELEMENTSOF(fallback->boundaries_ns));
}

static struct verdict judge_boundaries(struct fallback *fallback)
{
	struct evidence evidence = { .ticked = true };

	for (uint64_t i = oldest_boundary(fallback) + 1; i < fallback->n_boundaries; i++)
		evidence.rounds[evidence.n_rounds++].length_ns =
			(double)less_by(*boundary_at(fallback, i), *boundary_at(fallback, i - 1));
	return judge(&evidence);
}

static void tell(struct fallback *fallback, const struct recurrence *found, uint64_t now_ns,
                 bool final)
{
	bool waits = fallback->method == LOOP_METHOD_WAITS;
	bool in_doubt = found->ambiguous || !fallback->effort.blind;
	struct event_loop loop = {
		.main = true,
		.method = fallback->method,
		.period_ns = (uint64_t)found->period_ns,
		.confidence =
			fmin(found->confidence, in_doubt ? CONFIDENCE_IN_DOUBT : CONFIDENCE_UNREAD),
		.rounds = fallback->line.iterations,
		.verdict = waits ? "the thread's waits recur, and no loop was read from its code"
		                 : "the samples recur, and no loop was read from the code",
	};

	if (final || line_has_news(&fallback->line, &loop, now_ns))
		line_tell(&fallback->line, fallback->reporter, &loop, now_ns);
	fallback->line.period_ns = loop.period_ns;
}

static void add_step(struct fallback *fallback, uint64_t time_ns)
{
	if (time_ns > fallback->reporter->last.end_ns)
		line_boundary(&fallback->line, fallback->reporter,
		              &(struct boundary){ .time_ns = time_ns, .count = 1 });
}

/* Boundaries are kept back until the judge accepts them. */
static void follow(struct fallback *fallback, uint64_t now_ns)
{
	const struct recurrence *found = loop_in_waits(fallback) ?: loop_in_samples(fallback);
	enum loop_method method = loop_in_waits(fallback) ? LOOP_METHOD_WAITS : LOOP_METHOD_SAMPLED;
	struct verdict verdict;
	uint64_t time_ns;

	if (!found || method != fallback->method || found->generation != fallback->generation)
		lose(fallback, found ? "replaced" : fallback_reason(fallback));
	if (!found)
		return;

	fallback->method = method;
	fallback->generation = found->generation;
	while (!fallback->line.live && next_boundary(fallback, &time_ns)) {
		*boundary_at(fallback, fallback->n_boundaries++) = time_ns;
		verdict = judge_boundaries(fallback);
		if (verdict.kind != VERDICT_STEPS || !verdict.seasoned)
			continue;

		tell(fallback, found, now_ns, false);
		for (uint64_t i = oldest_boundary(fallback); i < fallback->n_boundaries; i++)
			add_step(fallback, *boundary_at(fallback, i));
	}
	if (!fallback->line.live)
		return;

	tell(fallback, found, now_ns, false);
	while (next_boundary(fallback, &time_ns))
		add_step(fallback, time_ns);
}

void fallback_tick(struct fallback *fallback, uint64_t now_ns, bool thrifty)
{
	if (loop_in_samples(fallback)) {
		effort_hold(&fallback->effort);
	} else if (fallback->sampled && effort_search_due(&fallback->effort, thrifty)) {
		sampled_search(fallback->sampled);
		effort_take_hint(&fallback->effort, sampled_hint_hz(fallback->sampled));
	}

	if (fallback->waits && now_ns >= fallback->next_waits_ns) {
		waits_search(fallback->waits);
		fallback->next_waits_ns = now_ns + EFFORT_PAUSE_NS;
	}
	follow(fallback, now_ns);
}

void fallback_finish(struct fallback *fallback, uint64_t now_ns)
{
	const struct recurrence *found = loop_in_waits(fallback) ?: loop_in_samples(fallback);

	follow(fallback, now_ns);
	if (!found || !fallback->line.live)
		return;

	line_settle(&fallback->line, fallback->reporter);
	tell(fallback, found, now_ns, true);
}

double fallback_rate_hz(const struct fallback *fallback)
{
	const struct recurrence *loop = loop_in_samples(fallback);

	if (loop_in_waits(fallback))
		return 0;
	return loop ? loop->wanted_rate_hz : fallback->effort.rate_hz;
}

bool fallback_may_borrow(const struct fallback *fallback)
{
	return fallback->effort.blind &&
	       (loop_in_samples(fallback) || effort_may_borrow(&fallback->effort));
}

const char *fallback_reason(const struct fallback *fallback)
{
	if (fallback->waits && waits_reason(fallback->waits))
		return waits_reason(fallback->waits);
	return fallback->sampled ? sampled_reason(fallback->sampled) : NULL;
}
