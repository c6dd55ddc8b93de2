/* SPDX-License-Identifier: MIT */

/*
 * A step that is overdue is judged by what the process has done since the last one ended. It has
 * stalled if it hardly ran, if it ran on the spot, or if it runs the loop's code without getting
 * round. If it is busy with other code it has left the loop, and is judged again later. So is one
 * that has stalled: the stall ends with the next step, or when the process takes up other work.
 *
 * A pause that has ended, such as an evaluation or a checkpoint, is taken to come again. The next
 * of its kind, busy or blocked, may take twice as long before it is a stall.
 */

#include "analysis/health/stall.h"
#include "analysis/phase/calls.h"
#include "stats/stats.h"
#include "util/clock.h"
#include "util/hash.h"

/* A stall is told within 3 s or five steps. The margin is for the delay of records and ticks. */
#define PATIENCE_NS (2500 * NS_PER_MS)
#define PATIENCE_STEPS 4.5

/* How often a process that has left its loop is judged. */
#define RECHECK_NS (500 * NS_PER_MS)

#define STEPS_KEPT 64
#define STEPS_MIN 3

/* A slow step is routine once the kept steps hold so many, and may then take twice as long. */
#define ROUTINE_COUNT 3
#define ROUTINE_MARGIN 2

/* The process runs if it has this share of a core. */
#define RUNNING_SHARE 0.2

/* Running on the spot: the latest samples show no more functions and pages than this. */
#define SAMPLES_KEPT 64
#define SPOT_FUNCTIONS 8
#define SPOT_PAGES 12
#define PAGE_SHIFT 12

/* Fewer samples cannot show that many functions, and so cannot tell a spot from other work. */
#define REVIEW_SAMPLES (3 * (size_t)SPOT_FUNCTIONS)

#define CODE_BITS 4096

/* A function that has more of the steps' samples holds the loop, and all else that it does. */
#define PART_SHARE_MAX 0.9

/* What the process has done since it was last judged, or its last step ended. */
struct conduct {
	uint64_t start_ns;
	uint64_t cpu_ns;
	uint64_t waited_ns; /* for a core, by WAIT records */
	uint64_t runqueue_start_ns;
	size_t n_samples;
	size_t n_spinning;
	size_t n_familiar;
};

struct spot {
	const struct function *function;
	uint64_t page; /* 0 without an address */
};

struct stall {
	struct event_sink sink;
	struct event_stall event; /* describes the step that is under way */
	bool lost;

	double steps_ns[STEPS_KEPT];
	uint64_t n_steps;
	uint64_t pauses_ns[2]; /* the longest that were blocked, and busy, for a fair part */
	uint64_t step_cpu_ns;  /* since the last step */
	uint64_t overdue_ns;
	bool familiar[CODE_BITS]; /* functions that steps have run, by a hash */
	float within[CODE_BITS];  /* their samples within each function */
	float step_samples;
	bool astray; /* it is overdue, but busy with other code */

	struct spot spots[SAMPLES_KEPT]; /* of the latest samples */
	uint64_t n_spots;
	uint64_t n_spots_judged;
	bool steps_confined; /* as those of a small loop are, if samples have no addresses */

	uint64_t runqueue_ns; /* the leader's total, by USAGE records */
	struct conduct conduct;
};

struct stall *stall_new(const struct event_sink *sink)
{
	struct stall *stall = calloc(1, sizeof(*stall));

	if (stall)
		stall->sink = *sink;
	return stall;
}

void stall_free(struct stall *stall)
{
	free(stall);
}

static bool *stall_familiar(struct stall *stall, const struct sample *sample)
{
	return &stall->familiar[hash_u64(sample->function->code) % CODE_BITS];
}

static float *stall_within(struct stall *stall, const struct call *call)
{
	return &stall->within[hash_u64(call->function->code) % CODE_BITS];
}

/* A part that is quick in most steps has shown few of the functions that it calls. */
static bool stall_is_in_part(struct stall *stall, const struct call *call)
{
	while (call && !function_is_own(call->function))
		call = call->caller;
	return call && *stall_within(stall, call) > 0 &&
	       *stall_within(stall, call) < PART_SHARE_MAX * stall->step_samples;
}

static void stall_watch_from(struct stall *stall, uint64_t time_ns)
{
	stall->conduct =
		(struct conduct){ .start_ns = time_ns, .runqueue_start_ns = stall->runqueue_ns };
}

static void stall_emit(struct stall *stall, enum alert_state state, uint64_t now_ns)
{
	stall->event.state = state;
	stall->event.duration_ns = less_by(now_ns, stall->event.start_ns);
	event_emit(&stall->sink, &(struct event){ .type = EVENT_STALL, .stall = stall->event });
}

/* Whether the latest samples stay on one spot. Also gives their most frequent function. */
static bool stall_is_confined(const struct stall *stall, size_t n_samples,
                              const struct function **ret)
{
	size_t n = MIN(n_samples, SAMPLES_KEPT), functions = 0, pages = 0, most = 0;

	for (uint64_t i = stall->n_spots - n; i < stall->n_spots; i++) {
		const struct spot *spot = &stall->spots[i % SAMPLES_KEPT];
		size_t same_function = 0, same_page = 0;

		for (uint64_t later = i; later < stall->n_spots; later++) {
			same_function +=
				stall->spots[later % SAMPLES_KEPT].function == spot->function;
			same_page += stall->spots[later % SAMPLES_KEPT].page == spot->page;
		}
		functions += same_function == 1;
		pages += same_page == 1;
		if (same_function > most) {
			most = same_function;
			*ret = spot->function;
		}
	}
	return functions <= MIN(SPOT_FUNCTIONS, n / 3) && pages <= MIN(SPOT_PAGES, n / 3);
}

static void stall_remember(struct stall *stall, const struct step *step)
{
	uint64_t stopped_ns = step->usage ? step->usage->stopped_ns : 0;
	uint64_t duration_ns = less_by(step->end_ns - step->start_ns, stopped_ns) / step->count;

	if (step->index == 0) {
		stall->n_steps = 0;
		memset(stall->familiar, 0, sizeof(stall->familiar));
		memset(stall->within, 0, sizeof(stall->within));
		stall->step_samples = 0;
	}
	stall->steps_ns[stall->n_steps++ % STEPS_KEPT] = duration_ns;
	FOREACH(sample, step->samples, step->n_samples) {
		*stall_familiar(stall, sample) = true;
		stall->step_samples += sample->call != NULL;
		for (const struct call *call = sample->call; call; call = call->caller)
			++*stall_within(stall, call);
	}

	if (stall->n_spots - stall->n_spots_judged >= SAMPLES_KEPT) {
		const struct function *function;

		stall->steps_confined = stall_is_confined(stall, SAMPLES_KEPT, &function);
		stall->n_spots_judged = stall->n_spots;
	}
}

static void stall_learn_pause(struct stall *stall, const struct step *step, uint64_t pause_ns)
{
	double share = (double)stall->step_cpu_ns / (double)(pause_ns + 1);

	pause_ns = less_by(pause_ns, step->usage ? step->usage->stopped_ns : 0);
	if (share < 1 - RUNNING_SHARE)
		stall->pauses_ns[false] = MAX(stall->pauses_ns[false], pause_ns);
	if (share > RUNNING_SHARE)
		stall->pauses_ns[true] = MAX(stall->pauses_ns[true], pause_ns);
	stall->step_cpu_ns = stall->overdue_ns = 0;
}

/* From the end of the step before, which may be of another loop. */
static uint64_t stall_pause_before(const struct stall *stall, const struct step *step)
{
	uint64_t span_ns = step->end_ns - step->start_ns;

	if (stall->event.start_ns == 0)
		return span_ns / step->count;
	return less_by(step->start_ns, stall->event.start_ns) +
	       (stall->event.state ? span_ns : span_ns / step->count);
}

void stall_step(struct stall *stall, const struct step *step)
{
	uint64_t pause_ns = stall_pause_before(stall, step);

	if (stall->event.state == ALERT_BEGAN) {
		/* A boundary from before the stall may be final only now. */
		if (step->end_ns <= stall->event.start_ns + stall->event.duration_ns)
			return;
		stall_emit(stall, ALERT_ENDED, step->end_ns);
	}

	stall_remember(stall, step);
	stall_learn_pause(stall, step, pause_ns);
	stall->event = (struct event_stall){
		.loop = step->loop,
		.index = step->index + step->count,
		.start_ns = step->end_ns,
		.tid = step->leader,
		.longest_pause_ns = MAX(stall->event.longest_pause_ns, pause_ns),
	};
	stall->lost = false;
	stall_watch_from(stall, step->end_ns);
}

void stall_sample(struct stall *stall, const struct sample *sample)
{
	struct conduct *conduct = &stall->conduct;
	struct spot *spot = &stall->spots[stall->n_spots++ % SAMPLES_KEPT];

	stall->step_cpu_ns += sample->weight_ns;
	conduct->n_samples++;
	conduct->cpu_ns += sample->weight_ns;
	conduct->n_spinning += sample->spinning;
	conduct->n_familiar +=
		*stall_familiar(stall, sample) || stall_is_in_part(stall, sample->call);
	*spot = (struct spot){ .function = sample->function };
	FOREACH(access, sample->accesses, sample->n_accesses)
		spot->page += access->address >> PAGE_SHIFT;
}

static double stall_usual_ns(const struct stall *stall, double ret_sorted_ns[STEPS_KEPT])
{
	memcpy(ret_sorted_ns, stall->steps_ns, sizeof(stall->steps_ns));
	return stats_median(ret_sorted_ns, MIN(stall->n_steps, STEPS_KEPT));
}

/* A hold is a stall at once and for as long as it lasts. The step's patience then starts anew. */
static void stall_hold(struct stall *stall, const struct record *record)
{
	double sorted_ns[STEPS_KEPT];

	if (stall->event.state == ALERT_BEGAN)
		stall_emit(stall, ALERT_ENDED, record->time_ns);
	stall_watch_from(stall, record->time_ns);
	stall->overdue_ns = 0;
	if (!record->hold.activity || stall->n_steps == 0)
		return;

	stall->overdue_ns = record->time_ns;
	stall->astray = false;
	stall->event.cause =
		record->hold.activity == ACTIVITY_FROZEN ? STALL_FROZEN : STALL_STOPPED;
	stall->event.label = NULL;
	stall->event.usual_ns = stall_usual_ns(stall, sorted_ns);
	stall_emit(stall, ALERT_BEGAN, record->time_ns);
}

void stall_record(struct stall *stall, const struct record *record)
{
	if (record->type == RECORD_HOLD)
		stall_hold(stall, record);
	if ((uint64_t)record->tid != stall->event.tid)
		return;

	if (record->type == RECORD_WAIT)
		stall->conduct.waited_ns += record->wait.runqueue_ns;
	if (record->type == RECORD_USAGE && record->usage.has_thread) {
		if (stall->runqueue_ns == 0)
			stall->conduct.runqueue_start_ns = record->usage.runqueue_ns;
		stall->runqueue_ns = record->usage.runqueue_ns;
	}
}

void stall_loop_lost(struct stall *stall)
{
	stall->lost = true;
}

void stall_loop_void(struct stall *stall)
{
	stall->n_steps = stall->overdue_ns = 0;
}

/* Sets the event's cause and label. Returns false where the process is at other work. */
static bool stall_judge(struct stall *stall, uint64_t now_ns)
{
	const struct conduct *conduct = &stall->conduct;
	uint64_t span_ns = now_ns - conduct->start_ns;
	uint64_t queued_ns = less_by(stall->runqueue_ns, conduct->runqueue_start_ns);
	uint64_t unfinished_ns =
		conduct->start_ns == stall->event.start_ns ? stall->event.usual_ns : 0;
	const struct function *function = NULL;
	bool confined = stall_is_confined(stall, conduct->n_samples, &function);

	if (conduct->cpu_ns < RUNNING_SHARE * span_ns + unfinished_ns) {
		bool starved = MAX(queued_ns, conduct->waited_ns) > span_ns / 2;

		stall->event.label = NULL;
		stall->event.cause = starved ? STALL_STARVED : STALL_BLOCKED;
		return true;
	}

	bool familiar = conduct->n_familiar > conduct->n_samples / 2;
	bool was_running = stall->event.state == ALERT_BEGAN && stall->event.cause == STALL_RUNNING;
	bool stepping_unseen = stall->lost && !was_running && familiar && stall->steps_confined;

	if (conduct->n_spinning > conduct->n_samples * 0.8 || (confined && !stepping_unseen))
		stall->event.cause = STALL_SPINNING;
	else if (familiar && (!stall->lost || was_running))
		stall->event.cause = STALL_RUNNING;
	else
		return false;

	stall->event.label = function ? function->name : NULL;
	return true;
}

/* How long the step that is under way may take. Sets the event's usual_ns. */
static uint64_t stall_patience_ns(struct stall *stall)
{
	size_t n = MIN(stall->n_steps, STEPS_KEPT);
	double sorted_ns[STEPS_KEPT], patience_ns;

	stall->event.usual_ns = stall_usual_ns(stall, sorted_ns);
	patience_ns = MAX(PATIENCE_NS, PATIENCE_STEPS * stall->event.usual_ns);
	return MAX(patience_ns, ROUTINE_MARGIN * sorted_ns[n - ROUTINE_COUNT]);
}

static bool is_busy(enum stall_cause cause)
{
	return cause == STALL_SPINNING || cause == STALL_RUNNING;
}

/* Ends an open stall that no longer describes the process, and may begin one that does. */
static uint64_t stall_review(struct stall *stall, uint64_t now_ns)
{
	const struct conduct *conduct = &stall->conduct;
	struct event_stall told = stall->event, found;
	bool stalled;

	if (now_ns < conduct->start_ns + PATIENCE_NS)
		return conduct->start_ns + PATIENCE_NS;
	if (conduct->n_samples < REVIEW_SAMPLES &&
	    conduct->cpu_ns >= RUNNING_SHARE * (now_ns - conduct->start_ns))
		return now_ns + RECHECK_NS;

	stalled = stall_judge(stall, now_ns);
	found = stall->event;
	stall->event = told;
	stall_watch_from(stall, now_ns);
	if (stalled && is_busy(found.cause) == is_busy(told.cause))
		return now_ns + PATIENCE_NS;

	stall_emit(stall, ALERT_ENDED, now_ns);
	if (stalled) {
		stall->event = found;
		stall_emit(stall, ALERT_BEGAN, now_ns);
	}
	stall->overdue_ns = stalled ? now_ns : 0;
	return now_ns + RECHECK_NS;
}

void stall_describe(const struct stall *stall, struct condition *condition)
{
	const struct event_stall *event = &stall->event;

	if (stall->n_steps < STEPS_MIN && !stall->overdue_ns)
		return;

	condition->leader = (pid_t)event->tid;
	condition->step_ns = event->usual_ns;
	condition->pause_ns = event->longest_pause_ns;
	condition->stepped_ns = event->start_ns;
	condition->overdue_ns = stall->overdue_ns;
	condition->astray = stall->overdue_ns && stall->astray;
	condition->stuck = stall->overdue_ns && !stall->astray && is_busy(event->cause);
}

uint64_t stall_tick(struct stall *stall, uint64_t now_ns)
{
	uint64_t start_ns = stall->conduct.start_ns, due_ns;
	bool left = start_ns > stall->event.start_ns;

	if (stall->event.state == ALERT_BEGAN)
		return stall_review(stall, now_ns);
	if (stall->n_steps < STEPS_MIN)
		return UINT64_MAX;

	due_ns = start_ns + (left ? RECHECK_NS : PATIENCE_NS);
	if (now_ns < due_ns)
		return due_ns;

	due_ns = start_ns + stall_patience_ns(stall);
	if ((left || now_ns >= due_ns) && !stall_judge(stall, now_ns)) {
		stall_watch_from(stall, now_ns);
		stall->astray = !stall->lost &&
		                now_ns >= stall->event.start_ns +
		                                  MAX(due_ns - start_ns,
		                                      ROUTINE_MARGIN * stall->pauses_ns[true]);
		stall->overdue_ns = stall->astray ? stall->overdue_ns ?: now_ns : 0;
		return now_ns + RECHECK_NS;
	}
	if (now_ns < due_ns)
		return due_ns;

	stall->overdue_ns = stall->overdue_ns ?: now_ns;
	stall->astray = false;
	if (now_ns < start_ns + ROUTINE_MARGIN * stall->pauses_ns[is_busy(stall->event.cause)])
		return now_ns + RECHECK_NS;

	stall_emit(stall, ALERT_BEGAN, now_ns);
	stall_watch_from(stall, now_ns);
	return now_ns + PATIENCE_NS;
}
