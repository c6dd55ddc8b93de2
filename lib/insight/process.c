/* SPDX-License-Identifier: MIT */
#include "insight/process.h"
#include "util/array.h"
#include "util/text.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>

/* More than a page can draw, at 4 MiB for a process. */
#define SPANS_MAX 262144
#define SPANS_BOUNDED 8192 /* where steps are limited too */
#define SPANS_ALL_RANKS (4 * MIB)
#define ALERTS_MAX 1024
#define FOOTPRINTS_MAX 512
#define FINDINGS_MAX 64
#define ALLOWANCE_MIN 64

static int set_text(char **member, const char *text)
{
	char *copy;

	if (streq(*member, text))
		return 0;
	copy = text ? strdup(text) : NULL;
	if (text && !copy)
		return -ENOMEM;
	free(*member);
	*member = copy;
	return 0;
}

static int set_command(struct run_process *process, const char *const *words, size_t n)
{
	CLEANUP(freep) char *command = run_join_words(words, n);

	if (!command || set_text(&process->command, command) < 0)
		return -ENOMEM;
	return set_text(&process->name, n > 0 ? basename(words[0]) : "");
}

struct run_process *run_process_new(struct run_job *job, const struct event *event)
{
	struct run_process *process = malloc(sizeof(*process));

	if (!process)
		return NULL;

	*process = (struct run_process){
		.job = job,
		.pid = event->pid,
		.rank = -1,
		.first_ns = event->time_ns,
		.limit_realtime_ns = job->start->slurm ? job->start->slurm->limit_realtime_ns : 0,
		.coverage = NAN,
		.loop_by_id = MAP_OF(struct run_loop *),
		.phase_by_id = MAP_OF(int),
	};
	if (set_command(process, job->start->command, job->start->n_command) == 0)
		return process;
	run_process_free(process);
	return NULL;
}

void run_process_free(struct run_process *process)
{
	FOREACH(loop, process->loops, process->n_loops) {
		event_parser_done(&(*loop)->kept.parser);
		event_parser_done(&(*loop)->kept_calls.parser);
		event_parser_done(&(*loop)->kept_work.parser);
		event_parser_done(&(*loop)->kept_messages.parser);
		event_parser_done(&(*loop)->kept_device.parser);
		free((*loop)->marker);
		free((*loop)->steps);
		free((*loop)->parts);
		free(*loop);
	}
	FOREACH(phase, process->phases, process->n_phases)
		free(phase->label);
	FOREACH(alert, process->alerts, process->n_alerts)
		event_parser_done(&alert->parser);
	FOREACH(action, process->actions, ELEMENTSOF(process->actions))
		event_parser_done(&action->verdict.parser);
	FOREACH(finding, process->findings, process->n_findings)
		event_parser_done(&finding->parser);
	event_parser_done(&process->kept_supply.parser);
	event_parser_done(&process->kept_status.parser);
	event_parser_done(&process->kept_memory.parser);
	map_done(&process->loop_by_id);
	map_done(&process->phase_by_id);
	free(process->loops);
	free(process->phases);
	free(process->spans);
	free(process->regions);
	free(process->alerts);
	free(process->findings);
	free(process->footprints);
	free(process->command);
	free(process->name);
	free(process);
}

/* Rank 0 stands for the job. Of the others, a report needs little more than their waiting. */
size_t run_process_allowance(const struct run_process *process, size_t alone, size_t all_ranks)
{
	if (process->rank <= 0 || process->ranks == 0)
		return alone;
	return MIN(alone, MAX(all_ranks / process->ranks, ALLOWANCE_MIN));
}

int run_process_phase(struct run_process *process, uint64_t id, const char *label)
{
	int *index = map_find(&process->phase_by_id, id);

	if (!index) {
		CLEANUP(freep) char *fallback = NULL;

		if (ARRAY_RESERVE(process->phases, process->phases_capacity,
		                  process->n_phases + 1) < 0 ||
		    asprintf(&fallback, "phase %ju", (uintmax_t)id) < 0)
			return -ENOMEM;
		index = map_ensure(&process->phase_by_id, id);
		if (!index)
			return -ENOMEM;
		*index = (int)process->n_phases++;
		process->phases[*index] =
			(struct run_phase){ .id = id, .label = TAKE_PTR(fallback) };
	}
	if (label && *label && set_text(&process->phases[*index].label, label) < 0)
		return -ENOMEM;
	return *index;
}

/* A loop that was never announced, as in the tail of a log, is taken for the main one. */
static struct run_loop *ensure_loop(struct run_process *process, uint64_t id, uint64_t replaces)
{
	struct run_loop **slot = map_find(&process->loop_by_id, id), *loop;

	if (slot)
		return *slot;

	slot = replaces ? map_find(&process->loop_by_id, replaces) : NULL;
	loop = slot ? *slot : NULL;
	if (!loop) {
		if (ARRAY_RESERVE(process->loops, process->loops_capacity, process->n_loops + 1) <
		    0)
			return NULL;
		loop = malloc(sizeof(*loop));
		if (!loop)
			return NULL;
		*loop = (struct run_loop){ .main = true,
			                   .confidence = NAN,
			                   .about = &loop->kept.event.loop };
		process->loops[process->n_loops++] = loop;
	}
	slot = map_ensure(&process->loop_by_id, id);
	if (!slot)
		return NULL;
	loop->id = id;
	return *slot = loop;
}

static int add_loop(struct run_process *process, const struct event *whole)
{
	const struct event_loop *event = &whole->loop;
	struct run_loop *loop = ensure_loop(process, event->loop, event->replaces);

	if (!loop)
		return -ENOMEM;
	if (loop->id != event->loop) /* it has been replaced */
		return 0;

	loop->lost = event->state == LOOP_LOST;
	if (!loop->about->state && !loop->lost && !event->main && loop->n_parts == 0)
		loop->main_ns = loop->main_end_ns = 0; /* it was wrongly taken for the main one */
	if ((!loop->lost || event->code) && run_keep(&loop->kept, whole) < 0)
		return -ENOMEM;
	if (loop->lost)
		return 0;
	loop->main = event->main;
	loop->parent = event->parent;
	loop->method = event->method;
	loop->period_ns = event->period_ns;
	loop->confidence = event->confidence;
	return set_text(&loop->marker, event->marker);
}

static int add_span(struct run_process *process, const struct event_phase *event, size_t max_spans)
{
	int phase = run_process_phase(process, event->phase, event->label);
	double ns = less_by(event->end_ns, event->start_ns);

	if (phase < 0)
		return phase;
	if (process->n_spans >= max_spans) {
		FOREACH(loop, process->loops, process->n_loops)
			if (run_loop_settle(*loop, process, event->start_ns) < 0)
				return -ENOMEM;
		process->n_spans /= 2;
		memcpy(process->spans, process->spans + process->n_spans,
		       process->n_spans * sizeof(*process->spans));
	}
	if (ARRAY_RESERVE(process->spans, process->spans_capacity, process->n_spans + 1) < 0)
		return -ENOMEM;

	process->spans[process->n_spans++] = (struct run_span){ event->start_ns, ns, phase };
	process->phases[phase].span_ns += ns;
	return 0;
}

static int add_prediction(struct run_process *process, const struct event_prediction *event)
{
	process->coverage = event->coverage;
	if (event->n_regions == 0)
		return 0;
	if (ARRAY_RESERVE(process->regions, process->regions_capacity, event->n_regions) < 0)
		return -ENOMEM;

	process->n_regions = event->n_regions;
	for (size_t i = 0; i < event->n_regions; i++) {
		const struct event_region *from = &event->regions[i];
		struct run_region *region = &process->regions[i];

		region->about = *from;
		region->about.end = MAX(from->start, from->end);
		region->about.name = region->name;
		region->about.phases = region->phases;
		region->about.n_phases = MIN(from->n_phases, RUN_REGION_PHASES);
		text_copy(region->name, sizeof(region->name), from->name);
		for (size_t k = 0; k < region->about.n_phases; k++)
			region->phases[k] = from->phases[k];
	}
	return 0;
}

static int add_status(struct run_process *process, const struct event *event)
{
	if (run_keep(&process->kept_status, event) < 0)
		return -ENOMEM;

	process->status = &process->kept_status.event.status;
	process->ended |= event->type == EVENT_SUMMARY;
	FOREACH(phase, process->phases, process->n_phases)
		phase->profile = NULL;
	FOREACH(profile, process->status->profile, process->status->n_profile) {
		int phase = run_process_phase(process, profile->phase, profile->label);

		if (phase < 0)
			return phase;
		process->phases[phase].profile = profile;
	}
	return 0;
}

static int add_calls(struct run_process *process, const struct event *event)
{
	struct run_loop **loop = map_find(&process->loop_by_id, event->calls.loop);

	for (size_t i = 0; i < event->calls.n_calls; i++)
		if (event->calls.calls[i].parent >= (int64_t)i || i == RUN_CALLS_MAX)
			return 0;
	if (!loop)
		return 0;
	if (run_keep(&(*loop)->kept_calls, event) < 0)
		return -ENOMEM;
	(*loop)->calls = &(*loop)->kept_calls.event.calls;
	return 0;
}

static int add_counts(struct run_process *process, const struct event *event)
{
	bool is_work = event->type == EVENT_WORK;
	struct run_loop **found =
		map_find(&process->loop_by_id, is_work ? event->work.loop : event->messages.loop);
	struct run_loop *loop = found ? *found : NULL;

	if (!loop)
		return 0;
	if (run_keep(is_work ? &loop->kept_work : &loop->kept_messages, event) < 0)
		return -ENOMEM;
	if (is_work)
		loop->work = &loop->kept_work.event.work;
	else
		loop->messages = &loop->kept_messages.event.messages;
	return 0;
}

static int add_device(struct run_process *process, const struct event *event)
{
	struct run_loop **loop = map_find(&process->loop_by_id, event->device.loop);

	if (!loop)
		return 0;
	if (run_keep(&(*loop)->kept_device, event) < 0)
		return -ENOMEM;
	(*loop)->device = &(*loop)->kept_device.event.device;
	return 0;
}

static int add_alert(struct run_process *process, const struct event *event)
{
	struct run_kept kept = { 0 };

	if (process->n_alerts == ALERTS_MAX) {
		event_parser_done(&process->alerts[0].parser);
		memmove(process->alerts, process->alerts + 1, --process->n_alerts * sizeof(kept));
	}
	if (ARRAY_RESERVE(process->alerts, process->alerts_capacity, process->n_alerts + 1) < 0 ||
	    run_keep(&kept, event) < 0)
		return -ENOMEM;
	process->alerts[process->n_alerts++] = kept;
	return 0;
}

static int add_action(struct run_process *process, const struct event *event)
{
	const struct event_action *news = &event->action;
	struct run_action *action = &process->actions[news->action];

	action->seen = true;
	if (news->state == ACTION_STATE_APPLIED)
		action->bytes = news->undo ? less_by(action->bytes, news->bytes)
		                           : action->bytes + news->bytes;
	if (news->state <= ACTION_STATE_SKIPPED)
		return 0;
	return run_keep(&action->verdict, event) ?: add_alert(process, event);
}

static int add_footprint(struct run_process *process, const struct event *event)
{
	struct run_footprint *items = process->footprints;
	size_t n = process->n_footprints;

	if (n == FOOTPRINTS_MAX) {
		n /= 2;
		for (size_t i = 1; i < n; i++)
			items[i] = items[2 * i];
		process->footprints_apart_ns = less_by(event->time_ns, items->time_ns) / n;
	}
	n -= n > 1 && items[n - 1].time_ns < items[n - 2].time_ns + process->footprints_apart_ns;
	if (ARRAY_RESERVE(process->footprints, process->footprints_capacity, n + 1) < 0)
		return -ENOMEM;

	process->footprints[n] = (struct run_footprint){ event->time_ns, event->footprint };
	process->n_footprints = n + 1;
	if (event->footprint.limit)
		process->headroom = event->footprint;
	return 0;
}

static int add_finding(struct run_process *process, const struct event *event)
{
	size_t at = 0;

	while (at < process->n_findings &&
	       !streq(process->findings[at].event.finding.finding, event->finding.finding))
		at++;
	if (!process->job->replayed || at == FINDINGS_MAX)
		return 0;
	if (ARRAY_RESERVE(process->findings, process->findings_capacity, at + 1) < 0)
		return -ENOMEM;
	if (at == process->n_findings)
		process->findings[process->n_findings++] = (struct run_kept){ 0 };
	return run_keep(&process->findings[at], event);
}

static int describe(struct run_process *process, const struct event_process *event)
{
	process->exited |= event->state == PROCESS_EXIT;
	process->ended |= process->exited;
	if (event->ending)
		process->ending = *event->ending;
	process->existing |= event->existing;
	process->ppid = event->ppid ?: process->ppid;
	process->ranks = event->ranks ?: process->ranks;
	process->limit_realtime_ns = event->limit_realtime_ns ?: process->limit_realtime_ns;
	if (event->rank >= 0)
		process->rank = event->rank;
	return event->n_command > 0 ? set_command(process, event->command, event->n_command) : 0;
}

static int add_iteration(struct run_process *process, const struct event_iteration *event,
                         const struct run *run)
{
	struct run_loop *loop = ensure_loop(process, event->loop, 0);

	if (!loop)
		return -ENOMEM;
	process->job->n_looping += loop->main && !process->has_looped;
	process->has_looped |= loop->main;
	return run_loop_add_step(loop, process, event, run);
}

int run_process_add(struct run_process *process, const struct event *event, const struct run *run)
{
	process->job->n_stalls += event->type == EVENT_STALL && event->stall.state == ALERT_BEGAN;
	process->last_ns = MAX(process->last_ns, event->time_ns);
	switch (event->type) {
	case EVENT_PROCESS:
		return describe(process, &event->process);
	case EVENT_PHASE:
		return add_span(process, &event->phase,
		                run_process_allowance(
					process, run->max_steps > 0 ? SPANS_BOUNDED : SPANS_MAX,
					SPANS_ALL_RANKS));
	case EVENT_LOOP:
		return add_loop(process, event);
	case EVENT_ITERATION:
		return add_iteration(process, &event->iteration, run);
	case EVENT_PREDICTION:
		return add_prediction(process, &event->prediction);
	case EVENT_STATUS:
	case EVENT_SUMMARY:
		return add_status(process, event);
	case EVENT_ACTION:
		return add_action(process, event);
	case EVENT_CALLS:
		return add_calls(process, event);
	case EVENT_WORK:
	case EVENT_MESSAGES:
		return add_counts(process, event);
	case EVENT_FOOTPRINT:
		return add_footprint(process, event);
	case EVENT_FINDING:
		return add_finding(process, event);
	case EVENT_SUPPLY:
		process->supply = run_keep(&process->kept_supply, event) < 0
		                          ? NULL
		                          : &process->kept_supply.event.supply;
		return process->supply ? 0 : -ENOMEM;
	case EVENT_DEVICE:
		return add_device(process, event);
	case EVENT_MEMORY:
		process->memory = run_keep(&process->kept_memory, event) < 0
		                          ? NULL
		                          : &process->kept_memory.event.memory;
		return process->memory ? 0 : -ENOMEM;
	default:
		return add_alert(process, event);
	}
}

bool run_loop_is_within(const struct run_process *process, const struct run_loop *inner,
                        const struct run_loop *outer)
{
	/* The count ends a cycle of parents, which a broken log may have. */
	for (size_t depth = 0; depth < process->n_loops && inner->parent; depth++) {
		inner = run_process_loop(process, inner->parent);
		if (!inner || inner == outer)
			return inner;
	}
	return false;
}

/* It was the main loop only until a level around or within it was judged. */
static bool is_superseded(const struct run_process *process, const struct run_loop *loop)
{
	FOREACH(other, process->loops, loop->main ? 0 : process->n_loops)
		if ((*other)->main_ns > 0 && (*other)->main_end_ns >= loop->main_end_ns &&
		    (run_loop_is_within(process, loop, *other) ||
		     run_loop_is_within(process, *other, loop)) &&
		    ((*other)->main || (*other)->main_end_ns > loop->main_end_ns))
			return true;
	return false;
}

const struct run_loop *run_process_main_loop(const struct run_process *process)
{
	const struct event *summary = &process->kept_status.event;
	const struct run_loop *best = NULL;

	if (summary->type == EVENT_SUMMARY && summary->status.main_loop)
		best = run_process_loop(process, summary->status.main_loop);
	if (best && best->main_ns > 0)
		return best;

	best = NULL;
	FOREACH(loop, process->loops, process->n_loops)
		if ((*loop)->main_ns > (best ? best->main_ns : 0) && !is_superseded(process, *loop))
			best = *loop;
	return best;
}

const struct run_loop *run_process_latest_loop(const struct run_process *process)
{
	const struct run_loop *best = NULL;

	FOREACH(loop, process->loops, process->n_loops)
		if ((*loop)->main_end_ns > (best ? best->main_end_ns : 0) &&
		    !is_superseded(process, *loop))
			best = *loop;
	return best;
}

bool run_loop_has_steps_to_go(const struct run_loop *loop)
{
	return loop->done && loop->done + 1 < loop->about->total && !loop->about->total_is_limit;
}

/* Its turn will come again if it has had one since the latest loop's first, or has steps to go. */
static bool takes_turns(const struct run_loop *loop, const struct run_loop *latest)
{
	return loop->parent && loop->parent == latest->parent &&
	       (loop->main_end_ns > latest->steps[0].end_ns || run_loop_has_steps_to_go(loop));
}

const struct run_loop *run_process_current_loop(const struct run_process *process)
{
	const struct run_loop *latest = run_process_latest_loop(process), *best = latest;

	FOREACH(loop, process->loops, latest ? process->n_loops : 0)
		if ((*loop)->main_ns > best->main_ns && takes_turns(*loop, latest))
			best = *loop;
	return best;
}

uint64_t run_process_iterations(const struct run_process *process)
{
	const struct event_status *status = process->status;
	const struct run_loop *loop = run_process_current_loop(process);
	const struct run_loop *told = status ? run_process_loop(process, status->main_loop) : NULL;
	const struct run_step *last = loop ? &loop->steps[loop->n_steps - 1] : NULL;

	return MAX(last ? last->index + last->count : 0,
	           status && (!loop || !told || told == loop) ? status->iterations : 0);
}

const struct run_loop *run_process_loop(const struct run_process *process, uint64_t id)
{
	struct run_loop **loop = map_find(&process->loop_by_id, id);

	return loop ? *loop : NULL;
}

const char *run_process_label(const struct run_process *process, uint64_t phase)
{
	const int *index = map_find(&process->phase_by_id, phase);

	return index ? process->phases[*index].label : NULL;
}

const struct event *run_process_open_alert(const struct run_process *process, enum event_type type)
{
	for (size_t i = process->n_alerts; i-- > 0;) {
		const struct event *event = &process->alerts[i].event;
		enum alert_state state = type == EVENT_STALL      ? event->stall.state
		                         : type == EVENT_SLOWDOWN ? event->slowdown.state
		                                                  : event->pressure.state;

		if (event->type == type)
			return state == ALERT_ENDED ? NULL : event;
	}
	return NULL;
}
