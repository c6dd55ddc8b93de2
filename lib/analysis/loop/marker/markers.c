/* SPDX-License-Identifier: MIT */
/*
 * Trials run while there is no marker, for a while after one was taken (to find its children, or a
 * better one), and whenever it is silent although the thread works. A silent marker stays in place
 * until another loop is found: the program may only be in a long interlude.
 */

#include "analysis/loop/marker/markers.h"
#include "analysis/loop/lineage.h"
#include "analysis/loop/marker/lock.h"
#include "analysis/loop/marker/trials.h"
#include "analysis/loop/marker/visits.h"
#include "util/clock.h"
#include <errno.h>
#include <math.h>

#define SURVEY_NS (2 * NS_PER_S)
#define SURVEY_PARTIAL_NS (3 * NS_PER_S) /* where some of the work lies aside */
#define PARTIAL_ASIDE 0.05
#define SURVEY_PIECE_NS (5 * NS_PER_S)
#define SURVEY_PERIODS 8
#define SURVEY_MAX_NS (60 * NS_PER_S) /* while the trial of an outer loop is open */

#define SILENT_NS (300 * NS_PER_MS)
#define SILENT_PERIODS 4

/* After so long without a hit, another thread may take the lead. */
#define ABANDONED_NS (3 * NS_PER_S)
#define ABANDONED_PERIODS 8

/* A thread that works this much less than its loop did is polling: that is a hang, not a new loop.
 */
#define POLLING_FACTOR 10

/* Checks of the marker in use come ever more rarely. */
#define CHECK_MIN_NS (500 * NS_PER_MS)
#define CHECK_MAX_NS (8 * NS_PER_S)
#define SPED_UP_FACTOR 2

/* Each looks back at least this far. */
#define CHECK_SPAN_NS (3 * NS_PER_S)
#define CHECK_INTERVALS 40

/* A slower loop that is known to be there is waited for so many of its rounds. */
#define SLOWER_ROUNDS 10

#define LOOKUP_MIN_NS (100 * NS_PER_MS)
#define LOOKUP_MAX_NS (10 * NS_PER_S)

struct markers {
	struct probe_target target;
	struct image *image;
	const char *symbol;
	struct code_trail trail;
	struct trials trials;
	struct lock lock;
	uint64_t generation;
	enum marker_activity activity;
	const char *reason;
	double hit_ns;
	bool waking;

	uint64_t since_ns; /* when the search began */
	uint64_t locked_ns;
	uint64_t surveyed_ns;   /* since when the loop has been, under this marker or a worse one */
	uint64_t next_check_ns; /* of the marker in use, or for the user's symbol */
	uint64_t checked_ns;
	uint64_t work_since_lock_ns;
	uint64_t work_since_hit_ns;
	uint64_t stage; /* counts the times that the program moved on to new code */
	struct visits visits;
	uint64_t period_min_ns; /* faster cycles are known to be inner ones, until this time: */
	uint64_t period_min_until_ns;
	uint64_t next_doubt_ns;
};

struct markers *markers_new(const struct probe_target *target, struct image *image,
                            const char *symbol)
{
	struct markers *markers = calloc(1, sizeof(*markers));

	if (!markers)
		return NULL;

	markers->target = *target;
	markers->image = image;
	markers->symbol = symbol;
	markers->activity = MARKERS_SEARCHING;
	visits_init(&markers->visits);
	code_trail_init(&markers->trail);
	trials_init(&markers->trials, &markers->target, &markers->trail, image);
	return markers;
}

void markers_free(struct markers *markers)
{
	if (!markers)
		return;

	lock_done(&markers->lock);
	trials_done(&markers->trials);
	code_trail_done(&markers->trail);
	visits_done(&markers->visits);
	free(markers);
}

void markers_sample(struct markers *markers, const struct sample *sample, uint64_t weight_ns,
                    const struct stack *stack)
{
	if (sample->spinning || *markers->symbol || markers->activity == MARKERS_UNAVAILABLE)
		return;
	if (!markers->since_ns)
		markers->since_ns = sample->time_ns;
	if (markers->lock.probe && probe_silence_ns(markers->lock.probe, sample->time_ns) > 0)
		markers->work_since_hit_ns += weight_ns;
	markers->work_since_lock_ns += weight_ns;
	code_trail_add(&markers->trail, sample, weight_ns, stack);
}

uint64_t markers_stage(const struct markers *markers)
{
	return markers->stage;
}

void markers_record(struct markers *markers, const struct record *record)
{
	if (record->type == RECORD_WAIT)
		lock_pause(&markers->lock, record->time_ns, &record->wait);
	else if (probe_hit(markers->lock.probe, record->mark.marker, record->time_ns))
		markers->work_since_hit_ns = 0;
	else
		trials_hit(&markers->trials, record->mark.marker, record->time_ns);
}

void markers_finish(struct markers *markers)
{
	struct lock *lock = &markers->lock;

	if (lock->probe && lock->verdict.stride == 1 && lock->verdict.period_ns < BATCH_PERIOD_NS)
		probe_presume(lock->probe, markers->trail.familiar_ns);
}

static void unlock(struct markers *markers, uint64_t now_ns, const char *reason)
{
	struct lock *lock = &markers->lock;

	visits_end(&markers->visits, lock->probe->place.function->code,
	           less_by(lock->last_ns, lock->probe->set_ns));
	lock_done(lock);
	markers->waking = false;
	markers->reason = reason;
	markers->next_check_ns = now_ns;
}

static void look_for_slower(struct markers *markers, double period_ns, uint64_t until_ns)
{
	markers->period_min_ns = MAX(markers->period_min_ns, (uint64_t)(1.5 * period_ns));
	markers->period_min_until_ns = until_ns;
}

static void take(struct markers *markers, struct probe *probe, const struct verdict *verdict,
                 uint64_t now_ns)
{
	lock_init(&markers->lock, probe, verdict);
	markers->generation++;
	markers->locked_ns = markers->next_doubt_ns = now_ns;
	markers->period_min_ns = 0;
	markers->next_check_ns = now_ns + CHECK_MIN_NS;
	markers->work_since_lock_ns = markers->work_since_hit_ns = 0;
	markers->reason = NULL;
}

static void take_winner(struct markers *markers, struct probe *probe, const struct verdict *verdict,
                        uint64_t now_ns)
{
	struct lock *lock = &markers->lock;
	bool contested = lock->probe && markers->activity == MARKERS_SURVEYING;
	bool same = contested && periods_agree(verdict->period_ns, lock->verdict.period_ns);
	uint64_t first_ns;

	if (!same)
		markers->surveyed_ns = now_ns;
	if (contested && !same)
		*(lock->verdict.period_ns < verdict->period_ns ? &markers->trials.inner
		                                               : &markers->trials.outer) =
			(struct relative){ lock->probe->place, lock->verdict };
	else if (lock->probe)
		trials_forget_relatives(&markers->trials);
	if (lock->probe)
		unlock(markers, now_ns, NULL);

	first_ns = visits_begin(&markers->visits, probe->place.function->code, probe->set_ns);
	if (first_ns) {
		uint64_t round_ns = (probe->set_ns - first_ns) / VISIT_ROUNDS;

		look_for_slower(markers, (double)round_ns / 4, now_ns + SLOWER_ROUNDS * round_ns);
		markers->since_ns = first_ns;
		markers->reason = "the loops that come in turn are parts of a slower one";
		probe_free(probe);
		return;
	}
	take(markers, probe, verdict, now_ns);
}

static bool still_mapped(struct markers *markers)
{
	const struct place *place = &markers->lock.probe->place;
	const struct function *now =
		markers->image->function_at(markers->image, place->function->start);

	return place->function->start == 0 || (now && now->code == place->function->code);
}

/* The loop seems to be an inner one. It stands until a slower one is found. */
static void doubt(struct markers *markers, const struct verdict *verdict, uint64_t span_ns,
                  uint64_t now_ns)
{
	markers->lock.verdict.finding = FINDING_INNER;
	markers->lock.verdict.confidence = verdict->confidence / 2;
	if (now_ns < markers->next_doubt_ns)
		return;

	look_for_slower(markers, verdict->period_ns, now_ns + SLOWER_ROUNDS * span_ns);
	markers->next_doubt_ns = markers->period_min_until_ns + 4 * (now_ns - markers->locked_ns);
}

static uint64_t check_since_ns(const struct lock *lock)
{
	const struct probe *probe = lock->probe;
	uint64_t hit = less_by(probe->n_hits, (uint64_t)CHECK_INTERVALS * lock->verdict.stride);

	if (hit == 0)
		return probe->set_ns;
	return MIN(less_by(lock->last_ns, CHECK_SPAN_NS), probe_at(probe, hit)->time_ns);
}

/* Ticks and predictions go by the period, and would come too late for much shorter steps. */
static bool has_sped_up(const struct markers *markers, uint64_t now_ns)
{
	const struct lock *lock = &markers->lock;

	return SPED_UP_FACTOR * lock->pace_ns < lock->verdict.period_ns &&
	       now_ns > markers->checked_ns + CHECK_MIN_NS;
}

/* Returns why the marker in use must go, or NULL. */
static const char *check_lock(struct markers *markers, uint64_t now_ns)
{
	struct lock *lock = &markers->lock;
	struct hearing hearing = { .trail = &markers->trail, .hit_ns = markers->hit_ns };
	struct verdict verdict;

	if (lock->hot)
		return "the marker turned hot";
	if (lock->out_of_step)
		return "hits of the marker were missed";
	if (now_ns < markers->next_check_ns && !has_sped_up(markers, now_ns))
		return NULL;

	markers->checked_ns = now_ns;
	markers->next_check_ns =
		now_ns + CLAMP((now_ns - markers->locked_ns) / 2, CHECK_MIN_NS, CHECK_MAX_NS);
	if (!still_mapped(markers))
		return "the marker's code was unmapped";

	hearing.since_ns = check_since_ns(lock);
	verdict = judge_again(lock->probe, &hearing, lock->verdict.stride);
	if (verdict.finding == FINDING_PENDING)
		return NULL;

	lock->verdict.period_ns = verdict.period_ns;
	lock->verdict.longest_ns = verdict.longest_ns;
	if (verdict.finding == FINDING_LOOP || lock->chosen) {
		lock->verdict.finding = FINDING_LOOP;
		lock->verdict.confidence = lock->chosen ? 1 : verdict.confidence;
		return NULL;
	}

	if (verdict.finding == FINDING_INNER) {
		doubt(markers, &verdict, now_ns - hearing.since_ns, now_ns);
		return NULL;
	}
	trials_record(&markers->trials, &lock->probe->place, &verdict, now_ns);
	return verdict.finding == FINDING_HOT ? "the marker turned hot"
	                                      : "the samples no longer follow the marker";
}

static void tend_lock(struct markers *markers, uint64_t now_ns, const struct marker_budget *budget)
{
	struct hit_budget steady = { budget->hit_ns, budget->steady_share };
	struct control *control = markers->target.control;
	struct lock *lock = &markers->lock;
	const char *fault = check_lock(markers, now_ns);
	bool wake = lock->verdict.period_ns >= (double)budget->wake_every_ns * lock->verdict.stride;

	if (!fault && probe_tend(lock->probe, now_ns, &steady) < 0)
		fault = "the marker could not be armed again";
	if (fault) {
		if (lock->hot) {
			trials_forget(&markers->trials);
			markers->since_ns = lock->last_ns;
		}
		if (lock->out_of_step)
			roster_rest(&markers->trials.roster, &lock->probe->place, &lock->verdict,
			            now_ns);
		trials_forget_relatives(&markers->trials);
		unlock(markers, now_ns, fault);
	} else if (wake != markers->waking) {
		markers->waking = wake;
		control->marker_wake(control, lock->probe->id, wake);
	}
}

static void note_refusal(struct markers *markers, int r)
{
	if (r == -ENOSPC && !markers->lock.probe) {
		markers->reason = "no debug register is free for a marker";
	} else if (r == -EOPNOTSUPP || r == -EACCES) {
		markers->reason = "the kernel refuses breakpoints";
		markers->activity = MARKERS_UNAVAILABLE;
	}
}

/* The symbol may be in a library that is not loaded yet. */
static void seek_symbol(struct markers *markers, uint64_t now_ns)
{
	const struct function *function;
	struct probe *probe;
	int r;

	markers->activity = markers->lock.probe ? MARKERS_SETTLED : MARKERS_SEARCHING;
	if (markers->lock.probe || now_ns < markers->next_check_ns)
		return;

	markers->since_ns = markers->since_ns ?: now_ns;
	markers->next_check_ns =
		now_ns + CLAMP((now_ns - markers->since_ns) / 2, LOOKUP_MIN_NS, LOOKUP_MAX_NS);
	function = markers->image->function_named(markers->image, markers->symbol);
	if (!function) {
		markers->reason = "the process has no function of the name given to --marker";
		return;
	}

	r = probe_new(&markers->target, &(struct place){ PLACE_ENTRY, function->start, function },
	              now_ns, &probe);
	if (r < 0) {
		note_refusal(markers, r);
		return;
	}
	take(markers, probe, &(struct verdict){ .stride = 1, .confidence = 1 }, now_ns);
	markers->lock.chosen = true;
	markers->reason = "the function given to --marker has not been entered twice";
}

/* The user's marker needs no trial: it stands as soon as it has a period. */
static void time_chosen(struct markers *markers)
{
	struct lock *lock = &markers->lock;
	struct hearing hearing = { .trail = &markers->trail, .hit_ns = markers->hit_ns };

	if (lock->probe && lock->verdict.period_ns <= 0)
		lock->pace_ns = lock->verdict.period_ns =
			judge_again(lock->probe, &hearing, 1).period_ns;
}

/* Whether the thread goes on working, but not in the marked loop. */
static bool works_elsewhere(const struct markers *markers, uint64_t now_ns)
{
	const struct lock *lock = &markers->lock;
	double work_ns = (double)markers->work_since_hit_ns;
	double share = work_ns / (double)(less_by(now_ns, lock->last_ns) + 1);
	double usual_share = ((double)markers->work_since_lock_ns - work_ns) /
	                     ((double)less_by(lock->last_ns, markers->locked_ns) + SILENT_NS);

	return work_ns > fmax(SILENT_NS, SILENT_PERIODS * lock->verdict.period_ns) &&
	       POLLING_FACTOR * share > usual_share;
}

static enum marker_activity next_activity(const struct markers *markers, uint64_t now_ns)
{
	const struct verdict *verdict = &markers->lock.verdict;
	double survey_ns = verdict->aside > PARTIAL_ASIDE ? SURVEY_PARTIAL_NS : SURVEY_NS;

	if (verdict->piece)
		survey_ns = SURVEY_PIECE_NS;
	if (trials_outer_open(&markers->trials))
		survey_ns = SURVEY_MAX_NS;
	if (!markers->lock.probe || works_elsewhere(markers, now_ns))
		return MARKERS_SEARCHING;
	if ((double)(now_ns - markers->surveyed_ns) <
	    fmax(survey_ns, SURVEY_PERIODS * verdict->period_ns))
		return MARKERS_SURVEYING;
	if (verdict->finding == FINDING_INNER && now_ns < markers->period_min_until_ns)
		return MARKERS_SURVEYING;
	return MARKERS_SETTLED;
}

static void search(struct markers *markers, uint64_t now_ns, const struct marker_budget *budget)
{
	enum marker_activity activity = next_activity(markers, now_ns);
	struct quest quest = { .held = markers->lock.probe, .budget.hit_ns = budget->hit_ns };
	bool was_following = markers->activity >= MARKERS_SURVEYING;
	struct verdict verdict;
	struct probe *winner;

	if (quest.held && was_following && activity < MARKERS_SURVEYING) {
		trials_forget(&markers->trials);
		markers->since_ns = markers->lock.last_ns;
	}
	if (activity == MARKERS_SEARCHING && markers->trail.stage_ns > markers->since_ns) {
		trials_forget(&markers->trials);
		if (!quest.held && !trials_outer_open(&markers->trials))
			trials_forget_relatives(&markers->trials);
		markers->since_ns = markers->trail.stage_ns;
		markers->stage++;
	}
	markers->activity = activity;
	if (activity == MARKERS_SETTLED) {
		trials_stop(&markers->trials);
		return;
	}

	if (now_ns > markers->period_min_until_ns)
		markers->period_min_ns = 0;
	quest.since_ns = markers->since_ns;
	quest.unbroken_min_ns = budget->hit_ns / budget->steady_share;
	quest.period_min_ns = quest.held && markers->lock.verdict.finding != FINDING_INNER
	                              ? 0
	                              : markers->period_min_ns;
	quest.rival = activity == MARKERS_SURVEYING ? &markers->lock.verdict : NULL;
	quest.budget.share = quest.rival ? budget->steady_share : budget->search_share;

	winner = trials_tick(&markers->trials, now_ns, &quest, &verdict);
	if (winner)
		take_winner(markers, winner, &verdict, now_ns);
	if (winner && markers->lock.probe)
		markers->activity = MARKERS_SURVEYING;
	if (!markers->lock.probe)
		note_refusal(markers, markers->trials.refusal);
}

void markers_tick(struct markers *markers, uint64_t now_ns, const struct marker_budget *budget)
{
	if (markers->activity == MARKERS_UNAVAILABLE)
		return;

	markers->hit_ns = budget->hit_ns;
	if (markers->lock.probe)
		tend_lock(markers, now_ns, budget);
	if (*markers->symbol) {
		seek_symbol(markers, now_ns);
		time_chosen(markers);
	} else {
		search(markers, now_ns, budget);
	}
}

static bool describe(const struct markers *markers, const struct place *place,
                     const struct verdict *verdict, struct marked_loop *ret)
{
	*ret = (struct marked_loop){
		.generation = markers->generation,
		.name = place->function->name,
		.period_ns = verdict->period_ns,
		.confidence = verdict->confidence,
	};
	return true;
}

bool markers_loop(const struct markers *markers, struct marked_loop *ret)
{
	const struct lock *lock = &markers->lock;

	return lock->probe && lock->verdict.period_ns > 0 &&
	       describe(markers, &lock->probe->place, &lock->verdict, ret);
}

bool markers_child(const struct markers *markers, struct marked_loop *ret)
{
	const struct relative *inner = &markers->trials.inner;

	return inner->place.function &&
	       2.5 * inner->verdict.period_ns < markers->lock.verdict.period_ns &&
	       describe(markers, &inner->place, &inner->verdict, ret);
}

bool markers_parent(const struct markers *markers, struct marked_loop *ret)
{
	const struct relative *outer = &markers->trials.outer;

	return outer->place.function && markers->lock.probe &&
	       outer->verdict.period_ns > 1.5 * markers->lock.verdict.period_ns &&
	       describe(markers, &outer->place, &outer->verdict, ret);
}

bool markers_know_inner(const struct markers *markers, double period_ns)
{
	const struct relative *inner = &markers->trials.inner;

	return inner->place.function && inner->verdict.enclosed > 0.5 &&
	       periods_agree(inner->verdict.period_ns, period_ns);
}

bool markers_next_boundary(struct markers *markers, struct boundary *ret)
{
	return markers->lock.verdict.period_ns > 0 &&
	       lock_next_boundary(&markers->lock, markers->hit_ns, ret);
}

enum marker_activity markers_activity(const struct markers *markers)
{
	return markers->activity;
}

double markers_promising_ns(const struct markers *markers)
{
	return trials_promising_ns(&markers->trials);
}

bool markers_silent(const struct markers *markers, uint64_t now_ns)
{
	const struct lock *lock = &markers->lock;

	return lock->probe &&
	       (double)probe_silence_ns(lock->probe, now_ns) >
	               fmax(ABANDONED_NS, ABANDONED_PERIODS * lock->verdict.period_ns);
}

bool markers_waking(const struct markers *markers)
{
	return markers->waking;
}

const char *markers_reason(const struct markers *markers)
{
	return markers->reason;
}
