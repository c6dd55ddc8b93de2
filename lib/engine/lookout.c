/* SPDX-License-Identifier: MIT */
#include "engine/lookout.h"
#include "analysis/health/stacks.h"
#include "util/clock.h"
#include <math.h>

/* A recording of another release may hold no answer. */
#define LISTING_MAX_NS (5 * NS_PER_S)

#define SAMPLING_MAX_NS (500 * NS_PER_MS)
#define SAMPLING_TICK_NS (40 * NS_PER_MS)
#define STACK_SAMPLES 8

/* A job without steps is looked at once it has not worked for so long. */
#define QUIET_NS (2 * NS_PER_S)

/* While other processes work, stalls bring stacks no more often than this. */
#define STALLS_APART_NS (10 * NS_PER_S)

/* A look takes about 100 us a thread. After the first few, each waits longer than the last. */
#define SUPPLY_EVERY_NS (400 * NS_PER_MS)
#define SUPPLY_PER_THREAD_NS (50 * NS_PER_MS)
#define SUPPLY_FIRST_LOOKS 8
#define SUPPLY_BACKOFF 1.3
#define SUPPLY_MAX_NS (600 * NS_PER_S)

void lookout_done(struct lookout *lookout)
{
	look_done(&lookout->look);
	standstill_end(&lookout->standstill, false, NULL);
}

void lookout_record(struct lookout *lookout, const struct record *record)
{
	if (lookout->state == LOOKOUT_LISTING)
		look_record(&lookout->look, record);
}

void lookout_sample(struct lookout *lookout, const struct sample *sample, const struct stack *stack)
{
	if (lookout->state != LOOKOUT_IDLE)
		look_sample(&lookout->look, sample, stack);
}

static void begin_look(struct lookout *lookout, uint64_t now_ns, bool for_supply)
{
	struct control *control = lookout->job->control;

	if (control->inspect)
		control->inspect(control, 0, INSPECT_THREADS);
	lookout->state = LOOKOUT_LISTING;
	lookout->deadline_ns = now_ns + LISTING_MAX_NS;
	lookout->tells = lookout->asked;
	lookout->asked = false;
	lookout->for_supply = for_supply;
}

static void add_processes(struct lookout *lookout, uint64_t now_ns)
{
	MAP_FOREACH(struct analysis *, analysis, lookout->analyses) {
		struct condition condition = analysis_condition(*analysis, now_ns);

		look_add_process(&lookout->look, (pid_t)map_key(analysis), &condition);
	}
	look_settle(&lookout->look);
}

static void take_listing(struct lookout *lookout, uint64_t now_ns)
{
	add_processes(lookout, now_ns);
	if (lookout->standstill.event.state)
		lookout->tells |= standstill_judge(&lookout->standstill, &lookout->look);
	lookout->state = LOOKOUT_SAMPLING;
	lookout->ticks = 0;
	lookout->deadline_ns = now_ns + SAMPLING_MAX_NS;
}

static void give_to_supplies(struct lookout *lookout, uint64_t now_ns)
{
	double wait_ns =
		(double)MAX(SUPPLY_EVERY_NS, lookout->look.n_threads * SUPPLY_PER_THREAD_NS);
	bool helped = false;

	MAP_FOREACH(struct analysis *, analysis, lookout->analyses)
		helped |= analysis_look(*analysis, &lookout->look);
	lookout->supply_looks += helped ? 1 : SUPPLY_FIRST_LOOKS;
	wait_ns *= pow(SUPPLY_BACKOFF, (double)less_by(lookout->supply_looks, SUPPLY_FIRST_LOOKS));
	lookout->supply_ns = now_ns + (uint64_t)fmin(wait_ns, SUPPLY_MAX_NS);
}

void lookout_finish(struct lookout *lookout, uint64_t now_ns)
{
	if (lookout->state == LOOKOUT_SAMPLING) {
		if (lookout->tells) {
			stacks_emit(&lookout->look, ++lookout->snapshots, &lookout->job->sink);
			lookout->told_ns = now_ns;
		}
		if (lookout->for_supply)
			give_to_supplies(lookout, now_ns);
		standstill_tell(&lookout->standstill, &lookout->job->sink);
	}
	look_done(&lookout->look);
	lookout->state = LOOKOUT_IDLE;
}

void lookout_lose(struct lookout *lookout, pid_t pid, bool failed, uint64_t now_ns)
{
	struct analysis **analysis = map_find(lookout->analyses, pid);
	struct standstill *standstill = &lookout->standstill;

	if (lookout->state == LOOKOUT_LISTING)
		add_processes(lookout, now_ns);
	if (lookout->state != LOOKOUT_IDLE)
		look_forget(&lookout->look, pid);
	if (analysis && standstill->event.state &&
	    (!standstill->event.stepped || analysis_condition(*analysis, now_ns).overdue_ns)) {
		standstill_end(standstill, failed, &lookout->job->sink);
		lookout->worked_ns = now_ns;
	}
}

/* The job's processes taken together. */
static struct condition sum_up(const struct lookout *lookout, uint64_t now_ns)
{
	struct condition all = { .stepped_ns = UINT64_MAX };

	MAP_FOREACH(struct analysis *, analysis, lookout->analyses) {
		struct condition own = analysis_condition(*analysis, now_ns);

		all.leader = all.leader ?: own.leader;
		all.overdue_ns = MAX(all.overdue_ns, own.overdue_ns);
		all.works |= own.works;
		all.waits |= own.waits;
		if (own.overdue_ns)
			all.stepped_ns = MIN(all.stepped_ns, own.stepped_ns);
	}
	return all;
}

/* Returns when it may begin. */
static uint64_t follow_standstill(struct lookout *lookout, const struct condition *all,
                                  uint64_t now_ns)
{
	struct standstill *standstill = &lookout->standstill;
	bool stands = !all->works && (all->overdue_ns || !all->leader);

	if (!stands || lookout->worked_ns == 0)
		lookout->worked_ns = now_ns;
	if (standstill->event.state && (!stands || standstill->event.stepped != !!all->leader))
		standstill_end(standstill, false, &lookout->job->sink);
	if (!stands || standstill->event.state)
		return standstill_next_ns(standstill);

	if (!all->leader && now_ns < lookout->worked_ns + QUIET_NS)
		return lookout->worked_ns + QUIET_NS;
	standstill_begin(standstill, all->leader ? all->stepped_ns : lookout->worked_ns,
	                 all->leader);
	return now_ns;
}

uint64_t lookout_tick(struct lookout *lookout, uint64_t now_ns)
{
	struct condition all = sum_up(lookout, now_ns);
	uint64_t due_ns = follow_standstill(lookout, &all, now_ns);
	unsigned samples;

	if (lookout->state == LOOKOUT_LISTING && lookout->look.listed_ns)
		take_listing(lookout, now_ns);
	samples = lookout->tells ? STACK_SAMPLES : lookout->for_supply;
	if (lookout->state == LOOKOUT_IDLE) {
		if (!all.waits)
			lookout->supply_ns = MAX(lookout->supply_ns, now_ns + SUPPLY_EVERY_NS);
		if (all.overdue_ns > lookout->told_ns && !lookout->standstill.event.state &&
		    (!lookout->told_ns || now_ns > lookout->told_ns + STALLS_APART_NS))
			lookout->asked = true;

		due_ns = lookout->asked ? now_ns
		                        : MIN(due_ns, all.waits ? lookout->supply_ns : UINT64_MAX);
		if (now_ns < due_ns)
			return due_ns;
		begin_look(lookout, now_ns, all.waits && now_ns >= lookout->supply_ns);
		return now_ns;
	}

	/* On a crowded machine, raising the rate may take all of that time. */
	if (lookout_wants_samples(lookout) && lookout->ticks++ == 1)
		lookout->deadline_ns = now_ns + SAMPLING_MAX_NS;
	if (now_ns < lookout->deadline_ns &&
	    !(lookout->state == LOOKOUT_SAMPLING && look_is_sampled(&lookout->look, samples)))
		return lookout_wants_samples(lookout) ? now_ns + SAMPLING_TICK_NS
		                                      : lookout->deadline_ns;
	lookout_finish(lookout, now_ns);
	due_ns = MIN(standstill_next_ns(&lookout->standstill),
	             all.waits ? lookout->supply_ns : UINT64_MAX);
	return lookout->asked ? now_ns : due_ns;
}
