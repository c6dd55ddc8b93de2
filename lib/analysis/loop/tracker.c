/* SPDX-License-Identifier: MIT */

/*
 *            a level is chosen                  a marker is refused
 * SEARCHING ------------------> TRACKING   SEARCHING ------------------> BLIND
 *           <------------------                      <------------------
 *            it ends or is rejected                   time to try again
 *
 * While tracking, the lead may pass to a level around the main one, to the next in the program, or
 * to one that takes turns with it. Steps are made as hits come; all else is decided at ticks.
 */

#include "analysis/loop/tracker.h"
#include "analysis/loop/announce.h"
#include "analysis/loop/cycle.h"
#include "analysis/loop/reading.h"
#include "analysis/loop/steps.h"
#include <errno.h>
#include <math.h>

/* A rejected level rests so long, and twice as long each time, up to a limit. */
#define REST_NS NS_PER_S
#define REST_DOUBLINGS_MAX 4

/* Hits in bursts give an estimate however many they are, so they get this part of the share. */
#define BURSTS_PART 0.25

struct tracker *tracker_new(struct loop_job *job, struct reporter *reporter, struct image *image,
                            pid_t pid, pid_t tid)
{
	struct tracker *tracker = malloc(sizeof(*tracker));

	if (tracker)
		*tracker = (struct tracker){
			.job = job,
			.reporter = reporter,
			.pid = pid,
			.tid = tid,
			.nest.image = image,
			.confidence_max = 1,
		};
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;

	FOREACH(level, tracker->counted, tracker->n_counted)
		count_free((*level)->count);
	nest_done(&tracker->nest);
	free(tracker);
}

static struct instant instant_at(const struct tracker *tracker, uint64_t time_ns)
{
	return (struct instant){ time_ns, less_by(time_ns, tracker->stopped_ns),
		                 less_by(time_ns, tracker->stopped_ns + tracker->slept_ns) };
}

static bool is_by_name(const struct tracker *tracker)
{
	return *tracker->job->symbol;
}

static struct levels levels_of(const struct tracker *tracker)
{
	return (struct levels){ tracker->nest.levels, tracker->nest.n_levels, tracker->main };
}

static struct announcement announcement_at(const struct tracker *tracker, uint64_t now_ns)
{
	struct announcement announcement = {
		.reporter = tracker->reporter,
		.image = tracker->nest.image,
		.levels = levels_of(tracker),
		.now_ns = now_ns,
	};

	if (is_by_name(tracker)) {
		announcement.confidence = 1;
		announcement.verdict = "--marker names it";
	} else if (tracker->main) {
		announcement.confidence =
			fmin(choice_confidence(tracker->main), tracker->confidence_max);
	}
	return announcement;
}

static void announce(const struct tracker *tracker, uint64_t now_ns, bool final)
{
	struct announcement announcement = announcement_at(tracker, now_ns);

	announce_levels(&announcement, final);
}

void tracker_sample(struct tracker *tracker, const struct sample *sample, const struct stack *stack)
{
	struct instant at = instant_at(tracker, sample->time_ns);
	uint64_t elapsed_ns =
		tracker->sampled_own_ns ? less_by(at.own_ns, tracker->sampled_own_ns) : 0;

	tracker->sampled_own_ns = at.own_ns;
	tracker->asleep_ns = sample->asleep ? sample->time_ns : 0;
	if (stack && !is_by_name(tracker))
		nest_sample(&tracker->nest, sample, stack, MAX(elapsed_ns, sample->weight_ns));
	FOREACH(entry, tracker->counted, tracker->n_counted) {
		struct level *level = *entry;
		bool seen = is_by_name(tracker) || level->seen_ns == at.time_ns;

		if (seen) {
			level->seen_ns = at.time_ns;
			level->seen_own_ns = at.own_ns;
		}

		/* A compiler may copy one call into several branches, but bytecode is as written.
		 */
		if (!sample->asleep)
			count_sample(level->count, sample,
			             seen && level->loop.bytecode ? level->site - level->loop.head
			                                          : 0);
	}
}

static void set_waking(struct tracker *tracker, bool waking)
{
	struct control *control = tracker->job->control;

	if (waking != tracker->waking)
		control->marker_wake(control, tracker->main->count->probe.id, waking);
	tracker->waking = waking;
}

/* For a level that has been hit since the main one last was. */
static void take_turn(struct tracker *tracker, struct level *level, uint64_t now_ns)
{
	struct level *main = tracker->main;

	steps_begin(level, count_last_ns(main->count));
	steps_hand_over(main, tracker->reporter, steps_next_ns(level));
	set_waking(tracker, false);
	tracker->main = level;
	announce(tracker, now_ns, false);
}

static bool has_iterations(const struct tracker *tracker, const struct level *level)
{
	return level == tracker->main ||
	       (level->repeats && level->line.live && level_encloses(level, tracker->main));
}

static void on_hit(struct tracker *tracker, struct level *level, const struct record *record)
{
	uint64_t sp = record->mark.sp;
	bool own = sp == 0 || (sp > level->sp_low && sp < level->sp_high);

	count_place_reading(level->count, record->time_ns);
	count_note_mark(level->count, &record->mark);
	if (record->mark.kind == MARK_GIVEN_UP)
		return;
	if (count_hit(level->count, instant_at(tracker, record->time_ns), own,
	              level->loop.bytecode && record->mark.kind == MARK_EXACT)) {
		level->rounds += level->count->n_hits > 1;
		level->hit_ns = record->time_ns;
		if (level->takes_turns && tracker->main && level != tracker->main)
			take_turn(tracker, level, record->time_ns);
		if (has_iterations(tracker, level))
			steps_from_hits(level, tracker->reporter);
	}
	if (record->mark.kind == MARK_EXACT)
		tracker->stopped_ns += (uint64_t)tracker->hit_ns;
}

void tracker_record(struct tracker *tracker, const struct record *record)
{
	if (record->type == RECORD_WAIT) {
		tracker->stopped_ns += record->wait.runqueue_ns;
		tracker->slept_ns += record->wait.blocked_ns;
		tracker->asleep_ns = 0;
	}

	FOREACH(level, tracker->counted, tracker->n_counted)
		if (record->type == RECORD_WAIT)
			steps_sleep(*level, record->wait.blocked_ns);
		else if (record->mark.marker == (*level)->count->probe.id)
			on_hit(tracker, *level, record);
}

static void stop_tracking(struct tracker *tracker, const char *reason, uint64_t now_ns)
{
	struct announcement announcement = announcement_at(tracker, now_ns);

	steps_end(tracker->main, tracker->reporter);
	set_waking(tracker, false);
	announce_loss(&announcement, tracker->main, reason);
	FOREACH(level, tracker->nest.levels, tracker->nest.n_levels)
		(*level)->takes_turns = false;
	tracker->main = NULL;
	tracker->state = TRACKER_SEARCHING;
}

static void weigh(struct level *level, struct instant now, struct evidence *evidence)
{
	count_evidence(level->count, now, evidence);
	evidence->attempts = level->rejections;
	level->verdict = judge(evidence);
	level->period_ns = (uint64_t)count_period_ns(level->count);
}

/* Rounds that the program counts are whole steps, whatever they do. */
static void look_for_cycle(struct tracker *tracker, struct level *level, struct instant now,
                           struct evidence *evidence)
{
	bool steps = level->verdict.kind == VERDICT_STEPS;
	bool full = evidence->n_rounds == EVIDENCE_ROUNDS;
	struct cycle cycle;

	if (is_by_name(tracker) || level->count->parts > 1 || level->count->inherited ||
	    level->verdict.kind == VERDICT_HOT || (steps && level->count->n_hits > COUNT_HITS) ||
	    level->count->counter.has_agreed || level->count->kind == MARK_ESTIMATED)
		return;

	cycle = cycle_find(evidence);
	if (cycle.rounds == 0 || cycle.kind == CYCLE_RHYTHM)
		return;

	/* Without samples to tell, the cycle is the step only if the rounds are none. */
	if (cycle.kind == CYCLE_UNSAMPLED &&
	    (steps || (!full && level->verdict.kind != VERDICT_UNLIKE))) {
		level->verdict.seasoned &= full;
		level->verdict.certainty = fmin(level->verdict.certainty, CONFIDENCE_IN_DOUBT);
		return;
	}

	if (level == tracker->main) {
		line_demote(&level->line);
		stop_tracking(tracker, "a step takes several of its rounds", now.time_ns);
		level->line = (struct line){ 0 };
	}
	count_in_parts(level->count, cycle.rounds);
	level->rounds = level->count->n_hits - 1;
	weigh(level, now, evidence);
}

static void judge_level(struct tracker *tracker, struct level *level, struct instant now)
{
	struct evidence evidence;

	weigh(level, now, &evidence);
	look_for_cycle(tracker, level, now, &evidence);

	/* Estimated times are too rough to speak against what has been accepted. */
	if (level == tracker->main && level->count->kind == MARK_ESTIMATED &&
	    level->verdict.kind == VERDICT_UNLIKE)
		level->verdict.kind = VERDICT_PENDING;

	/* One that a full record of rounds leaves undecided makes room for others. */
	if (is_by_name(tracker) ||
	    !(verdict_rejects(&level->verdict) ||
	      (level->verdict.kind == VERDICT_PENDING && level != tracker->main &&
	       level->verdict.n_rounds == EVIDENCE_ROUNDS)))
		return;

	level->retry_ns = now.time_ns + (REST_NS << MIN(level->rejections, REST_DOUBLINGS_MAX));
	level->rejections++;
	map_remove(&tracker->job->familiar, level->loop.code);
}

static void go_blind(struct tracker *tracker, const char *reason, uint64_t retry_ns)
{
	tracker->state = TRACKER_BLIND;
	tracker->reason = reason;
	tracker->retry_ns = retry_ns;
}

/* A library that holds it may be loaded later. */
static struct level *propose_by_name(struct tracker *tracker, uint64_t now_ns)
{
	struct nest *nest = &tracker->nest;
	struct code_loop loop;

	if (nest->n_levels > 0)
		return nest->levels[0]->rounds > 0 && nest->levels[0]->count ? nest->levels[0]
		                                                             : NULL;

	if (nest->image->marker_named(nest->image, tracker->job->symbol, &loop))
		nest_add_fixed(nest, &loop);
	else
		go_blind(tracker, "the function that --marker names was not found",
		         now_ns + REST_NS / 4);
	return NULL;
}

struct level *tracker_propose(struct tracker *tracker, uint64_t now_ns)
{
	struct instant now = instant_at(tracker, now_ns);
	struct levels levels;

	if (tracker->state == TRACKER_BLIND && now_ns < tracker->retry_ns)
		return NULL;
	if (tracker->state == TRACKER_BLIND)
		tracker->state = TRACKER_SEARCHING;

	FOREACH(level, tracker->counted, tracker->n_counted) {
		judge_level(tracker, *level, now);
		reading_tick(*level, *level == tracker->main, tracker->nest.image,
		             tracker->reporter, tracker->tid, now);
	}
	if (is_by_name(tracker))
		return propose_by_name(tracker, now_ns);

	if (tracker->asleep_ns) {
		nest_sleep(&tracker->nest, less_by(now_ns, tracker->asleep_ns));
		tracker->asleep_ns = now_ns;
	}
	levels = levels_of(tracker);
	FOREACH(level, levels.items, levels.n) {
		(*level)->resting = now_ns < (*level)->retry_ns;
		(*level)->familiar = map_find(&tracker->job->familiar, (*level)->loop.code);
	}
	return choose_main(&levels);
}

/* Only a loop around the last main one may tell again of time that has been told. */
static void start_tracking(struct tracker *tracker, struct level *level, uint64_t now_ns)
{
	struct level *inner = tracker->main;
	uint64_t after_ns = tracker->reporter->last.end_ns;

	if (inner) {
		set_waking(tracker, false);
		line_demote(&inner->line);
		map_remove(&tracker->job->familiar, inner->loop.code);
	}
	FOREACH(other, tracker->nest.levels, tracker->nest.n_levels) {
		(*other)->takes_turns = false;
		if (level_encloses(level, *other) &&
		    (*other == inner ||
		     (*other)->line.told.loop == tracker->reporter->last.told.loop))
			after_ns = 0;
	}

	tracker->main = level;
	tracker->state = TRACKER_TRACKING;
	map_ensure(&tracker->job->familiar, level->loop.code);
	announce(tracker, now_ns, false);
	if (level->count->cursor.last.time_ns == 0 || level->line.open.start_ns == 0)
		steps_begin(level, after_ns);
}

static const char *why_it_ended(const struct tracker *tracker, const struct level *next)
{
	if (verdict_rejects(&tracker->main->verdict))
		return choice_reason(NULL, tracker->main);
	return level_encloses(tracker->main, next) ? "the steps are those of a loop within it"
	                                           : "the program has left it";
}

static void admit_peers(struct tracker *tracker, uint64_t now_ns)
{
	FOREACH(entry, tracker->counted, tracker->n_counted) {
		struct level *level = *entry;

		if (level->takes_turns || level->verdict.kind != VERDICT_STEPS ||
		    !choice_is_peer(tracker->main, level))
			continue;

		level->takes_turns = tracker->main->takes_turns = true;
		if (count_last_ns(level->count) > count_last_ns(tracker->main->count))
			take_turn(tracker, level, now_ns);
	}
}

static void release(struct tracker *tracker, size_t index)
{
	struct level *level = tracker->counted[index];

	count_free(TAKE_PTR(level->count));
	level->takes_turns = false;
	tracker->counted[index] = tracker->counted[--tracker->n_counted];
}

/* Other failures pass. A thread that has just ended is no cause to search its samples. */
static void arm(struct tracker *tracker, struct level *level, uint64_t now_ns)
{
	struct marker_request request = {
		.id = ++tracker->job->last_marker,
		.pid = tracker->pid,
		.tid = tracker->tid,
		.address = level->loop.marker,
		.data = level->loop.bytecode,
		.function = is_by_name(tracker) ? NULL : level->loop.function,
	};
	int r = count_new(tracker->job->control, &request, instant_at(tracker, now_ns),
	                  &level->count);

	tracker->armed_ns = now_ns;
	if (r >= 0) {
		tracker->counted[tracker->n_counted++] = level;
		level->verdict = (struct verdict){ .kind = VERDICT_SILENT };
		if (tracker->main && level_body(level) &&
		    level_body(level) == level_body(tracker->main) &&
		    !level_encloses(level, tracker->main) && !level_encloses(tracker->main, level))
			count_inherit(level->count, tracker->main->count);
	} else if (tracker->n_counted > 0) {
		level->retry_ns = now_ns + (REST_NS << REST_DOUBLINGS_MAX);
	} else if (r == -EOPNOTSUPP || r == -EACCES) {
		go_blind(tracker, "the kernel refuses breakpoints", UINT64_MAX);
	} else if (r == -ENOSPC) {
		go_blind(tracker, "no debug register is free",
		         now_ns + (REST_NS << REST_DOUBLINGS_MAX));
	} else if (r != -ESRCH) {
		go_blind(tracker, "a breakpoint could not be set", now_ns + REST_NS);
	}
}

static bool is_among(struct level *const *levels, size_t n, const struct level *level)
{
	FOREACH(other, levels, n)
		if (*other == level)
			return true;
	return false;
}

static void recount(struct tracker *tracker, uint64_t now_ns, const struct marker_budget *budget)
{
	struct levels levels = levels_of(tracker);
	struct level *wanted[COUNTED_MAX];
	size_t n = schedule_counts(&levels, wanted);

	for (size_t i = tracker->n_counted; i-- > 0;)
		if (!is_among(wanted, n, tracker->counted[i]))
			release(tracker, i);
	if (budget->spent && now_ns - tracker->armed_ns < REST_NS)
		return;

	FOREACH(level, wanted, n)
		if (!(*level)->count && tracker->state != TRACKER_BLIND)
			arm(tracker, *level, now_ns);
}

/* Returns why the level cannot be counted any more, or NULL. */
static const char *tend(struct tracker *tracker, struct level *level, struct instant now,
                        const struct marker_budget *budget)
{
	struct count *count = level->count;
	struct image *image = tracker->nest.image;
	double affordable_ns = budget->hit_ns / budget->share;
	double earned = (double)less_by(now.own_ns, count->tended.own_ns) / (affordable_ns + 1);

	level->in_bursts = level->verdict.n_rounds > 0 &&
	                   level->verdict.mean_ns < count->parts * affordable_ns;
	level->counted_ns += less_by(now.own_ns, count->tended.own_ns);
	count->tended = now;
	if (count->kind == MARK_GIVEN_UP)
		return "its Python loop has no count, and a watchpoint would slow the job on this CPU";
	if (level == tracker->main && level->verdict.open_ns > 2 * level->verdict.longest_ns &&
	    !image->holds(image, &level->loop))
		return "the marker's code was unmapped";
	if (probe_tend(&count->probe, level->in_bursts ? BURSTS_PART * earned : earned) < 0)
		return "its breakpoint was taken away";
	return NULL;
}

/* Where its rounds may have been the steps, no loop within it must pass for them. */
static void do_without(struct tracker *tracker, struct level *level, const char *reason)
{
	bool outermost = !tracker->main && level->hit_ns > 0 && !verdict_rejects(&level->verdict);

	for (const struct level *outer = level->parent; outer; outer = outer->parent)
		outermost &= !verdict_ticks(&outer->verdict) || verdict_rejects(&outer->verdict);
	if (outermost && level_is_steady(level))
		go_blind(tracker, reason, UINT64_MAX);
	level->retry_ns = UINT64_MAX;
	level->verdict = (struct verdict){ .kind = VERDICT_NONE };
}

static void tend_all(struct tracker *tracker, uint64_t now_ns, const struct marker_budget *budget)
{
	for (size_t i = tracker->n_counted; i-- > 0;) {
		struct level *level = tracker->counted[i];
		const char *reason = tend(tracker, level, instant_at(tracker, now_ns), budget);

		if (!reason)
			continue;
		if (level == tracker->main)
			stop_tracking(tracker, reason, now_ns);
		if (level->count->kind == MARK_GIVEN_UP)
			do_without(tracker, level, reason);
		release(tracker, i);
		level->held_ns = 0;
		if (is_by_name(tracker))
			nest_done(&tracker->nest);
	}
}

static const char *why_searching(const struct tracker *tracker)
{
	const struct level *outermost = NULL;

	if (is_by_name(tracker))
		return "the function that --marker names has not run twice yet";

	FOREACH(level, tracker->nest.levels, tracker->nest.n_levels)
		if ((*level)->held_ns >= HOLD_TO_COUNT_NS && verdict_ticks(&(*level)->verdict) &&
		    (!outermost || level_encloses(*level, outermost)))
			outermost = *level;
	if (!outermost)
		return "no loop in its code has gone round for long";
	if (outermost->verdict.kind == VERDICT_HOT)
		return "the rounds of its outermost loop are too short to count";
	if (outermost->verdict.kind == VERDICT_UNLIKE)
		return "the rounds of its outermost loop differ too much in length or in code";
	return "too few rounds of its outermost loop have been alike so far";
}

void tracker_follow(struct tracker *tracker, struct level *level, const char *reason,
                    uint64_t now_ns, const struct marker_budget *budget)
{
	tracker->hit_ns = budget->hit_ns;
	if (tracker->state == TRACKER_BLIND)
		return;

	if (tracker->main && level != tracker->main && !level_encloses(level, tracker->main))
		stop_tracking(tracker, reason ?: why_it_ended(tracker, level), now_ns);
	if (level && level != tracker->main)
		start_tracking(tracker, level, now_ns);
	if (tracker->main)
		admit_peers(tracker, now_ns);
	announce(tracker, now_ns, false);

	FOREACH(counted, tracker->counted, tracker->n_counted)
		if (has_iterations(tracker, *counted))
			steps_from_hits(*counted, tracker->reporter);

	recount(tracker, now_ns, budget);
	tend_all(tracker, now_ns, budget);
	while (tracker->state == TRACKER_BLIND && tracker->n_counted > 0)
		release(tracker, 0);
	if (tracker->main)
		set_waking(tracker, tracker->main->period_ns >= budget->wake_every_ns);
	if (tracker->state != TRACKER_BLIND)
		tracker->reason = tracker->main ? NULL : reason ?: why_searching(tracker);
}

void tracker_finish(struct tracker *tracker, const char *reason, uint64_t now_ns)
{
	struct announcement announcement;

	if (tracker->main) {
		steps_end(tracker->main, tracker->reporter);
		line_settle(&tracker->main->line, tracker->reporter);
		announce(tracker, now_ns, true);
	}
	if (!reason)
		return;

	if (tracker->main)
		stop_tracking(tracker, reason, now_ns);
	announcement = announcement_at(tracker, now_ns);
	FOREACH(level, tracker->nest.levels, tracker->nest.n_levels)
		if ((*level)->line.live)
			announce_loss(&announcement, *level, reason);
}

bool tracker_is_busy(const struct tracker *tracker)
{
	if (tracker->main && tracker->main->entered_ns == 0 && !is_by_name(tracker) &&
	    !tracker->main->takes_turns && !tracker->asleep_ns)
		return true;

	FOREACH(entry, tracker->counted, tracker->n_counted) {
		const struct level *level = *entry;

		if (!tracker->main ? verdict_ticks(&level->verdict)
		                   : !level->takes_turns && choice_is_peer(tracker->main, level))
			return true;
	}
	return false;
}
