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
#define CALM_HZ 50.0

#define TICK_BUSY_NS (50 * NS_PER_MS)
#define TICK_CALM_NS (250 * NS_PER_MS)

/* A main thread with less of the process's latest samples than this only reports on the others. */
#define MONITOR_SAMPLES 1000
#define MONITOR_SHARE (2.0 / MONITOR_SAMPLES)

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
	double main_thread_share;
	uint64_t main_thread_woke_ns;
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

void detectors_sample(struct detectors *detectors, const struct sample *sample,
                      const struct stack *stack)
{
	const struct tracker *busy = detectors->trackers[BUSY_THREAD];
	struct tracker *tracker;

	if (sample->memory_only || detectors->suspended)
		return;

	detectors->main_thread_share +=
		((sample->tid == detectors->pid) - detectors->main_thread_share) / MONITOR_SAMPLES;
	if (leader_sample(&detectors->leader, sample,
	                  busy && busy->main && !busy->main->verdict.outgrown))
		change_leader(detectors, "another thread does the work now", sample->time_ns);

	tracker = tracker_of(detectors, sample->tid);
	if (tracker)
		tracker_sample(tracker, sample, stack);
	if (sample->tid == detectors->leader.tid && !speaker(detectors))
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
	FOREACH(tracker, detectors->trackers, THREADS)
		if (*tracker && record->type != RECORD_GAP && record->tid == (*tracker)->tid)
			tracker_record(*tracker, record);
	if (record->type != RECORD_MARK && !speaker(detectors) &&
	    (record->type == RECORD_GAP || record->tid == detectors->leader.tid))
		fallback_record(&detectors->fallback, record);
}

/* Whoever loses the lead goes first, so that there never are two main loops. */
static void tick_trackers(struct detectors *detectors, uint64_t now_ns,
                          const struct marker_budget *budget)
{
	struct tracker *main = tracker_of(detectors, detectors->pid);
	struct tracker *busy = detectors->trackers[BUSY_THREAD];
	struct level *of_main = main ? tracker_propose(main, now_ns) : NULL;
	struct level *of_busy = busy ? tracker_propose(busy, now_ns) : NULL;
	const char *refusal = NULL;

	if (of_main && of_busy &&
	    (detectors->main_thread_share < MONITOR_SHARE || of_main->verdict.outgrown)) {
		of_main = NULL;
		refusal = "another thread does the work now";
	}
	if (of_main || of_busy)
		fallback_restart(&detectors->fallback, "replaced");

	if (of_main) {
		drop_tracker(detectors, BUSY_THREAD, "it only serves the main thread's loop",
		             now_ns);
		busy = NULL;
	}
	if (main)
		tracker_follow(main, of_main, refusal, now_ns, budget);
	if (!busy)
		return;

	/* A main thread that keeps waking may have a loop that no sample has shown yet. */
	busy->confidence_max =
		detectors->main_thread_woke_ns + TICK_CALM_NS > now_ns && !*detectors->job->symbol
			? CONFIDENCE_IN_DOUBT
			: 1;
	tracker_follow(busy, of_busy, NULL, now_ns, budget);
}

void detectors_tick(struct detectors *detectors, uint64_t now_ns,
                    const struct marker_budget *budget)
{
	const struct tracker *leading;

	detectors->suspended = NULL;
	detectors->thrifty = budget->spent;
	tick_trackers(detectors, now_ns, budget);
	if (speaker(detectors))
		return;

	leading = leading_tracker(detectors);
	if (!detectors->job->control || (leading && leading->state == TRACKER_BLIND))
		effort_go_blind(&detectors->fallback.effort);
	fallback_tick(&detectors->fallback, now_ns,
	              budget->spent && !detectors->fallback.effort.blind);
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
	return effort_exhausted(&detectors->fallback.effort);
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
		.urgency = young ? URGENCY_LEARNING : URGENCY_STEADY,
		.stacks = leading && leading->state != TRACKER_BLIND && !*detectors->job->symbol,
		.tick_ns = young && !detectors->thrifty ? 2 * TICK_BUSY_NS : TICK_CALM_NS,
	};

	if (leading && tracker_is_busy(leading) && !detectors->thrifty)
		demand.tick_ns = TICK_BUSY_NS;
	if (speaker(detectors))
		return demand;

	if (fallback_rate_hz(fallback) > demand.rate_hz) {
		demand.rate_hz = fallback_rate_hz(fallback);
		demand.urgency = fallback->effort.blind ? URGENCY_VITAL : URGENCY_LEARNING;
		demand.stacks &= demand.rate_hz <= 2 * SEARCH_HZ;
	}
	if (fallback->line.live || demand.urgency == URGENCY_VITAL)
		demand.tick_ns = MIN(demand.tick_ns, 2 * TICK_BUSY_NS);
	return demand;
}
