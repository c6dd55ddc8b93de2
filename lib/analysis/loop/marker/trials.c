/* SPDX-License-Identifier: MIT */
#include "analysis/loop/marker/trials.h"
#include "util/clock.h"
#include <errno.h>
#include <math.h>

/* Long enough to show the interludes of most slower cycles, short enough to answer in three. */
#define SPAN_MIN_NS (900 * NS_PER_MS)

/* A winner that may be a piece of a step waits so long for the trial of the whole. */
#define PIECE_WAIT_NS (2200 * NS_PER_MS)

#define PATIENCE_MIN_NS (400 * NS_PER_MS)
#define PATIENCE_OUTER_NS (3 * NS_PER_S)
#define PATIENCE_PERIODS 3

/* A failed trial goes on so long, in case its hits repeat with a stride. */
#define STRIDE_WAIT_HITS 66
#define STRIDE_WAIT_PERIODS 5

/* A trial of a hot function costs about so many hits. A few may start at once. */
#define START_COST_HITS 24
#define STARTS_AT_ONCE 6

#define CHILDLESS_PERIOD_NS (2 * NS_PER_MS)

/* A relative holds at least this share of the work. */
#define RELATIVE_ENCLOSED_MIN 0.2

void trials_init(struct trials *trials, const struct probe_target *target,
                 const struct code_trail *trail, struct image *image)
{
	*trials = (struct trials){ .target = target };
	roster_init(&trials->roster, trail, image);
}

void trials_stop(struct trials *trials)
{
	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		probe_free(TAKE_PTR(trial->probe));
}

void trials_done(struct trials *trials)
{
	trials_stop(trials);
	roster_done(&trials->roster);
}

void trials_forget(struct trials *trials)
{
	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		if (trial->probe && trial->probe->n_hits == 0 && !trial->outer)
			probe_free(TAKE_PTR(trial->probe));
	roster_done(&trials->roster);
}

void trials_forget_relatives(struct trials *trials)
{
	trials->inner = trials->outer = (struct relative){ 0 };
}

bool trials_outer_open(const struct trials *trials)
{
	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		if (trial->probe && trial->outer && trial->probe->n_hits > 0)
			return true;
	return false;
}

bool trials_hit(struct trials *trials, uint64_t id, uint64_t time_ns)
{
	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		if (probe_hit(trial->probe, id, time_ns))
			return true;
	return false;
}

double trials_promising_ns(const struct trials *trials)
{
	double shortest_ns = INFINITY;

	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		if (trial->probe && trial->verdict.n_intervals > 1 &&
		    trial->verdict.finding <= FINDING_LOOP)
			shortest_ns = fmin(shortest_ns, trial->verdict.period_ns);
	return isfinite(shortest_ns) ? shortest_ns : 0;
}

static void keep_relative(struct relative *relative, const struct place *place,
                          const struct verdict *verdict)
{
	if (verdict->enclosed >= fmax(RELATIVE_ENCLOSED_MIN, relative->verdict.enclosed))
		*relative = (struct relative){ *place, *verdict };
}

void trials_record(struct trials *trials, const struct place *place, const struct verdict *verdict,
                   uint64_t now_ns)
{
	struct verdict inner = *verdict;

	inner.period_ns =
		verdict->finding == FINDING_INNER ? verdict->period_ns : verdict->inner_period_ns;
	if (inner.period_ns > 0)
		keep_relative(&trials->inner, place, &inner);
	roster_rest(&trials->roster, place, verdict, now_ns);
}

static void trial_close(struct trials *trials, struct trial *trial, uint64_t now_ns)
{
	trials_record(trials, &trial->probe->place, &trial->verdict, now_ns);
	probe_free(TAKE_PTR(trial->probe));
}

static void trial_judge(const struct trials *trials, struct trial *trial, const struct quest *quest)
{
	double outer_ns =
		fmax((double)trial->expected_ns, quest->rival ? quest->rival->period_ns : 0);
	struct hearing hearing = {
		.trail = trials->roster.trail,
		.contested = quest->rival != NULL,
		.hit_ns = quest->budget.hit_ns,
		.span_ns = MAX(SPAN_MIN_NS, (uint64_t)(2.2 * outer_ns)),
	};

	/* Judging is not free, and a few more hits among many change little. */
	if (trial->probe->n_hits <= trial->judged_hits + trial->judged_hits / 6)
		return;

	trial->judged_hits = trial->probe->n_hits;
	trial->verdict = judge_trial(trial->probe, &hearing);
	if (trial->verdict.n_intervals > 2 && trial->verdict.finding <= FINDING_LOOP &&
	    trial->verdict.period_ns < (double)quest->period_min_ns)
		trial->verdict.finding = FINDING_INNER;

	/* A stride cannot be counted across a break. */
	if (trial->verdict.stride > 1 &&
	    trial->verdict.period_ns < trial->verdict.stride * quest->unbroken_min_ns)
		trial->verdict.finding = FINDING_IRREGULAR;
}

static bool trial_failed(const struct trial *trial, uint64_t now_ns)
{
	const struct probe *probe = trial->probe;
	double patience_ns =
		fmax((double)trial->patience_ns, PATIENCE_PERIODS * trial->verdict.longest_ns);

	if ((double)probe_silence_ns(probe, now_ns) > patience_ns)
		return true;
	if (trial->verdict.finding <= FINDING_LOOP)
		return false;
	return probe->n_hits >= MIN(probe->granted, STRIDE_WAIT_HITS) ||
	       now_ns - probe->set_ns > STRIDE_WAIT_PERIODS * trial->expected_ns;
}

/* Whether a trial can do no better than mark the same loop as a marker that has passed. */
static bool trial_repeats(const struct trial *trial, const struct verdict *passed)
{
	return passed && passed != &trial->verdict && trial->verdict.n_intervals > 2 &&
	       periods_agree(trial->verdict.period_ns, passed->period_ns) &&
	       !verdict_beats(&trial->verdict, passed);
}

static struct trial *best_trial(struct trials *trials)
{
	struct trial *best = NULL;

	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		if (trial->probe && trial->verdict.finding == FINDING_LOOP &&
		    (!best || verdict_beats(&trial->verdict, &best->verdict)))
			best = trial;
	return best;
}

/* The oldest open trial of a very fast cycle. Its hits are too dear to pay for several times. */
static struct trial *costly_trial(struct trials *trials)
{
	struct trial *oldest = NULL;

	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		if (trial->probe && trial->verdict.finding == FINDING_PENDING &&
		    trial->verdict.n_intervals > 2 &&
		    trial->verdict.period_ns < CHILDLESS_PERIOD_NS &&
		    (!oldest || trial->probe->id < oldest->probe->id))
			oldest = trial;
	return oldest;
}

/* Whether a trial that is still open may turn out better than the best so far. */
static bool worth_waiting(const struct trials *trials, const struct trial *best, uint64_t now_ns)
{
	uint64_t age_ns = now_ns - best->probe->set_ns;
	bool young = (double)age_ns < PIECE_WAIT_NS + 4 * best->verdict.period_ns;

	FOREACH(trial, trials->slots, DEBUG_REGISTERS) {
		const struct verdict *open = &trial->verdict;

		if (!young || !trial->probe || open->finding != FINDING_PENDING)
			continue;
		if (best->verdict.piece && trial->probe->n_hits > 0 &&
		    (open->n_intervals == 0 || open->period_ns > best->verdict.period_ns))
			return true;
		if (open->n_intervals > 1 && verdict_beats(open, &best->verdict))
			return true;
	}
	return false;
}

/*
 * Sets a free slot up for the next place to try, and returns that. Samples show an outer loop only
 * after several of its iterations. So one trial at a time climbs the callers of the best inner
 * cycle, or those of a new marker in case that proves to be one.
 */
static const struct place *choose(struct trials *trials, struct trial *trial,
                                  const struct quest *quest, uint64_t now_ns)
{
	const struct function *inner = quest->held && quest->rival ? quest->held->place.function
	                                                           : trials->inner.place.function;
	struct watched watched = { { quest->held ? quest->held->place.address : 0 } };
	const struct candidate *candidate;
	const struct place *caller;
	uint64_t expected_ns;

	for (size_t i = 0; i < DEBUG_REGISTERS; i++) {
		if (!trials->slots[i].probe)
			continue;
		watched.addresses[i + 1] = trials->slots[i].probe->place.address;
		if (trials->slots[i].outer)
			inner = NULL;
	}

	caller = inner ? roster_pick_caller(&trials->roster, inner, &watched, now_ns) : NULL;
	if (caller) {
		*trial = (struct trial){ .outer = true, .patience_ns = PATIENCE_OUTER_NS };
		return caller;
	}

	/* What lies within a very fast loop is too fast to be a loop. */
	if (quest->rival && quest->rival->period_ns < CHILDLESS_PERIOD_NS)
		return NULL;
	candidate = roster_pick(&trials->roster, quest->since_ns, &watched, now_ns);
	if (!candidate)
		return NULL;

	/* With no period to go by, wait the longer the longer the search has run. */
	expected_ns = candidate->period_ns ?: less_by(now_ns, quest->since_ns) / 8;
	*trial = (struct trial){
		.expected_ns = candidate->period_ns,
		.patience_ns = MAX(PATIENCE_MIN_NS, PATIENCE_PERIODS * expected_ns),
	};
	return &candidate->place;
}

static void start_trials(struct trials *trials, uint64_t now_ns, const struct quest *quest)
{
	uint64_t pace_ns = START_COST_HITS * quest->budget.hit_ns / quest->budget.share;
	size_t busy = quest->held != NULL;

	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		busy += trial->probe != NULL;

	FOREACH(trial, trials->slots, DEBUG_REGISTERS) {
		const struct place *place;

		if (trial->probe || busy++ >= DEBUG_REGISTERS || now_ns < trials->next_start_ns)
			continue;
		place = choose(trials, trial, quest, now_ns);
		if (!place)
			return;

		trials->refusal = probe_new(trials->target, place, now_ns, &trial->probe);
		trials->next_start_ns =
			MAX(trials->next_start_ns, less_by(now_ns, STARTS_AT_ONCE * pace_ns)) +
			pace_ns;
		if (trials->refusal == -ENOSPC)
			trials->next_start_ns = now_ns + PATIENCE_MIN_NS;
		else if (trials->refusal < 0)
			trials_record(trials, place, &trial->verdict, now_ns);
	}
}

struct probe *trials_tick(struct trials *trials, uint64_t now_ns, const struct quest *quest,
                          struct verdict *ret_verdict)
{
	struct trial *best, *costly;

	FOREACH(trial, trials->slots, DEBUG_REGISTERS) {
		if (!trial->probe)
			continue;
		trial_judge(trials, trial, quest);
		if (trial_failed(trial, now_ns) || trial_repeats(trial, quest->rival) ||
		    probe_tend(trial->probe, now_ns, &quest->budget) < 0)
			trial_close(trials, trial, now_ns);
	}

	best = best_trial(trials);
	costly = best ?: costly_trial(trials);
	FOREACH(trial, trials->slots, DEBUG_REGISTERS)
		if (costly && trial->probe && trial_repeats(trial, &costly->verdict))
			trial_close(trials, trial, now_ns);

	if (best && quest->rival && !verdict_beats(&best->verdict, quest->rival)) {
		keep_relative(best->verdict.period_ns < quest->rival->period_ns ? &trials->inner
		                                                                : &trials->outer,
		              &best->probe->place, &best->verdict);
		trial_close(trials, best, now_ns);
	} else if (best && !worth_waiting(trials, best, now_ns)) {
		*ret_verdict = best->verdict;
		return TAKE_PTR(best->probe);
	}

	start_trials(trials, now_ns, quest);
	return NULL;
}
