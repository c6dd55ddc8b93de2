/* SPDX-License-Identifier: MIT */

/*
 * Work is time on a core that leads somewhere, I/O in bulk, or a thread that begins or ends. Any
 * other I/O is a sign of life. So are waking up and waiting with a time limit, but only in a thread
 * that the step waits for: one that leads, or began during the pause, such as a checkpoint's
 * writer. Most runtimes keep a thread that naps for ever.
 */

#include "analysis/health/standstill.h"
#include "util/clock.h"

/* The patience is the longest of these. */
#define PATIENCE_MIN_NS (10 * NS_PER_S)
#define PATIENCE_STEPS 20
#define PATIENCE_PAUSES 2

/* Less is what a launcher or a monitor takes, and what a progress line writes. */
#define WORK_SHARE 0.1
#define WORK_BYTES_PER_S (64.0 * KIB)

#define BIRTH_ERROR_NS (50 * NS_PER_MS)

#define LOOK_MIN_NS NS_PER_S
#define LOOK_MAX_NS (60 * NS_PER_S)

struct totals {
	uint64_t cpu_ns;
	uint64_t io_bytes;
	uint64_t turns;
};

void standstill_begin(struct standstill *standstill, uint64_t start_ns, bool stepped)
{
	standstill->event = (struct event_standstill){ ALERT_BEGAN, start_ns, .stepped = stepped };
}

void standstill_tell(struct standstill *standstill, const struct event_sink *sink)
{
	if (standstill->told)
		event_emit(sink, &(struct event){ .type = EVENT_STANDSTILL,
		                                  .standstill = standstill->event });
}

void standstill_end(struct standstill *standstill, bool fatal, const struct event_sink *sink)
{
	standstill->event.state = ALERT_ENDED;
	standstill->event.fatal = fatal;
	if (sink)
		standstill_tell(standstill, sink);
	map_done(&standstill->totals);
	*standstill = (struct standstill){ 0 };
}

static bool has_worked(const struct sighting *sighting, const struct totals *before,
                       const struct condition *process, uint64_t span_ns)
{
	const struct record_thread *now = &sighting->thread;

	return !before ||
	       (double)(now->io_bytes - before->io_bytes) >
	               WORK_BYTES_PER_S * (double)span_ns / NS_PER_S ||
	       (!process->stuck && !process->astray &&
	        (double)(now->cpu_ns - before->cpu_ns) > WORK_SHARE * (double)span_ns);
}

static bool is_awaited(const struct sighting *sighting, const struct condition *process,
                       uint64_t pause_ns)
{
	return !process->held &&
	       (sighting->leads ? !process->stuck : sighting->thread.age_ns < pause_ns);
}

/* Slurm's commands wait for tasks that are no part of this job. */
static bool runs_elsewhere(const struct record_thread *thread)
{
	return streq(thread->name, "srun") || streq(thread->name, "sbatch") ||
	       streq(thread->name, "salloc");
}

/* A server or a shell may wait for ever, but then for something from outside. */
static bool waits_within(const struct look *look)
{
	bool within = false;

	FOREACH(sighting, look->threads, look->n_threads) {
		const struct record_thread *thread = &sighting->thread;

		if (thread->awaited == AWAITED_TERMINAL || thread->awaited == AWAITED_CONNECTION ||
		    (thread->awaited == AWAITED_PIPE && !thread->holder) || runs_elsewhere(thread))
			return false;
		within |= sighting->leads &&
		          (look_process(look, sighting->pid)->stuck ||
		           thread->awaited == AWAITED_LOCK ||
		           (thread->awaited >= AWAITED_PIPE && thread->awaited <= AWAITED_SOCKET) ||
		           thread->awaited == AWAITED_DISK);
	}
	return within;
}

static uint64_t find_step_ns(const struct look *look)
{
	uint64_t step_ns = 0;

	MAP_FOREACH(struct condition, process, &look->processes)
		step_ns = MAX(step_ns, process->overdue_ns ? process->step_ns : 0);
	return step_ns;
}

static uint64_t find_patience_ns(const struct look *look)
{
	uint64_t patience_ns = PATIENCE_STEPS * find_step_ns(look);

	MAP_FOREACH(struct condition, process, &look->processes)
		patience_ns = MAX(patience_ns,
		                  process->overdue_ns ? PATIENCE_PAUSES * process->pause_ns : 0);
	return MAX(patience_ns, PATIENCE_MIN_NS);
}

bool standstill_judge(struct standstill *standstill, struct look *look)
{
	CLEANUP(map_done) struct map last = standstill->totals;
	struct event_standstill *event = &standstill->event;
	uint64_t now_ns = look->listed_ns, span_ns = now_ns - event->looked_ns;
	uint64_t pause_ns = less_by(now_ns, event->start_ns) + find_step_ns(look) + BIRTH_ERROR_NS;
	bool worked = last.count != look->n_threads || last.count == 0, stirred = false, news;

	standstill->totals = MAP_OF(struct totals);
	event->hidden = false;
	FOREACH(sighting, look->threads, look->n_threads) {
		const struct condition *process = look_process(look, sighting->pid);
		const struct totals *before = map_find(&last, sighting->tid);
		struct totals *totals = map_ensure(&standstill->totals, sighting->tid);
		const struct record_thread *thread = &sighting->thread;

		worked |= has_worked(sighting, before, process, span_ns);
		stirred |= before && thread->io_bytes != before->io_bytes;
		sighting->wakes =
			before && thread->turns != before->turns && thread->state == THREAD_BLOCKED;
		if (is_awaited(sighting, process, pause_ns)) {
			stirred |= sighting->wakes || thread->timed ||
			           (thread->state == THREAD_RUNNING && !process->stuck);
			event->hidden |= thread->hidden;
		}
		if (totals)
			*totals =
				(struct totals){ thread->cpu_ns, thread->io_bytes, thread->turns };
	}

	worked |= !event->stepped && !waits_within(look);
	news = worked ? event->stepped && !standstill->first_ns
	              : standstill->stacks_ns <= event->worked_ns;
	standstill->first_ns = standstill->first_ns ?: now_ns;
	event->looked_ns = now_ns;
	standstill->stacks_ns = news ? now_ns : standstill->stacks_ns;
	standstill->told |= news;
	event->worked_ns = worked ? now_ns : event->worked_ns;
	event->stirred_ns = worked || stirred ? now_ns : event->stirred_ns;
	event->patience_ns = find_patience_ns(look);
	return news;
}

uint64_t standstill_next_ns(const struct standstill *standstill)
{
	const struct event_standstill *event = &standstill->event;
	uint64_t looked_ns = event->looked_ns, verdict_ns = event->stirred_ns + event->patience_ns;
	uint64_t next_ns =
		looked_ns + CLAMP((looked_ns - standstill->first_ns) / 2, LOOK_MIN_NS, LOOK_MAX_NS);

	if (!event->state)
		return UINT64_MAX;
	if (!standstill->first_ns)
		return 0;
	return standstill->told && verdict_ns > looked_ns ? MIN(next_ns, verdict_ns) : next_ns;
}
