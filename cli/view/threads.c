/* SPDX-License-Identifier: MIT */
#include "view/threads.h"
#include "insight/stacks.h"
#include "view/diagnosis.h"
#include "view/document.h"
#include <errno.h>

bool threads_are_whole(const struct run_job *job)
{
	return job->n_stacks > 0 && job->stacks[job->n_stacks - 1].event.stack.last;
}

int threads_print(const struct run *run)
{
	CLEANUP(stack_groups_done) struct stack_groups groups = { 0 };

	if (stack_groups_init(&groups, run) < 0)
		return -ENOMEM;

	FOREACH(group, groups.items, groups.n) {
		const struct event_stack *stack = group->stack;

		printf("%s%s\n", group == groups.items ? "" : "\n",
		       phrase_format("%s (%s): %s", stack_group_name(group).text,
		                     stack->threads->name ?: "?", stack_doing(stack).text)
		               .text);
		print_frames("    ", stack->where, stack->n_where);
		if (stack->reason)
			print_hanging("    ... ", stack->reason);
	}
	return 0;
}

static json_t *document_threads(const struct stack_group *group)
{
	json_t *threads = json_array();

	FOREACH(member, group->members, group->n_members) {
		const struct event_stack *stack = &member->event->stack;
		const struct run_process *process = member->process;

		FOREACH(thread, stack->threads, stack->n_threads)
			document_append(
				&threads,
				json_pack("{so so so so so so}", "pid",
			                  document_count(member->event->pid), "tid",
			                  document_count(thread->tid), "name",
			                  document_text(thread->name), "rank",
			                  process && process->rank >= 0
			                          ? json_integer(process->rank)
			                          : json_null(),
			                  "host",
			                  document_text(process ? process->job->start->host : NULL),
			                  "holder", document_count(stack->holder)));
	}
	return threads;
}

json_t *threads_document(const struct run *run)
{
	CLEANUP(stack_groups_done) struct stack_groups groups = { 0 };
	json_t *array = stack_groups_init(&groups, run) < 0 ? NULL : json_array();

	FOREACH(group, groups.items, groups.n) {
		const struct event_stack *stack = group->stack;

		/* clang-format off */
		document_append(&array, json_pack("{so so ss so so sb so so so}",
			"name", document_text(stack_group_name(group).text),
			"text", document_text(stack_doing(stack).text),
			"state", thread_state_names[stack->state],
			"waits_for", document_text(stack->waits_for ? awaited_names[stack->waits_for] : NULL),
			"path", document_text(stack->path),
			"timed", stack->timed,
			"threads", document_threads(group),
			"where", document_frames(stack->where, stack->n_where),
			"reason", document_text(stack->reason)));
		/* clang-format on */
	}
	return array;
}
