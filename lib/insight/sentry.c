/* SPDX-License-Identifier: MIT */
#include "insight/sentry.h"
#include "insight/study.h"
#include "util/clock.h"
#include "util/hash.h"
#include <math.h>

#define STEPS_KEPT 1024

/* Studies are this part of the job's age apart, within limits that grow with its processes. */
#define AGE_PART 4
#define EVERY_MIN_NS (1500 * NS_PER_MS)
#define EVERY_MAX_NS (60 * NS_PER_S)
#define EVERY_PER_PROCESS_NS (250 * NS_PER_MS)

/* A finding is told anew when its share has changed by this factor. */
#define SHARE_CHANGE 1.3

/* Two studies in a row must agree. A hang has been waited for long enough. */
struct state {
	const char *name;
	uint64_t pid;
	bool found; /* by the latest study */
	bool found_before;
	double share; /* as told; 0 while it is not */
};

void sentry_done(struct sentry *sentry)
{
	run_done(&sentry->run);
	map_done(&sentry->states);
}

static void tell(struct sentry *sentry, const struct event *cause, uint64_t pid,
                 struct event_finding finding)
{
	sentry->added++;
	event_emit(&sentry->sink,
	           &(struct event){ EVENT_FINDING, cause->job_id, cause->seq + sentry->added,
	                            cause->time_ns, pid, .finding = finding });
}

static bool is_hang(const char *name)
{
	return streq(name, "hang");
}

static void note(struct sentry *sentry, const struct event *cause, uint64_t pid,
                 const struct finding *finding)
{
	struct state *state = map_ensure(
		&sentry->states, hash_pair(pid, hash_bytes(finding->name, strlen(finding->name))));

	if (!state)
		return;

	state->name = finding->name;
	state->pid = pid;
	state->found = true;
	if ((state->found_before || is_hang(finding->name)) && finding->share > 0 &&
	    !(fabs(log(finding->share / state->share)) < log(SHARE_CHANGE))) {
		state->share = finding->share;
		tell(sentry, cause, pid, finding_event(finding, ALERT_BEGAN));
	}
}

static void review(struct sentry *sentry, const struct event *cause, bool only_hangs)
{
	CLEANUP(studies_done) struct studies studies = { 0 };

	if (run_settle(&sentry->run) < 0 || studies_init(&studies, &sentry->run) < 0)
		return;

	MAP_FOREACH(struct state, state, &sentry->states)
		if (!only_hangs || is_hang(state->name)) {
			state->found_before = state->found && !is_hang(state->name);
			state->found = false;
		}
	FOREACH(study, studies.items, studies.n)
		FOREACH(finding, study->findings, study->n_findings)
			if (is_hang(finding->name) || (!only_hangs && !study->process->ended))
				note(sentry, cause, study->process->pid, finding);
	MAP_FOREACH(struct state, state, &sentry->states)
		if (state->share > 0 && !state->found && !state->found_before) {
			state->share = 0;
			tell(sentry, cause, state->pid,
			     (struct event_finding){ ALERT_ENDED, state->name, .share = NAN });
		}
}

static void take(void *context, struct event *event)
{
	struct sentry *sentry = context;
	struct event numbered = *event;
	const struct run_job *job;
	uint64_t every_ns;

	numbered.seq += sentry->added;
	event_emit(&sentry->sink, &numbered);
	if (event->type == EVENT_MEMORY || run_add(&sentry->run, event) < 0 ||
	    !sentry->run.latest_job)
		return;

	job = sentry->run.latest_job;
	if (event->type == EVENT_STANDSTILL)
		review(sentry, event, true);
	if (event->type != EVENT_STATUS || event->time_ns < sentry->next_ns)
		return;

	every_ns = CLAMP((event->time_ns - job->first_ns) / AGE_PART, EVERY_MIN_NS, EVERY_MAX_NS);
	if (sentry->next_ns)
		review(sentry, event, false);
	sentry->next_ns = event->time_ns + MAX(every_ns, job->n_processes * EVERY_PER_PROCESS_NS);
}

struct event_sink sentry_init(struct sentry *sentry, struct event_sink sink)
{
	*sentry = (struct sentry){
		.sink = sink,
		.run = { .max_steps = STEPS_KEPT, .thins = true, .prunes = true },
		.states = MAP_OF(struct state),
	};
	return (struct event_sink){ take, sentry };
}
