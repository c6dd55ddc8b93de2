/* SPDX-License-Identifier: MIT */

/* A line for each path of calls in the steps, from the outermost in, with its microseconds. */

#include "util/clock.h"
#include "view/export.h"
#include "view/words.h"

static void print_name(const char *name)
{
	struct phrase safe = phrase_format("%s", name ?: "?");

	for (char *at = safe.text; (at = strchr(at, ';'));)
		*at = ':';
	fputs(safe.text, stdout);
}

static void print_path(const struct event_calls *calls, const struct event_call *call)
{
	if (call->parent >= 0)
		print_path(calls, &calls->calls[call->parent]);
	putchar(';');
	print_name(call->function);
}

/* A log without calls still has the hottest functions of each phase. */
static void print_profile(const struct run_process *process)
{
	const struct event_status *status = process->status;

	FOREACH(phase, status->profile, status->n_profile)
		FOREACH(function, phase->functions, phase->n_functions) {
			double ns = (double)status->cpu_ns * phase->share * function->share;

			if (!(ns >= NS_PER_US))
				continue;
			print_name(process->name);
			putchar(';');
			print_name(function->name);
			printf(" %.0f\n", ns / NS_PER_US);
		}
}

static int finish(struct exporter *exporter)
{
	FOREACH(job, exporter->run.jobs, exporter->run.n_jobs)
		FOREACH(process, (*job)->processes, (*job)->n_processes) {
			const struct run_loop *loop =
				exporter->loop ? run_process_loop(*process, exporter->loop)
					       : run_process_main_loop(*process);
			const struct event_calls *calls = loop ? loop->calls : NULL;

			if (!calls && (*process)->status && (loop || !exporter->loop))
				print_profile(*process);
			FOREACH(call, calls ? calls->calls : NULL, calls ? calls->n_calls : 0) {
				if (call->cpu_ns < NS_PER_US)
					continue;
				print_name((*process)->name);
				print_path(calls, call);
				printf(" %ju\n", (uintmax_t)(call->cpu_ns / NS_PER_US));
			}
		}
	return 0;
}

const struct export_format export_folded = { .name = "folded", .finish = finish };
