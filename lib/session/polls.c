/* SPDX-License-Identifier: MIT */
#include "session/polls.h"
#include "stats/bracket.h"
#include "target/python/python.h"
#include "util/clock.h"
#include <errno.h>
#include <math.h>

/* Of the budget. They stand in for hits, which would have as much. */
#define READINGS_PART 0.36

/* A job that mostly waits, as for a device, has the allowance of so many cores all the same. */
#define CORES_MIN 0.5

/* Beside the reading itself, for waking up to it. */
#define WAKE_COST_NS (20 * NS_PER_US)

/* So much time's allowance can be saved up, for a new loop or around a boundary. */
#define SAVINGS_NS (2 * NS_PER_S)

#define WAIT_MIN_NS (2 * NS_PER_MS)
#define WAIT_MAX_NS (250 * NS_PER_MS)

/* So many readings within a loop that give no count show that it has none. */
#define UNCOUNTED_READINGS 3

/* A loop that is entered anew at most readings goes round unseen. */
#define REENTRIES_MAX 3

/* A thread that runs for less of the time takes its steps in bursts, which readings would blur. */
#define WAITING_SHARE 0.4
#define WAITING_NS (500 * NS_PER_MS)

/* Any rounds look alike when a reading spans so many. So a watchpoint times them for a while first.
 */
#define BLURRED_ROUNDS 3
#define BLURRED_ROUND_MIN_NS (20 * NS_PER_US)
#define BLURRED_ROUND_MAX_NS (4 * NS_PER_MS)
#define TRIAL_ROUNDS 160
#define TRIAL_MIN_NS (400 * NS_PER_MS)

/* A watchpoint is given up once copies have taken this share of the time, and this long in all. */
#define HARM_SHARE 0.01
#define HARM_NS (60 * NS_PER_MS)

struct poll {
	struct marker_request request; /* `hits` are those that are left */
	enum {
		POLL_READING,
		POLL_WATCHING,
		POLL_GIVEN_UP,
	} state;
	bool wake;
	uint64_t armed_ns;
	uint64_t since_ns; /* that, or the end of the latest break */
	uint64_t due_ns;

	struct bracket bracket; /* zeros before the first reading */
	struct progress last;
	bool inside; /* `last` is of a reading since `bracket` began */
	bool has_count;
	unsigned uncounted;
	unsigned reentries;

	uint64_t cpu_ns; /* of its thread, as sampled since `since_ns` */
	uint64_t sampled_ns;
	double harm_ns; /* beyond HARM_SHARE */
	bool harmful;
	uint64_t trial_ns;   /* how long a trial is to last; 0 while none is needed */
	uint64_t watched_ns; /* since when; 0 for never */
	bool gap_untold; /* a watch has ended, and only an estimated hit shows that some were missed
	                  */
};

struct polls {
	struct live *live;
	struct pipeline *pipeline;
	struct map by_id;
	double share;
	double cores; /* that the job has kept busy of late */
	uint64_t sampled_ns;
	uint64_t paid_ns; /* until when the allowance is spent */
};

static void tell(struct polls *polls, const struct poll *poll, uint64_t time_ns,
                 struct record_mark mark)
{
	mark.marker = poll->request.id;
	live_add(polls->live, &(struct record){ RECORD_MARK, time_ns, poll->request.pid,
	                                        poll->request.tid, .mark = mark });
}

static void stop_watching(struct polls *polls, struct poll *poll)
{
	breakpoints_clear(live_breakpoints(polls->live), poll->request.id);
	poll->harmful |= poll->harm_ns > HARM_NS || poll->watched_ns == 0;
	polls->paid_ns = MIN(polls->paid_ns, poll->due_ns);
	poll->state = poll->has_count ? POLL_READING : POLL_GIVEN_UP;
	poll->bracket = (struct bracket){ 0 };
	poll->gap_untold = true;
	if (poll->state == POLL_GIVEN_UP)
		tell(polls, poll, clock_ns(CLOCK_MONOTONIC),
		     (struct record_mark){ .kind = MARK_GIVEN_UP });
}

static void start_watching(struct polls *polls, struct poll *poll)
{
	poll->state = POLL_WATCHING;
	poll->watched_ns = 0;
	if (breakpoints_set(live_breakpoints(polls->live), &poll->request) < 0)
		stop_watching(polls, poll);
	poll->watched_ns = clock_ns(CLOCK_MONOTONIC);
	breakpoints_wake(live_breakpoints(polls->live), poll->request.id, poll->wake);
}

/* Samples come late, so only the time up to the latest counts. */
static bool mostly_waits(const struct poll *poll)
{
	uint64_t span_ns = less_by(poll->sampled_ns, poll->since_ns);

	return span_ns > WAITING_NS && (double)poll->cpu_ns < WAITING_SHARE * (double)span_ns;
}

static bool needs_watching(const struct poll *poll, uint64_t now_ns)
{
	if (poll->harmful || poll->harm_ns > HARM_NS)
		return false;
	return !poll->has_count || mostly_waits(poll) ||
	       (poll->trial_ns &&
	        (!poll->watched_ns || now_ns < poll->watched_ns + poll->trial_ns));
}

static void note_sample(void *context, const struct sample *sample)
{
	struct polls *polls = context;

	polls->cores *= exp(-(double)less_by(sample->time_ns, polls->sampled_ns ?: UINT64_MAX) /
	                    SAVINGS_NS);
	polls->cores += (double)sample->weight_ns / SAVINGS_NS;
	polls->sampled_ns = MAX(polls->sampled_ns, sample->time_ns);

	MAP_FOREACH(struct poll, poll, &polls->by_id) {
		uint64_t elapsed_ns = less_by(sample->time_ns, poll->sampled_ns ?: poll->since_ns);

		if (poll->request.tid != sample->tid)
			continue;
		poll->cpu_ns += sample->weight_ns;
		poll->sampled_ns = sample->time_ns;
		if (poll->state != POLL_WATCHING)
			continue;
		poll->harm_ns += (double)sample->copying * sample->weight_ns -
		                 HARM_SHARE * (double)elapsed_ns;
		poll->harm_ns = fmax(poll->harm_ns, -(double)HARM_NS);
		if (!needs_watching(poll, sample->time_ns))
			stop_watching(polls, poll);
	}
}

struct polls *polls_new(struct live *live, struct pipeline *pipeline, double budget)
{
	struct polls *polls = malloc(sizeof(*polls));

	if (!polls)
		return NULL;

	pipeline_observe(pipeline, note_sample, polls);
	*polls = (struct polls){
		.live = live,
		.pipeline = pipeline,
		.by_id = MAP_OF(struct poll),
		.share = READINGS_PART * budget,
		.cores = 1,
	};
	return polls;
}

void polls_free(struct polls *polls)
{
	if (polls)
		map_done(&polls->by_id);
	free(polls);
}

bool polls_has(const struct polls *polls, uint64_t id)
{
	return polls && map_find(&polls->by_id, id);
}

int polls_set(struct polls *polls, const struct marker_request *request)
{
	struct poll *poll = map_ensure(&polls->by_id, request->id);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!poll)
		return -ENOMEM;
	*poll = (struct poll){
		.request = *request, .armed_ns = now_ns, .since_ns = now_ns, .due_ns = now_ns
	};
	return 0;
}

int polls_extend(struct polls *polls, uint64_t id, uint32_t hits)
{
	struct poll *poll = map_find(&polls->by_id, id);
	bool ran_out = poll->request.hits == 0;

	if (poll->state == POLL_WATCHING) {
		poll->request.hits = MARKER_HITS_MAX; /* should it go back to readings */
		return breakpoints_extend(live_breakpoints(polls->live), id, hits);
	}

	poll->request.hits += hits;
	if (ran_out) {
		poll->bracket = (struct bracket){ 0 };
		poll->cpu_ns = 0;
		poll->due_ns = poll->since_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return ran_out;
}

void polls_wake(struct polls *polls, uint64_t id, bool wake)
{
	((struct poll *)map_find(&polls->by_id, id))->wake = wake;
	breakpoints_wake(live_breakpoints(polls->live), id, wake);
}

void polls_clear(struct polls *polls, uint64_t id)
{
	breakpoints_clear(live_breakpoints(polls->live), id);
	map_remove(&polls->by_id, id);
}

static uint64_t within_entry(const struct progress *progress)
{
	return progress->rounds_per_entry ? progress->rounds % progress->rounds_per_entry
	                                  : progress->rounds;
}

/* An entry that has ended ran to its bound, if there has been the time for that. */
static uint64_t rest_of_entry(const struct poll *poll, uint64_t now_ns)
{
	const struct progress *last = &poll->last;
	uint64_t rest = less_by(last->rounds_per_entry, within_entry(last) + 1);
	double open_ns = (double)(now_ns - poll->bracket.boundary_ns);

	return poll->inside && !last->total_is_limit && poll->bracket.period_ns > 0 &&
	                       (double)rest * poll->bracket.period_ns <= 2 * open_ns
	               ? rest
	               : 0;
}

/* Whether the rounds between two readings are their difference. */
static bool follows(const struct progress *now, const struct progress *last)
{
	if (now->from_start && last->from_start && !now->total_is_limit)
		return true;
	return now->rounds >= last->rounds &&
	       now->rounds - within_entry(now) == last->rounds - within_entry(last);
}

static uint64_t rounds_begun(struct poll *poll, const struct progress *now, uint64_t now_ns)
{
	if (poll->inside && follows(now, &poll->last)) {
		poll->reentries -= poll->reentries > 0;
		return less_by(now->rounds, poll->last.rounds);
	}
	poll->reentries = MIN(poll->reentries + 2, 2 * REENTRIES_MAX);
	return rest_of_entry(poll, now_ns) + within_entry(now) + 1;
}

/* Hits all at once say that the rounds are too short to count. */
static bool make_hits(struct polls *polls, struct poll *poll, uint64_t rounds, uint64_t now_ns)
{
	double spacing_ns = bracket_place(&poll->bracket, now_ns, rounds);
	bool any = rounds > 0;

	if (any && poll->reentries > REENTRIES_MAX) {
		rounds = poll->request.hits;
		spacing_ns = 0;
	}
	if (rounds >= BLURRED_ROUNDS && !poll->trial_ns && spacing_ns > BLURRED_ROUND_MIN_NS &&
	    spacing_ns < BLURRED_ROUND_MAX_NS && now_ns < poll->armed_ns + TRIAL_MIN_NS)
		poll->trial_ns = MAX((uint64_t)(TRIAL_ROUNDS * spacing_ns), TRIAL_MIN_NS);
	poll->gap_untold &= !any;
	for (; rounds-- > 0 && poll->request.hits > 0; poll->request.hits--)
		tell(polls, poll,
		     poll->bracket.boundary_ns - (uint64_t)(spacing_ns * (double)rounds),
		     (struct record_mark){ .kind = MARK_ESTIMATED,
		                           .rounds = less_by(poll->last.rounds, rounds) });
	return any;
}

/* The thread runs on while it is read, so what looks like an end is believed only if it stays. */
static enum py_place read_place(struct polls *polls, const struct poll *poll, struct progress *ret)
{
	struct space *space = pipeline_space(polls->pipeline, poll->request.pid);
	struct code_loop loop = { .function = poll->request.function,
		                  .marker = poll->request.address,
		                  .bytecode = true };
	enum py_place place =
		space ? python_place(space, poll->request.tid, &loop, ret) : PY_UNREAD;

	if (place == PY_AWAY || (place == PY_COUNTED && poll->inside && !follows(ret, &poll->last)))
		return python_place(space, poll->request.tid, &loop, ret) == place ? place
		                                                                   : PY_UNREAD;
	return place;
}

/* Returns whether there are new hits. */
static bool take_reading(struct polls *polls, struct poll *poll, uint64_t now_ns)
{
	struct progress progress = { 0 };
	enum py_place place = read_place(polls, poll, &progress);
	uint64_t rounds = 0;

	if (place == PY_UNCOUNTED && !poll->has_count && ++poll->uncounted == UNCOUNTED_READINGS)
		start_watching(polls, poll);
	if (place != PY_COUNTED && place != PY_AWAY)
		return false;

	if (poll->bracket.looked_ns == 0) {
		poll->bracket.looked_ns = now_ns;
		poll->inside = false;
	} else if (place == PY_AWAY) {
		rounds = rest_of_entry(poll, now_ns);
		poll->last.rounds += rounds;
	} else {
		rounds = rounds_begun(poll, &progress, now_ns);
	}
	if (place == PY_COUNTED) {
		if (poll->inside && rounds == 0)
			progress.rounds = poll->last.rounds;
		poll->last = progress;
		poll->inside = poll->has_count = true;
	}
	return make_hits(polls, poll, rounds, now_ns);
}

static struct poll *first_due(const struct polls *polls)
{
	struct poll *first = NULL;

	MAP_FOREACH(struct poll, poll, &polls->by_id)
		if (poll->state == POLL_READING && poll->request.hits > 0 &&
		    (!first || poll->due_ns < first->due_ns))
			first = poll;
	return first;
}

uint64_t polls_next_ns(const struct polls *polls)
{
	const struct poll *poll = first_due(polls);

	return poll ? MAX(poll->due_ns, polls->paid_ns) : UINT64_MAX;
}

bool polls_run(struct polls *polls)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), cost_ns = WAKE_COST_NS;
	bool wake = false;

	while (polls_next_ns(polls) <= now_ns) {
		struct poll *poll = first_due(polls);
		uint64_t began_ns = clock_ns(CLOCK_MONOTONIC), next_ns;

		wake |= take_reading(polls, poll, began_ns) && poll->wake;
		if (poll->has_count && poll->bracket.looked_ns >= now_ns &&
		    poll->request.hits > 0 && !poll->gap_untold && needs_watching(poll, now_ns))
			start_watching(polls, poll);
		next_ns =
			poll->bracket.looked_ns >= now_ns
				? bracket_next_look_ns(&poll->bracket, poll->since_ns)
				: now_ns + (now_ns - MAX(poll->bracket.looked_ns, poll->since_ns));
		poll->due_ns = CLAMP(next_ns, now_ns + WAIT_MIN_NS, now_ns + WAIT_MAX_NS);

		cost_ns += MIN(clock_ns(CLOCK_MONOTONIC) - began_ns,
		               WAIT_MIN_NS / 4); /* or we waited */
		polls->paid_ns =
			MAX(polls->paid_ns, less_by(now_ns, SAVINGS_NS)) +
			(uint64_t)((double)cost_ns / polls->share / fmax(polls->cores, CORES_MIN));
		cost_ns = 0;
	}
	return wake;
}
