/* SPDX-License-Identifier: MIT */

/* Waits for another part of the job: in each step, or for ever. */

#include "insight/findings/rules.h"
#include "insight/stacks.h"
#include "util/clock.h"

/* A job that keeps waking up may wait by design, and gets so many times the patience. */
#define POLLING_PATIENCES 6

/* A job's first look comes at least so long after its last step. */
#define UNSEEN_NS (2 * NS_PER_S)

#define LOOKS_MIN 2
#define LOOKS_SHARE 0.6

static bool was_killed(const struct run_job *job)
{
	const struct event_ending *ending = job->end ? job->end->ending : NULL;

	return job->standstill.fatal ||
	       (job->standstill.state == ALERT_BEGAN && ending && ending->exit_code != 0);
}

/* A job that was killed has no chance to go on, so less will do for it. */
static bool hangs(const struct run_job *job, uint64_t end_ns)
{
	const struct event_standstill *still = &job->standstill;
	uint64_t idle_ns = less_by(still->looked_ns, still->worked_ns);
	bool polls = still->stirred_ns > still->worked_ns || still->hidden;

	if (idle_ns == 0 || (still->state != ALERT_BEGAN && !still->fatal))
		return false;
	if (was_killed(job) && (still->stepped || !polls) &&
	    less_by(end_ns, still->worked_ns) + UNSEEN_NS >= still->patience_ns / (polls ? 1 : 2))
		return true;
	return idle_ns >= POLLING_PATIENCES * still->patience_ns ||
	       (!still->hidden &&
	        less_by(still->looked_ns, still->stirred_ns) >= still->patience_ns);
}

static void describe_kind(const struct event_stack *stack, bool polls, struct finding *finding)
{
	if (stack->state == THREAD_RUNNING && polls) {
		SET(finding->title, "It was ended in a step that did not end");
		finding->advice =
			"No earlier step ran this code for long. If it should not take so long, "
			"look for a loop in it that has no limit.";
	} else if (stack->state == THREAD_RUNNING) {
		SET(finding->title, "It hangs in a loop that does not end");
		finding->advice =
			"Give that loop a limit on its rounds, and test what it waits for "
			"against NaN.";
	} else if (stack->state == THREAD_STOPPED) {
		SET(finding->title, "It was stopped, and not continued");
		finding->advice = "A signal or a debugger holds it; kill -CONT lets it go on.";
	} else if (stack->state == THREAD_SPINNING) {
		SET(finding->title, "Deadlock: they all spin, waiting for each other");
		finding->advice =
			"Every rank and thread must make the same collective calls in the "
			"same order. Look at what sends this one another way.";
	} else if (!polls && (stack->waits_for == AWAITED_LOCK || stack->holder)) {
		SET(finding->title, "Deadlock: no thread can go on");
		finding->advice =
			"Take locks in one order everywhere, and see that whoever is waited "
			"for can still answer.";
	} else {
		SET(finding->title, "It hangs, waiting for what does not come");
		finding->advice = "See whether whoever should answer is alive, and give the wait a "
				  "time limit that ends in an error.";
	}
}

bool find_hang(const struct study *study, struct finding *finding)
{
	const struct run_job *job = study->process->job;
	const struct event_standstill *still = &job->standstill;
	uint64_t end_ns = still->fatal ? job->standstill_ns : job->last_ns;
	CLEANUP(stack_groups_done) struct stack_groups groups = { 0 };
	const struct stack_group *odd, *other = NULL;
	struct where elsewhere = { 0 };
	char rest[160] = "";

	if (!hangs(job, end_ns) || study->process != run_job_lead(job) ||
	    stack_groups_init(&groups, study->run) < 0 || groups.n == 0)
		return false;

	/* A first evaluation looks the same. */
	odd = groups.items;
	if (odd->stack->state == THREAD_RUNNING && still->stirred_ns > still->worked_ns &&
	    !was_killed(job))
		return false;

	FOREACH(group, groups.items + 1, groups.n - 1)
		other = other ?: group->leads || group->stack->holder ? group : NULL;
	if (other) {
		where_of_frames(other->stack->where, other->stack->n_where, &elsewhere);
		SET(rest, " Meanwhile %.40s in %.80s.", stack_group_subject(other).text,
		    culprit_of(&elsewhere));
	}

	where_of_frames(odd->stack->where, odd->stack->n_where, &finding->where);
	describe_kind(odd->stack, still->stirred_ns > still->worked_ns, finding);
	finding->share = fmin((double)less_by(end_ns, still->start_ns) /
	                              (double)MAX(end_ns - job->first_ns, 1),
	                      1);
	finding->measured = true;
	SET(finding->evidence, "No %s for %s%s: %.40s in %.80s, %.80s.%s",
	    still->stepped ? "step has ended" : "work was done",
	    format_duration((double)less_by(end_ns, still->start_ns)).text,
	    was_killed(job) ? ", until it was ended" : "", stack_group_subject(odd).text,
	    culprit_of(&finding->where), stack_doing(odd->stack).text, rest);
	SET(finding->setting, "phasectl stacks %s", job->end ? "LOG" : "PID");
	return true;
}

/*
 * A pool works only while it is waited for, and that is the step's own work. Loaders run ahead of
 * it, or wait for input themselves.
 */
bool find_input_wait(const struct study *study, struct finding *finding)
{
	const struct event_supply *supply = study->process->supply;
	const struct blend *mean = mean_step(study);
	double blocked_ns = mean->usage[USAGE_BLOCKED_NS] - mean->usage[USAGE_THROTTLED_NS];
	struct where waits_at;

	if (!supply || supply->served < LOOKS_MIN ||
	    (double)supply->served < LOOKS_SHARE * (double)supply->waiting)
		return false;

	finding->share = blocked_ns / mean->ns * (double)supply->served /
	                 (double)MAX(supply->blocked, supply->served);
	if (!(finding->share >= SHARE_MIN) ||
	    !(supply->fetches || supply->waits_for ||
	      (supply->ahead >= LOOKS_MIN &&
	       (double)supply->ahead >=
	               LOOKS_SHARE * (double)less_by(supply->looks, supply->blocked))))
		return false;

	where_of_frames(supply->where, supply->n_where, &finding->where);
	where_of_frames(supply->waits_at, supply->n_waits_at, &waits_at);
	finding->measured = true;
	SET(finding->title, "Steps wait for their input");
	SET(finding->evidence,
	    "A mean step of %s is blocked for %s, in %.80s. In %ju of %ju looks at that wait, %s%ju helper%s busy, mostly %s %.80s.",
	    format_duration(mean->ns).text, format_duration(blocked_ns).text, culprit_of(&waits_at),
	    (uintmax_t)supply->served, (uintmax_t)supply->waiting,
	    supply->helpers > 1 ? "up to " : "", (uintmax_t)supply->helpers,
	    supply->helpers == 1 ? " was" : "s were",
	    supply->waits_for == AWAITED_TIMER ? "asleep in"
	    : supply->waits_for                ? "waiting for I/O in"
	                                       : "computing in",
	    culprit_of(&finding->where));
	SET(finding->setting, "more loaders, as by DataLoader(num_workers=%ju)",
	    (uintmax_t)ceil((double)supply->helpers / fmax(1 - finding->share, 0.125)));
	finding->advice =
		supply->waits_for
			? "They mostly wait, so they need no further cores. Or bring the data nearer."
			: "Each needs a core. Or do that work once, before the job, and store the result.";
	return true;
}
