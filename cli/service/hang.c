/* SPDX-License-Identifier: MIT */
#include "service/hang.h"
#include "cli.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include <errno.h>

#define LOOK_NS (500 * NS_PER_MS)

/* The span is the longest of these. */
#define SPAN_MIN_NS (10 * NS_PER_S)
#define SPAN_STEPS 20
#define SPAN_PAUSES 2

void hang_done(struct hang *hang)
{
	vitals_done(&hang->vitals);
}

void hang_note(struct hang *hang, const struct event *event)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	hang->knows_pid |= event->type == EVENT_PROCESS && event->pid == (uint64_t)hang->pid;
	if (event->time_ns > hang->event_ns) {
		hang->event_ns = event->time_ns;
		hang->own_ns = now_ns;
	}
	if (event->type == EVENT_ITERATION || event->type == EVENT_PROCESS)
		hang->progress_ns = now_ns;
}

static const struct event_stall *open_stall(const struct run_process *process)
{
	const struct event *event =
		process->ended ? NULL : run_process_open_alert(process, EVENT_STALL);

	return event ? &event->stall : NULL;
}

static bool is_spinning(const struct event_stall *stall)
{
	return stall && (stall->cause == STALL_SPINNING || stall->cause == STALL_RUNNING);
}

static int look_at_job(struct hang *hang, const struct run_job *job, uint64_t pause_ns,
                       struct error *error)
{
	CLEANUP(freep)
	struct vitals_process *processes = calloc(job->n_processes, sizeof(*processes));
	size_t n = 0;

	if (!processes)
		return error_set(error, -ENOMEM, "%m");
	FOREACH(process, job->processes, job->n_processes) {
		const struct event_stall *stall = open_stall(*process);

		if (!(*process)->ended)
			processes[n++] = (struct vitals_process){
				.pid = (pid_t)(*process)->pid,
				.leader = stall ? (pid_t)(stall->tid ?: (*process)->pid) : 0,
				.spinning = is_spinning(stall),
			};
	}
	return vitals_look(&hang->vitals, processes, n, pause_ns, error);
}

/* In a container the events' pids mean nothing, so any descendant may be the one that stalled. */
static int look_at_descendants(struct hang *hang, const struct event_stall *stall,
                               uint64_t pause_ns, struct error *error)
{
	CLEANUP(freep) struct vitals_process *processes = NULL;
	CLEANUP(pids_done) struct pids pids = { 0 };

	pids_add(&pids, hang->pid);
	for (size_t i = 0; i < pids.count; i++) {
		CLEANUP(pids_done) struct pids threads = { 0 };
		pid_t pid = pids.items[i];

		proc_list_threads(pid, &threads);
		FOREACH(tid, threads.items, threads.count)
			proc_list_children(pid, *tid, &pids);
	}

	processes = pids.count > 0 ? calloc(pids.count, sizeof(*processes)) : NULL;
	if (!processes)
		return error_set(error, -ENOMEM, "%m");
	for (size_t i = 0; i < pids.count; i++)
		processes[i] = (struct vitals_process){ pids.items[i], pids.items[i],
			                                pids.count == 1 && is_spinning(stall) };
	return vitals_look(&hang->vitals, processes, pids.count, pause_ns, error);
}

int hang_check(struct hang *hang, const struct run_job *job, const struct run_process **ret,
               struct error *error)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), pause_ns;
	const struct run_process *stalled = NULL;
	const struct event_stall *first = NULL;
	double span_ns = SPAN_MIN_NS;
	int r;

	if (now_ns < hang->next_look_ns)
		return 0;

	FOREACH(process, job->processes, job->n_processes) {
		const struct event_stall *stall = open_stall(*process);

		if (!stall)
			continue;
		span_ns = MAX(span_ns, SPAN_STEPS * (double)stall->usual_ns);
		span_ns = MAX(span_ns, SPAN_PAUSES * (double)stall->longest_pause_ns);
		if (!first || stall->start_ns < first->start_ns) {
			first = stall;
			stalled = *process;
		}
	}
	if (!first || hang->next_look_ns == 0)
		hang->progress_ns = now_ns;
	hang->next_look_ns = first ? now_ns + LOOK_NS : 0;
	if (!first)
		return 0;

	pause_ns = less_by(hang->event_ns, first->start_ns) + (now_ns - hang->own_ns) +
	           first->usual_ns;
	r = hang->knows_pid ? look_at_job(hang, job, pause_ns, error)
	                    : look_at_descendants(hang, first, pause_ns, error);
	if (r != 0) {
		hang->progress_ns = now_ns;
		return MIN(r, 0);
	}
	if ((double)(now_ns - hang->progress_ns) < (hang->span_ns < 0 ? span_ns : hang->span_ns))
		return 0;
	if (hang->vitals.in_doubt && hang->span_ns < 0) {
		if (!hang->warned)
			cli_warn(
				"the job may hang, but Yama hides whether the wait of thread %d has a time limit; to decide, run this as root or give --for TIME",
				hang->vitals.in_doubt);
		hang->warned = true;
		return 0;
	}
	*ret = stalled;
	return 1;
}
