/* SPDX-License-Identifier: MIT */

/*
 * The main thread's loop comes first, however little that thread does: it is the one that hands out
 * the work of a pool or a device. Then comes that of the busiest thread, and last the fallback's.
 */

#include "analysis/loop/detectors.h"
#include "analysis/loop/fallback.h"
#include "analysis/loop/leader.h"
#include <math.h>

#define SEARCH_HZ 100.0

/* Enough to see a loop end, and to keep phases and regions current. */
#define CALM_HZ 40.0

#define TICK_BUSY_NS (50 * NS_PER_MS)
#define TICK_CALM_NS (250 * NS_PER_MS)

/* A main thread with less of the process's latest samples does no work of its own. */
#define WORKING_SHARE 0.05

enum {
	MAIN_THREAD,
	BUSY_THREAD,
	THREADS
};

struct detectors {
	struct loop_job *job;
	struct reporter *reporter;
	struct image *image;
	pid_t pid;

	struct leader leader;
	double recent_samples;
	double recent_main_samples;
	uint64_t main_thread_woke_ns;
	pid_t worker; /* the last other thread that was sampled */
	uint64_t worker_woke_ns;
	struct tracker *trackers[THREADS]; /* each is made when it is first needed */
	struct fallback fallback;          /* on the busiest thread */
	const char *suspended;             /* why */
	bool thrifty;
};

struct detectors *detectors_new(struct loop_job *job, struct reporter *reporter,
                                struct image *image, pid_t pid)
{
	struct detectors *detectors = malloc(sizeof(*detectors));

	if (!detectors)
		return NULL;

	*detectors = (struct detectors){
		.job = job,
		.reporter = reporter,
		.image = image,
		.pid = pid,
		.fallback.reporter = reporter,
	};
	leader_init(&detectors->leader, pid);
	return detectors;
}

void detectors_free(struct detectors *detectors)
{
	if (!detectors)
		return;

	FOREACH(tracker, detectors->trackers, THREADS)
		tracker_free(*tracker);
	fallback_done(&detectors->fallback);
	leader_done(&detectors->leader);
	free(detectors);
}

static struct tracker *tracker_of(struct detectors *detectors, pid_t tid)
{
	struct tracker **tracker =
		&detectors->trackers[tid == detectors->pid ? MAIN_THREAD : BUSY_THREAD];

	if (!detectors->job->control || (tid != detectors->pid && tid != detectors->leader.tid))
		return NULL;
	if (!*tracker)
		*tracker = tracker_new(detectors->job, detectors->reporter, detectors->image,
		                       detectors->pid, tid);
	return *tracker;
}

static void drop_tracker(struct detectors *detectors, size_t which, const char *reason,
                         uint64_t now_ns)
{
	if (detectors->trackers[which])
		tracker_finish(detectors->trackers[which], reason, now_ns);
	tracker_free(TAKE_PTR(detectors->trackers[which]));
}

static const struct tracker *speaker(const struct detectors *detectors)
{
	FOREACH(tracker, detectors->trackers, THREADS)
		if (*tracker && (*tracker)->main)
			return *tracker;
	return NULL;
}

static const struct tracker *leading_tracker(const struct detectors *detectors)
{
	return detectors
	        ->trackers[detectors->leader.tid == detectors->pid ? MAIN_THREAD : BUSY_THREAD];
}

static void change_leader(struct detectors *detectors, const char *reason, uint64_t now_ns)
{
	drop_tracker(detectors, BUSY_THREAD, reason, now_ns);
	fallback_restart(&detectors->fallback, reason);
}

static void weigh_threads(struct detectors *detectors, const struct sample *sample)
{
	detectors->recent_samples += 1 - detectors->recent_samples / RECENT_SAMPLES;
	detectors->recent_main_samples +=
		(sample->tid == detectors->pid) - detectors->recent_main_samples / RECENT_SAMPLES;
	if (sample->tid != detectors->pid)
		detectors->worker = sample->tid;
}

void detectors_sample(struct detectors *detectors, const struct sample *sample,
                      const struct stack *stack)
{
	const struct tracker *busy = detectors->trackers[BUSY_THREAD];
	struct tracker *tracker;

	if (sample->memory_only || detectors->suspended)
		return;

	if (!sample->asleep) {
		weigh_threads(detectors, sample);
		if (leader_sample(&detectors->leader, sample,
		                  busy && busy->main && !busy->main->verdict.outgrown))
			change_leader(detectors, "another thread does the work now",
			              sample->time_ns);
	}

	tracker = tracker_of(detectors, sample->tid);
	if (tracker)
		tracker_sample(tracker, sample, stack);
	if (sample->tid == detectors->leader.tid && !sample->asleep && !speaker(detectors))
		fallback_sample(&detectors->fallback, sample, stack);
}

void detectors_record(struct detectors *detectors, const struct record *record)
{
	if (record->type == RECORD_EXIT) {
		if (leader_exit(&detectors->leader, record->tid))
			change_leader(detectors, "its thread has ended", record->time_ns);
		return;
	}
	if (detectors->suspended)
		return;

	if (record->type == RECORD_WAIT && record->tid == detectors->pid && record->wait.blocked_ns)
		detectors->main_thread_woke_ns = record->time_ns;
	if (record->type == RECORD_WAIT && record->tid == detectors->worker &&
	    record->wait.blocked_ns)
		detectors->worker_woke_ns = record->time_ns;
	FOREACH(tracker, detectors->trackers, THREADS)
		if (*tracker && record->type != RECORD_GAP && record->tid == (*tracker)->tid)
			tracker_record(*tracker, record);
	if (record->type != RECORD_MARK && !speaker(detectors) &&
	    (record->type == RECORD_GAP || record->tid == detectors->leader.tid))
		fallback_record(&detectors->fallback, record);
}

/*
 * A main thread that leaves the work to others may drive them, or only report on them. It drives
 * them if the program counts its rounds, or if they have to wait for it.
 */
static bool drives(const struct detectors *detectors, const struct level *level, bool bystander,
                   uint64_t now_ns)
{
	if (level->total > 0 || *detectors->job->symbol)
		return true;
	return !bystander &&
	       (detectors->recent_main_samples >= WORKING_SHARE * detectors->recent_samples ||
	        now_ns - detectors->worker_woke_ns < 2 * level->period_ns + TICK_CALM_NS);
}

/* Whoever loses the lead goes first, so that there never are two main loops. */
static void tick_trackers(struct detectors *detectors, uint64_t now_ns, bool bystander,
                          const struct marker_budget *budget)
{
	struct tracker *main = tracker_of(detectors, detectors->pid);
	struct tracker *busy = detectors->trackers[BUSY_THREAD];
	struct level *of_main = main ? tracker_propose(main, now_ns) : NULL;
	struct level *of_busy = busy && !bystander ? tracker_propose(busy, now_ns) : NULL;
	const char *refusal = NULL;

	if (of_main && ((of_busy && of_main->verdict.outgrown) ||
	                ((of_main != main->main || !of_main->verdict.outgrown) &&
	                 !drives(detectors, of_main, bystander, now_ns)))) {
		of_main = NULL;
		refusal = "another thread does the work now";
	}
	if (of_main || of_busy)
		fallback_restart(&detectors->fallback, "replaced");

	if (of_main && !of_main->verdict.outgrown) {
		drop_tracker(detectors, BUSY_THREAD, "it only serves the main thread's loop",
		             now_ns);
		busy = NULL;
	}
	if (main)
		tracker_follow(main, of_main, refusal, now_ns, budget);
	if (!busy || bystander)
		return;

	/* A main thread that keeps waking may have a loop that no sample has shown yet. */
	busy->confidence_max =
		detectors->main_thread_woke_ns + TICK_CALM_NS > now_ns && !*detectors->job->symbol
			? CONFIDENCE_IN_DOUBT
			: 1;
	tracker_follow(busy, of_busy, NULL, now_ns, budget);
}

void detectors_tick(struct detectors *detectors, uint64_t now_ns, enum standing standing,
                    const struct marker_budget *budget)
{
	struct marker_budget for_markers = *budget;
	bool bystander = standing == STANDING_BYSTANDER;
	const struct tracker *leading;

	if (tracker_of(detectors, detectors->pid))
		detectors->trackers[MAIN_THREAD]->confidence_max =
			standing == STANDING_FORK ? CONFIDENCE_IN_DOUBT : 1;

	/* Counting is cheap, so it is the last thing to save on. */
	detectors->suspended = NULL;
	for_markers.spent &= bystander || detectors_exhausted(detectors);
	detectors->thrifty = for_markers.spent;
	tick_trackers(detectors, now_ns, bystander, &for_markers);
	if (speaker(detectors) || bystander)
		return;

	leading = leading_tracker(detectors);
	if (!detectors->job->control || (leading && leading->state == TRACKER_BLIND))
		effort_go_blind(&detectors->fallback.effort);
	fallback_tick(&detectors->fallback, now_ns, budget->spent);
}

void detectors_suspend(struct detectors *detectors, const char *reason, uint64_t now_ns)
{
	if (detectors->suspended)
		return;

	drop_tracker(detectors, MAIN_THREAD, reason, now_ns);
	change_leader(detectors, reason, now_ns);
	detectors->suspended = reason;
}

void detectors_finish(struct detectors *detectors, uint64_t now_ns)
{
	FOREACH(tracker, detectors->trackers, THREADS)
		if (*tracker)
			tracker_finish(*tracker, NULL, now_ns);
	fallback_finish(&detectors->fallback, now_ns);
}

const struct line *detectors_main(const struct detectors *detectors)
{
	const struct tracker *tracker = speaker(detectors);

	if (tracker)
		return &tracker->main->line;
	return detectors->fallback.line.live ? &detectors->fallback.line : NULL;
}

bool detectors_prompt(const struct detectors *detectors)
{
	return speaker(detectors) && speaker(detectors)->waking;
}

bool detectors_exhausted(const struct detectors *detectors)
{
	return detectors->suspended || effort_exhausted(&detectors->fallback.effort);
}

const char *detectors_reason(const struct detectors *detectors)
{
	const struct tracker *leading = leading_tracker(detectors);
	const struct fallback *fallback = &detectors->fallback;

	if (detectors->suspended || speaker(detectors))
		return detectors->suspended;
	if (leading && (leading->state == TRACKER_BLIND || *detectors->job->symbol))
		return leading->reason;
	if (fallback->line.live)
		return leading ? "no loop could be read from its code" : NULL;
	if (fallback->effort.blind || !leading)
		return fallback_reason(fallback);
	return leading->reason;
}

pid_t detectors_leader(const struct detectors *detectors)
{
	return speaker(detectors) ? speaker(detectors)->tid : detectors->leader.tid;
}

struct demand detectors_demand(const struct detectors *detectors)
{
	const struct fallback *fallback = &detectors->fallback;
	const struct tracker *leading = speaker(detectors) ?: leading_tracker(detectors);
	bool young = !detectors_main(detectors) && !detectors_exhausted(detectors);
	struct demand demand = {
		.rate_hz = young ? SEARCH_HZ : CALM_HZ,
		.urgency = young ? URGENCY_SEARCHING : URGENCY_STEADY,
		.stacks = leading && leading->state != TRACKER_BLIND,
		.tick_ns = young && !detectors->thrifty ? 2 * TICK_BUSY_NS : TICK_CALM_NS,
	};

	if (leading && tracker_is_busy(leading) && !detectors->thrifty)
		demand.tick_ns = TICK_BUSY_NS;
	if (speaker(detectors))
		return demand;

	if (fallback_rate_hz(fallback) > demand.rate_hz) {
		demand.rate_hz = fallback_rate_hz(fallback);
		demand.urgency = fallback_may_borrow(fallback) ? URGENCY_VITAL : URGENCY_LEARNING;
		demand.stacks &= demand.rate_hz <= 2 * SEARCH_HZ;
	}
	if (fallback->line.live || fallback->effort.rate_hz > 0)
		demand.tick_ns = MIN(demand.tick_ns, 2 * TICK_BUSY_NS);
	return demand;
}
