/* SPDX-License-Identifier: MIT */
#include "source/live/switches.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include <inttypes.h>
#include <stdio.h>

/* The two records of a switch cost about 0.5 us to write and read: a thousandth, at this rate. */
#define SWITCH_INTERVAL_NS (500 * NS_PER_US)
#define SWITCH_BURST 2048
#define BLIND_NS (10 * NS_PER_S)

static void switch_in(struct switches *switches, const struct record *record,
                      struct ration *job_waits, struct queue *queue)
{
	uint64_t off_ns = less_by(record->time_ns, switches->since_ns);
	uint64_t run_ns = switches->totals.user_ns + switches->totals.system_ns + switches->run_ns;
	bool preempted = switches->state == PERF_KIND_SWITCH_PREEMPT;
	struct record wait = {
		.type = RECORD_WAIT,
		.time_ns = record->time_ns,
		.pid = record->pid,
		.tid = record->tid,
		.wait = { .blocked_ns = preempted ? 0 : off_ns,
		          .runqueue_ns = preempted ? off_ns : 0 },
	};

	if (!ration_take(&switches->records, record->time_ns, SWITCH_INTERVAL_NS, SWITCH_BURST))
		switches->calm_ns = record->time_ns + BLIND_NS;
	switches->preempted_ns += wait.wait.runqueue_ns;
	if (wait_is_reported(off_ns, &switches->waits, run_ns, job_waits, record->time_ns))
		queue_add(queue, &wait);
}

static void advance(struct switches *switches, enum perf_kind state, uint64_t time_ns)
{
	if (switches->state == PERF_KIND_SWITCH_IN)
		switches->run_ns += less_by(time_ns, switches->since_ns);
	switches->state = state;
	switches->since_ns = MAX(switches->since_ns, time_ns);
}

void switches_observe(struct switches *switches, const struct perf_decoded *decoded,
                      struct ration *job_waits, struct queue *queue)
{
	const struct record *record = &decoded->record;
	enum perf_kind state = decoded->kind;

	if (switches->blind) {
		switches->ran = true;
		return;
	}
	if (state == PERF_KIND_RECORD && record->type == RECORD_GAP) {
		switches_report(switches, record->pid, record->tid, 0, false, queue);
		switches->state = PERF_KIND_OTHER;
		return;
	}
	/* A thread writes its own records, so any but a switch shows that it is on a core. */
	if (state != PERF_KIND_SWITCH_BLOCK && state != PERF_KIND_SWITCH_PREEMPT)
		state = PERF_KIND_SWITCH_IN;

	if (switches->state == PERF_KIND_OTHER) {
		/* What went before is unknown, so the totals are anchored here. */
		advance(switches, state, record->time_ns);
		switches->ran = true;
		switches->has_proc = false;
		switches_report(switches, record->pid, record->tid, record->time_ns, false, queue);
	} else if (state == PERF_KIND_SWITCH_IN && switches->state != PERF_KIND_SWITCH_IN) {
		switch_in(switches, record, job_waits, queue);
	}
	advance(switches, state, record->time_ns);
	switches->ran = true;
}

void switches_suspend(struct switches *switches, pid_t pid, pid_t tid, struct queue *queue)
{
	struct record gap = { RECORD_GAP, switches->since_ns, pid, tid, .gap = { GAP_LOST, 0 } };

	switches_report(switches, pid, tid, 0, false, queue);
	switches->state = PERF_KIND_OTHER;
	switches->has_proc = false;
	queue_add(queue, &gap);
}

/* Takes the split of the time on a core, and the whole time waiting for one, from /proc. */
static bool read_proc(struct switches *switches, pid_t pid, pid_t tid)
{
	uint64_t run_ns, runqueue_ns, user_ns, system_ns;
	struct proc_stat stat;
	char text[128];

	if (proc_read_stat(pid, tid, &stat) < 0 ||
	    proc_read(pid, tid, "schedstat", text, sizeof(text)) < 0 ||
	    sscanf(text, "%" SCNu64 " %" SCNu64, &run_ns, &runqueue_ns) != 2)
		return false;

	user_ns = less_by(stat.user_ns, switches->proc_user_ns);
	system_ns = less_by(stat.system_ns, switches->proc_system_ns);
	if (user_ns + system_ns > 0)
		switches->system_share = (double)system_ns / (double)(user_ns + system_ns);
	if (switches->has_proc && runqueue_ns > 0)
		switches->preempted_ns = less_by(runqueue_ns, switches->proc_runqueue_ns);
	if (switches->has_proc && switches->blind)
		switches->run_ns = less_by(run_ns, switches->proc_run_ns);
	switches->proc_run_ns = run_ns;
	switches->proc_user_ns = stat.user_ns;
	switches->proc_system_ns = stat.system_ns;
	switches->proc_runqueue_ns = runqueue_ns;
	return true;
}

void switches_report(struct switches *switches, pid_t pid, pid_t tid, uint64_t now_ns, bool refine,
                     struct queue *queue)
{
	struct record record = { .type = RECORD_USAGE, .pid = pid, .tid = tid };
	uint64_t system_ns;

	if (!switches->ran)
		return;
	if (switches->state == PERF_KIND_SWITCH_IN)
		advance(switches, PERF_KIND_SWITCH_IN, now_ns);
	refine = refine && read_proc(switches, pid, tid);
	if (switches->blind && !refine)
		return;
	switches->has_proc = refine;
	if (switches->blind)
		switches->since_ns = now_ns;

	system_ns = (uint64_t)(switches->system_share * (double)switches->run_ns);
	switches->totals.has_thread = true;
	switches->totals.user_ns += switches->run_ns - system_ns;
	switches->totals.system_ns += system_ns;
	switches->totals.runqueue_ns += switches->preempted_ns;
	switches->run_ns = switches->preempted_ns = 0;
	switches->ran = false;

	/* Totals never stand in the middle of a wait: they are dated to its start. */
	record.time_ns = switches->since_ns;
	record.usage = switches->totals;
	queue_add(queue, &record);
}
