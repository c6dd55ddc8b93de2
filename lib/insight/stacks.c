/* SPDX-License-Identifier: MIT */
#include "insight/stacks.h"
#include "insight/outline.h"
#include "util/hash.h"
#include <errno.h>
#include <stdio.h>

#define WITNESSES_MAX 16

/* What speaks for a stack as the cause of the others' waits, or against it. */
enum {
	ODD_RUNS = 3,
	ODD_OUTNUMBERED = 3, /* by threads that began in the same function */
	ODD_UNFAMILIAR = 2,  /* no step was seen in its function */
	ODD_HOLDS_LOCK = 2,
	ODD_AWAITS_HOLDER = 1,
	ODD_LEADS = 1,
	ODD_LIBRARY = -2, /* it has no frame of the user's */
	ODD_AWAITS_END = -4,
};

static uint64_t hash_text(const char *text)
{
	return text ? hash_bytes(text, strlen(text)) : 0;
}

/* A running thread's innermost line is chance. */
static uint64_t key_of(const struct event *event)
{
	const struct event_stack *stack = &event->stack;
	uint64_t key = hash_pair(hash_pair(stack->state, stack->waits_for), hash_text(stack->path));

	if (stack->waits_for == AWAITED_LOCK)
		key = hash_pair(key, stack->holder);
	FOREACH(frame, stack->where, stack->n_where)
		key = hash_pair(
			hash_pair(key, hash_text(frame->function)),
			frame == stack->where && stack->state == THREAD_RUNNING ? 0 : frame->line);
	return key;
}

static int64_t rank_of(const struct stack_member *member)
{
	return member->process ? member->process->rank : -1;
}

static int compare_members(const void *left, const void *right)
{
	const struct stack_member *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(rank_of(a), rank_of(b)) ?: COMPARE(a->event->pid, b->event->pid) ?: COMPARE(a->event->seq, b->event->seq);
}

static int compare_groups(const void *left, const void *right)
{
	const struct stack_group *a = left, *b = right;

	return COMPARE(b->oddness, a->oddness) ?: COMPARE(a->n_threads, b->n_threads) ?: COMPARE(a->stack->threads->tid, b->stack->threads->tid);
}

static uint64_t root_of(const struct event_stack *stack)
{
	return hash_text(stack->n_where > 0 ? stack->where[stack->n_where - 1].function : NULL);
}

static bool is_familiar(const struct run_process *process, const char *function)
{
	FOREACH(loop, process->loops, process->n_loops)
		FOREACH(call, (*loop)->calls ? (*loop)->calls->calls : NULL,
		        (*loop)->calls ? (*loop)->calls->n_calls : 0)
			if (streq(call->function, function))
				return true;
	return false;
}

static bool awaits_end(const struct event_stack *stack)
{
	FOREACH(frame, stack->where, stack->waits_for == AWAITED_LOCK ? stack->n_where : 0)
		if (frame->own)
			break;
		else if (frame->function && strstr(frame->function, "join"))
			return true;
	return stack->waits_for == AWAITED_CHILD;
}

static bool awaits_another(const struct event_stack *stack)
{
	return stack->waits_for == AWAITED_LOCK || stack->waits_for == AWAITED_PIPE ||
	       stack->waits_for == AWAITED_CHILD || stack->waits_for == AWAITED_EVENTS;
}

/* What is known of all the stacks. */
struct company {
	struct map most;    /* root -> the threads of its largest group */
	struct map holders; /* of locks, by tid */
	bool leader_waits;  /* for another thread or process */
	const struct run *run;
};

/* One process has too few samples to have been seen in all that a step does. */
static bool is_familiar_to_any(const struct company *company, const struct run_process *process,
                               const char *function)
{
	FOREACH(job, company->run->jobs, MIN(company->run->n_jobs, WITNESSES_MAX))
		if (run_job_lead(*job) && is_familiar(run_job_lead(*job), function))
			return true;
	return is_familiar(run_job_lead(process->job), function) || is_familiar(process, function);
}

static void company_done(struct company *company)
{
	map_done(&company->most);
	map_done(&company->holders);
}

static int weigh(const struct stack_group *group, const struct company *company)
{
	const struct event_stack *stack = group->stack;
	const struct event_frame *place = where_place(stack->where, stack->n_where);
	const struct run_process *process = group->members->process;
	const size_t *most = map_find(&company->most, root_of(stack));
	bool own = place && place->own, holds = false;
	bool suspect = own && (group->leads || (company->leader_waits && !stack->wakes &&
	                                        stack->waits_for != AWAITED_EVENTS));

	FOREACH(thread, stack->threads, stack->n_threads)
		holds |= map_find(&company->holders, thread->tid) != NULL;
	return ODD_RUNS * (stack->state == THREAD_RUNNING) +
	       ODD_OUTNUMBERED * (own && most && *most > group->n_threads) +
	       ODD_UNFAMILIAR * (suspect && process &&
	                         !is_familiar_to_any(company, process, place->function)) +
	       ODD_HOLDS_LOCK * holds +
	       ODD_AWAITS_HOLDER * (stack->waits_for == AWAITED_LOCK && stack->holder) +
	       ODD_LEADS * group->leads + ODD_LIBRARY * !own + ODD_AWAITS_END * awaits_end(stack);
}

static void order(struct stack_groups *groups, const struct run *run)
{
	CLEANUP(company_done) struct company company = { MAP_OF(size_t), MAP_OF(bool), false, run };

	FOREACH(group, groups->items, groups->n) {
		size_t *most = map_ensure(&company.most, root_of(group->stack));

		if (most)
			*most = MAX(*most, group->n_threads);
		if (group->stack->waits_for == AWAITED_LOCK && group->stack->holder)
			map_ensure(&company.holders, group->stack->holder);
		company.leader_waits |= group->leads && awaits_another(group->stack);
	}
	FOREACH(group, groups->items, groups->n)
		group->oddness = weigh(group, &company);
	qsort(groups->items, groups->n, sizeof(*groups->items), compare_groups);
}

static bool stands_still(const struct run_job *job)
{
	return !job->resumed && (job->standstill.state == ALERT_BEGAN || job->standstill.fatal);
}

/* Beside jobs that stand still, the stacks of a pause that another has got over would mislead. */
int stack_groups_init(struct stack_groups *groups, const struct run *run)
{
	bool any_still = false, spread = false;
	size_t n = 0;

	FOREACH(job, run->jobs, run->n_jobs) {
		n += (*job)->n_stacks;
		spread |= !streq((*job)->start->host, run->jobs[0]->start->host);
		any_still |= stands_still(*job);
	}
	*groups = (struct stack_groups){ calloc(n + 1, sizeof(*groups->items)),
		                         .members = calloc(n + 1, sizeof(*groups->members)) };
	if (!groups->items || !groups->members)
		return -ENOMEM;

	n = 0;
	FOREACH(job, run->jobs, run->n_jobs)
		FOREACH(kept, (*job)->stacks, (*job)->n_stacks)
			if (kept->event.stack.n_threads > 0 && (!any_still || stands_still(*job)))
				groups->members[n++] =
					(struct stack_member){ &kept->event,
					                       run_find_process(run, &kept->event),
					                       key_of(&kept->event) };
	qsort(groups->members, n, sizeof(*groups->members), compare_members);

	FOREACH(member, groups->members, n) {
		const char *host =
			spread && member->process ? member->process->job->start->host : NULL;
		struct stack_group *group;

		if (member == groups->members || member->key != member[-1].key)
			groups->items[groups->n++] =
				(struct stack_group){ &member->event->stack, .members = member,
				                      .host = host };
		group = &groups->items[groups->n - 1];
		group->host = streq(group->host, host) ? host : NULL;
		group->n_members++;
		group->n_threads += member->event->stack.n_threads;
		group->leads |= member->event->stack.leads;
	}
	order(groups, run);
	return 0;
}

void stack_groups_done(struct stack_groups *groups)
{
	free(groups->items);
	free(groups->members);
	*groups = (struct stack_groups){ 0 };
}

static int64_t number_of(const struct stack_member *member, bool ranks)
{
	return ranks ? rank_of(member) : (int64_t)member->event->pid;
}

/* Returns how many there are. */
static size_t list_processes(const struct stack_group *group, bool ranks, char *text, size_t size)
{
	const struct stack_member *end = group->members + group->n_members;
	size_t n = 0, used = 0;

	for (const struct stack_member *member = group->members; member < end;) {
		int64_t first = number_of(member, ranks), last = first;

		for (; member < end && (uint64_t)(number_of(member, ranks) - last) <= 1; member++)
			last = number_of(member, ranks);
		if (used + 48 < size) {
			used += snprintf(text + used, size - used, "%s%jd", n ? ", " : "",
			                 (intmax_t)first);
			if (last > first)
				used += snprintf(text + used, size - used, "-%jd", (intmax_t)last);
		} else {
			snprintf(text + used, size - used, ", ...");
		}
		n += last - first + 1;
	}
	return n;
}

struct stack_words stack_group_name(const struct stack_group *group)
{
	const struct event_thread_name *thread = group->stack->threads;
	bool ranks = rank_of(group->members) >= 0;
	char list[120], threads[64] = "";
	size_t n = list_processes(group, ranks, list, sizeof(list));
	struct stack_words words;

	if (group->n_threads == 1 && thread->tid != group->members->event->pid)
		snprintf(threads, sizeof(threads), "thread %ju of ", (uintmax_t)thread->tid);
	else if (group->n_threads > n || thread->tid != group->members->event->pid)
		snprintf(threads, sizeof(threads), "%zu threads of ", group->n_threads);
	snprintf(words.text, sizeof(words.text), "%s%s%s %s%s%.40s", threads,
	         ranks ? "rank" : "pid", n > 1 ? "s" : "", list, group->host ? " on " : "",
	         group->host ?: "");
	return words;
}

struct stack_words stack_group_subject(const struct stack_group *group)
{
	struct stack_words words;

	snprintf(words.text, sizeof(words.text), "%.34s %s", stack_group_name(group).text,
	         group->n_threads > 1 ? "are" : "is");
	return words;
}

struct stack_words stack_doing(const struct event_stack *stack)
{
	static const char *const waits[] = {
		"blocked",
		[AWAITED_LOCK] = "waiting for a lock or a condition",
		[AWAITED_PIPE] = "waiting for a pipe that leads out of the job",
		[AWAITED_FILE] = "waiting for a file",
		[AWAITED_SOCKET] = "waiting for a socket",
		[AWAITED_CONNECTION] = "waiting for a connection",
		[AWAITED_TERMINAL] = "waiting for the terminal",
		[AWAITED_CHILD] = "waiting for a child",
		[AWAITED_TIMER] = "asleep",
		[AWAITED_SIGNAL] = "waiting for a signal",
		[AWAITED_EVENTS] = "waiting for any of several descriptors",
		[AWAITED_DISK] = "waiting for a disk or a device",
	};
	struct stack_words words;
	char what[96];

	snprintf(what, sizeof(what),
	         !stack->holder                     ? "%.0ju"
	         : stack->waits_for == AWAITED_LOCK ? "waiting for a lock that thread %ju holds"
	         : stack->waits_for == AWAITED_PIPE
	                 ? "waiting for a pipe whose other end pid %ju holds"
	                 : "waiting for its child %ju",
	         (uintmax_t)stack->holder);
	if (stack->state != THREAD_BLOCKED)
		snprintf(words.text, sizeof(words.text), "%s", thread_state_names[stack->state]);
	else
		snprintf(words.text, sizeof(words.text), "%s%s%.120s%s",
		         *what ? what : waits[stack->waits_for], stack->path ? ": " : "",
		         stack->path ?: "",
		         stack->timed && stack->waits_for != AWAITED_TIMER &&
		                         stack->waits_for != AWAITED_DISK && !stack->path
		                 ? ", with a time limit"
		                 : "");
	return words;
}
