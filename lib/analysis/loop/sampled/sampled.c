/* SPDX-License-Identifier: MIT */

/*
 * Keeps the history, and the model of the cycle that the last search found.
 *
 * The model goes round whatever it is fed, so a cumulative sum (CUSUM) watches over it: `doubt`
 * grows while points are foreseen worse than by their mix. Boundaries are first held back, and then
 * dropped with the cycle. It is also dropped when no round ends any more.
 */

#include "analysis/loop/sampled/sampled.h"
#include "analysis/loop/sampled/search.h"
#include "util/clock.h"

/* A round that is followed well gains RECURRENCE_EVIDENCE. So much doubt undoes the fewest rounds.
 */
#define DOUBT_DROP (RECURRENCE_ROUNDS_MIN * RECURRENCE_EVIDENCE)

/* Work without a boundary that is still an interlude: this, and RECURRENCE_ROUNDS_MIN rounds. */
#define INTERLUDE_MAX_NS (3 * NS_PER_S)

struct sampled {
	struct history history;
	uint64_t last_ns;
	bool after_gap;
	const char *reason;
	double hint_hz;

	struct hmm *hmm;
	struct recurrence found;
	double gain; /* of a point, in the search */
	double doubt;
	bool rivalled;
	double work_ns;
	double interlude_ns; /* of that: it may be the rest of a slower step */
	double open_ns;      /* work since the last boundary */
	uint64_t round_end_ns;
	uint64_t n_rounds; /* since the cycle last failed to fit */

	/* A queue, in which those from `n_released` on are held back. */
	uint64_t boundaries[HISTORY_POINTS];
	uint64_t n_taken;
	uint64_t n_released;
	uint64_t n_queued;
	uint64_t taken_ns;
};

struct sampled *sampled_new(void)
{
	struct sampled *sampled = calloc(1, sizeof(*sampled));

	if (sampled)
		sampled->reason = "too few samples so far";
	return sampled;
}

void sampled_free(struct sampled *sampled)
{
	if (sampled)
		hmm_free(sampled->hmm);
	free(sampled);
}

static void sampled_add_round(struct sampled *sampled, const struct hmm_round *round)
{
	/* The gain is the log of the odds that the round was one. */
	if (sampled->n_rounds++ > 0)
		recurrence_add_round(&sampled->found, less_by(round->end_ns, sampled->round_end_ns),
		                     1 / (1 + expf(-round->gain)));
	sampled->round_end_ns = round->end_ns;
	sampled->open_ns = 0;
	sampled->found.wanted_rate_hz =
		fmax(ROUND_POINTS_MIN, RECURRENCE_EVIDENCE / sampled->gain) * NS_PER_S /
		sampled->hmm->period_ns;

	if (round->end_ns > sampled->taken_ns &&
	    sampled->n_queued - sampled->n_taken < HISTORY_POINTS)
		sampled->boundaries[sampled->n_queued++ % HISTORY_POINTS] = round->end_ns;
}

/* Returns why the cycle must be dropped, or NULL. */
static const char *sampled_follow(struct sampled *sampled, const struct point *point)
{
	double period_ns = sampled->hmm->period_ns;
	struct hmm_news news;

	sampled->open_ns += point->work_ns;
	hmm_add(sampled->hmm, point, &news);
	sampled->work_ns += point->work_ns;
	sampled->interlude_ns += sampled->hmm->in_body ? 0 : point->work_ns;
	sampled->found.ambiguous =
		sampled->rivalled || sampled->interlude_ns > STRAY_SHARE * sampled->work_ns;
	FOREACH(round, news.rounds, news.n_rounds)
		sampled_add_round(sampled, round);

	if (news.blind)
		sampled->doubt += RECURRENCE_EVIDENCE;
	else if (news.weighed)
		sampled->doubt = fmax(sampled->doubt - news.gain, 0);
	if (sampled->doubt < RECURRENCE_EVIDENCE)
		sampled->n_released = sampled->n_queued;

	if (sampled->doubt < DOUBT_DROP &&
	    sampled->open_ns < INTERLUDE_MAX_NS + RECURRENCE_ROUNDS_MIN * period_ns)
		return NULL;
	if (point->work_ns * ROUND_POINTS_MIN > period_ns)
		return "the steps are too short to follow at this sample rate";
	return sampled->doubt < DOUBT_DROP ? "the program has moved on to other code"
	                                   : "the samples no longer fit the loop";
}

void sampled_add(struct sampled *sampled, const struct sample *sample)
{
	uint64_t elapsed_ns = sampled->last_ns ? less_by(sample->time_ns, sampled->last_ns) : 0;
	struct point point = point_of_sample(
		sample, MAX(sampled->after_gap ? elapsed_ns : 0, sample->weight_ns));
	const char *reason;

	sampled->last_ns = sample->time_ns;
	sampled->after_gap = false;
	if (sample->spinning || point.work_ns == 0)
		return;

	history_add(&sampled->history, &point);
	if (sampled->hmm && (reason = sampled_follow(sampled, &point))) {
		hmm_free(TAKE_PTR(sampled->hmm));
		sampled->reason = reason;
		sampled->n_queued = sampled->n_released;
	}
}

void sampled_gap(struct sampled *sampled)
{
	sampled->after_gap = true;
}

static void sampled_restart(struct sampled *sampled)
{
	sampled->n_queued = sampled->n_released = sampled->n_taken;
	sampled->doubt = sampled->work_ns = sampled->interlude_ns = sampled->open_ns = 0;
	sampled->n_rounds = 0;
}

/* Finds the boundaries of the past. They begin after the last stretch that does not fit. */
static void sampled_catch_up(struct sampled *sampled, const struct window *window)
{
	hmm_rewind(sampled->hmm);
	sampled_restart(sampled);
	for (size_t i = 0; i < window->size; i++)
		if (sampled_follow(sampled, window_at(window, i)) ||
		    (sampled->n_rounds < RECURRENCE_ROUNDS_MIN &&
		     sampled->doubt >= RECURRENCE_EVIDENCE))
			sampled_restart(sampled);
}

void sampled_search(struct sampled *sampled)
{
	struct search_result result;

	if (sampled->hmm)
		return;

	result = search_history(&sampled->history);
	sampled->reason = result.reason;
	sampled->hint_hz = result.hint_hz;
	if (!result.hmm)
		return;

	sampled->hmm = result.hmm;
	sampled->gain = result.gain;
	sampled->rivalled = result.ambiguous;
	sampled->found = (struct recurrence){
		.generation = sampled->found.generation,
		.period_ns = result.hmm->period_ns,
		.confidence = 0.5,
	};
	sampled_catch_up(sampled, &result.window);

	/* The history also shows a cycle that has just ended. */
	if (sampled->n_rounds >= RECURRENCE_ROUNDS_MIN && sampled->doubt < RECURRENCE_EVIDENCE) {
		sampled->found.generation++;
		return;
	}
	hmm_free(TAKE_PTR(sampled->hmm));
	sampled_restart(sampled);
}

const struct recurrence *sampled_loop(const struct sampled *sampled)
{
	return sampled->hmm ? &sampled->found : NULL;
}

const char *sampled_reason(const struct sampled *sampled)
{
	return sampled->reason;
}

double sampled_hint_hz(const struct sampled *sampled)
{
	return sampled->hint_hz;
}

bool sampled_next_boundary(struct sampled *sampled, uint64_t *ret_ns)
{
	if (sampled->n_taken == sampled->n_released)
		return false;

	*ret_ns = sampled->taken_ns = sampled->boundaries[sampled->n_taken++ % HISTORY_POINTS];
	return true;
}
