/* SPDX-License-Identifier: MIT */
#include "insight/balance.h"
#include "stats/stats.h"
#include "util/array.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>

/* The others must wait this much more of the step. Less is within the error of sampled spinning. */
#define LAG_MIN 0.12

/*
 * A thread is one of the team if it works, or else is on a core, for this share of the busiest
 * one's time there. An unused pool, such as OpenBLAS starts, spins only now and then.
 */
#define TEAM_WORK_MIN 0.1
#define TEAM_ON_CORE_MIN 0.8

/* The others' median needs no more members than this. */
#define MEDIAN_MEMBERS_MAX 1024

void balance_done(struct balance *balance)
{
	free(balance->members);
	*balance = (struct balance){ 0 };
}

int64_t balance_clock_offset(const struct run_job *from, const struct run_job *to)
{
	const struct event *a = &from->kept_start.event, *b = &to->kept_start.event;

	if (!a->start.realtime_ns || !b->start.realtime_ns ||
	    (a->start.boot_id && streq(a->start.boot_id, b->start.boot_id) &&
	     streq(a->start.host, b->start.host) && streq(a->start.clock, b->start.clock)))
		return 0;
	return (int64_t)((a->start.realtime_ns - a->time_ns) - (b->start.realtime_ns - b->time_ns) -
	                 from->skew_ns + to->skew_ns);
}

static void find_lagging(struct balance *balance)
{
	const struct member *least = NULL;
	double waits[MEDIAN_MEMBERS_MAX];
	size_t n = 0;

	FOREACH(member, balance->members, balance->n_members)
		if (member->split.wait < (least ? least->split.wait : INFINITY))
			least = member;
	FOREACH(member, balance->members, balance->n_members)
		if (member != least && !isnan(member->split.wait) && n < ELEMENTSOF(waits))
			waits[n++] = member->split.wait;

	balance->others_wait = stats_median(waits, n);
	balance->lagging =
		least && balance->others_wait - least->split.wait >= LAG_MIN ? least : NULL;
}

static bool is_waiting(const struct run_phase *phase)
{
	return phase->profile && (phase->profile->kind == PHASE_KIND_WAITING ||
	                          phase->profile->kind == PHASE_KIND_COMMUNICATION);
}

/* For a rank whose loop was not found, or a recording, which has no accounting. */
static struct split split_by_phases(const struct run_process *process)
{
	double wait = 0, total = 0;

	FOREACH(phase, process->phases, process->n_phases) {
		total += phase->profile ? phase->profile->share : 0;
		wait += is_waiting(phase) ? phase->profile->share : 0;
	}
	return total > 0 ? (struct split){ 1 - wait / total, wait / total, NAN }
	                 : (struct split){ NAN, NAN, NAN };
}

static struct split split_between(const struct run_loop *loop, uint64_t start_ns, uint64_t end_ns)
{
	size_t low = 0, high = loop ? loop->n_steps : 0, n = high;
	struct blend blend = { 0 };

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (loop->steps[middle].end_ns <= start_ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i < n && loop->steps[i].start_ns < end_ns; i++) {
		const struct run_step *step = &loop->steps[i];
		uint64_t shared_ns =
			less_by(MIN(step->end_ns, end_ns), MAX(step->start_ns, start_ns));

		/* Boundaries of ranks differ a little, so a neighbouring step may reach in. */
		if (shared_ns >= MIN(step->end_ns - step->start_ns, end_ns - start_ns) / 4)
			blend_add(&blend, step);
	}
	blend_finish(&blend);
	return blend_split(&blend);
}

static struct split split_of_thread(const struct event_thread *thread)
{
	double wait = (double)thread->spin_ns + (double)thread->blocked_ns;
	double total = (double)thread->work_ns + wait + (double)thread->runqueue_ns;

	return (struct split){ thread->work_ns / total, wait / total, thread->runqueue_ns / total };
}

static struct split split_of_rank(const struct run_process *process)
{
	struct split split = split_between(run_process_main_loop(process), 0, UINT64_MAX);
	const struct event_status *status = process->status;

	if (isnan(split.wait) && status && status->n_threads > 0 && status->threads[0].work_ns > 0)
		split = split_of_thread(&status->threads[0]);
	return isnan(split.wait) ? split_by_phases(process) : split;
}

static bool overlap_in_time(const struct run_process *a, const struct run_process *b)
{
	uint64_t offset = balance_clock_offset(b->job, a->job);
	uint64_t shared_ns = less_by(MIN(a->last_ns, b->last_ns + offset),
	                             MAX(a->first_ns, b->first_ns + offset));

	return shared_ns >= MIN(a->last_ns - a->first_ns, b->last_ns - b->first_ns) / 2;
}

/* The clocks of a Slurm step's nodes may differ by more than it lasts. */
static bool run_together(const struct run_process *a, const struct run_process *b)
{
	return overlap_in_time(a, b) ||
	       (run_jobs_share_step(a->job, b->job) &&
	        !streq(a->job->start->host, b->job->start->host) && b == run_job_lead(b->job) &&
	        streq(a->command, b->command));
}

/* Without rank numbers: copies of one program in one job, with steps of about the same length. */
static bool are_peers(const struct run_process *a, const struct run_process *b)
{
	const struct run_loop *loop_a = run_process_main_loop(a),
			      *loop_b = run_process_main_loop(b);

	if (a == b)
		return true;
	if ((a->rank == b->rank && a->rank >= 0) || (b->replaced && !(a->replaced && loop_b)))
		return false;
	if (a->rank >= 0 && b->rank >= 0)
		return (loop_b || streq(a->name, b->name)) && run_together(a, b);
	return a->job == b->job && loop_a && loop_b && streq(a->name, b->name) &&
	       overlap_in_time(a, b) &&
	       fabs(log((double)loop_a->total_ns / loop_a->iterations /
	                ((double)loop_b->total_ns / loop_b->iterations))) < 0.2;
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	const struct run_process *p = a->process, *q = b->process;

	return COMPARE(p->rank, q->rank) ?: COMPARE(p->pid, q->pid) ?: COMPARE(a->tid, b->tid);
}

static int add_member(struct balance *balance, struct member member)
{
	if (ARRAY_RESERVE(balance->members, balance->capacity, balance->n_members + 1) < 0) {
		balance_done(balance);
		return -ENOMEM;
	}
	balance->members[balance->n_members++] = member;
	return 0;
}

static uint64_t span_ns(const struct run_process *process)
{
	return less_by(process->last_ns, process->first_ns);
}

/* A rank that was followed in parts is known by the longest. */
static void finish(struct balance *balance)
{
	size_t n = 0;

	if (balance->n_members > 1)
		qsort(balance->members, balance->n_members, sizeof(struct member), compare_members);
	FOREACH(member, balance->members, balance->n_members) {
		struct member *last = n > 0 ? &balance->members[n - 1] : NULL;

		if (!last || member->process == last->process ||
		    !run_process_is_same(member->process, last->process))
			balance->members[n++] = *member;
		else if (span_ns(member->process) > span_ns(last->process))
			*last = *member;
	}
	balance->n_members = n;
	find_lagging(balance);
}

int balance_of_ranks(const struct run *run, const struct run_process *process, struct balance *ret)
{
	struct balance balance = { 0 };

	FOREACH(job, run->jobs, run->n_jobs)
		FOREACH(other, (*job)->processes, (*job)->n_processes)
			if (are_peers(process, *other) &&
			    add_member(&balance,
			               (struct member){ *other, 0, split_of_rank(*other) }) < 0)
				return -ENOMEM;
	finish(&balance);
	*ret = balance;
	return 0;
}

static double share_outside_loop(const struct run_process *process)
{
	const struct run_loop *loop = run_process_main_loop(process);
	uint64_t whole_ns = MAX(process->last_ns - process->first_ns, 1);

	return loop ? (double)less_by(whole_ns, loop->total_ns) / (double)whole_ns : 0;
}

int balance_of_threads(const struct run_process *process, struct balance *ret)
{
	const struct event_thread *threads = process->status ? process->status->threads : NULL;
	size_t n = process->status ? process->status->n_threads : 0;
	struct balance balance = { 0 };
	uint64_t most_ns = 1;

	FOREACH(thread, threads, n)
		most_ns = MAX(most_ns, thread->work_ns + thread->spin_ns);
	FOREACH(thread, threads, n)
		if ((thread->work_ns >= TEAM_WORK_MIN * most_ns ||
		     thread->work_ns + thread->spin_ns >= TEAM_ON_CORE_MIN * most_ns) &&
		    add_member(&balance, (struct member){ process, thread->tid,
		                                          split_of_thread(thread) }) < 0)
			return -ENOMEM;
	finish(&balance);

	/* The totals include the start-up, which one thread does alone. */
	if (balance.lagging && balance.others_wait - balance.lagging->split.wait <
	                               LAG_MIN + share_outside_loop(process))
		balance.lagging = NULL;
	*ret = balance;
	return 0;
}

void balance_narrow(struct balance *ranks, const struct run_job *job, uint64_t start_ns,
                    uint64_t end_ns)
{
	FOREACH(member, ranks->members, ranks->n_members) {
		uint64_t offset = balance_clock_offset(job, member->process->job);

		member->split = split_between(run_process_main_loop(member->process),
		                              start_ns + offset, end_ns + offset);
	}
	find_lagging(ranks);
}

bool balance_is_starved(const struct balance *balance)
{
	const struct split *split = &balance->lagging->split;

	return split->runqueue > (balance->others_wait - split->wait) / 2;
}

struct member_name member_name(const struct member *member)
{
	struct member_name name;

	if (member->tid)
		snprintf(name.text, sizeof(name.text), "thread %ju", (uintmax_t)member->tid);
	else if (member->process->rank >= 0)
		snprintf(name.text, sizeof(name.text), "rank %jd", (intmax_t)member->process->rank);
	else
		snprintf(name.text, sizeof(name.text), "pid %ju", (uintmax_t)member->process->pid);
	return name;
}
