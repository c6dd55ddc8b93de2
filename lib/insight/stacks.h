/* SPDX-License-Identifier: MIT */
#pragma once

/* The latest stacks of a run's jobs, with equal ones merged. */

#include "insight/run.h"

struct stack_member {
	const struct event *event;
	const struct run_process *process; /* or NULL */
	uint64_t key;
};

struct stack_group {
	const struct event_stack *stack;    /* its first member's */
	const struct stack_member *members; /* by rank, then by pid */
	size_t n_members;
	size_t n_threads;
	const char *host; /* that has all of them, where there are several; or NULL */
	bool leads;
	int oddness;
};

struct stack_groups {
	struct stack_group *items; /* the one most likely to hold the others up comes first */
	size_t n;
	struct stack_member *members;
};

/* Returns 0 or -ENOMEM; either way stack_groups_done() must follow. */
int stack_groups_init(struct stack_groups *groups, const struct run *run);
void stack_groups_done(struct stack_groups *groups);

struct stack_words {
	char text[256];
};

/* "ranks 0-2, 5", "pid 4711" or "thread 4712 (writer)"; and the same with "is" or "are". */
struct stack_words stack_group_name(const struct stack_group *group);
struct stack_words stack_group_subject(const struct stack_group *group);

/* "waiting for a lock that thread 4712 holds". */
struct stack_words stack_doing(const struct event_stack *stack);
