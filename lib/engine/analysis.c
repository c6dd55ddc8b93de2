/* SPDX-License-Identifier: MIT */
#include "engine/state.h"
#include "util/clock.h"
#include "util/hash.h"
#include <math.h>

/* Samples that no step has claimed by then are classified on their own. */
#define OVERDUE_NS NS_PER_S

/* A process without a sample for so long asks for nothing. */
#define IDLE_NS (3 * NS_PER_S)

/* Among many, a process is looked at once it has earned that with CPU time, or has waited long. */
#define CROWD_TICK_CPU_NS (25 * NS_PER_MS)
#define CROWD_TICK_MAX_NS NS_PER_S

/* A new loop's phases and regions are learnt at this rate, for a time and a number of steps. */
#define FOLD_HZ 600.0
#define FOLD_NS (2 * NS_PER_S)
#define FOLD_STEPS 32
#define FOLD_MAX_NS (6 * NS_PER_S)

/* Mappings are surveyed after so much CPU time if the budget has room, and else after so much. */
#define SURVEY_FIRST_NS (4 * NS_PER_S)
#define SURVEY_LATEST_NS (15 * NS_PER_S)

/* A surprise of this size calls for that rate again. */
#define SURPRISE_FULL 0.25

#define STEPS_AT_ONCE_MAX 20

/* More samples of one step teach nothing new. */
#define STEP_SAMPLES_MAX 1000

static void forward_event(void *context, struct event *event)
{
	struct analysis *analysis = context;

	event->pid = analysis->pid;
	event_emit(&analysis->job->sink, event);
}

static void close_step(void *context, const struct step *bounds);

static uint64_t hash_command(const struct event_process *process)
{
	uint64_t hash = 0;

	FOREACH(word, process->command, process->n_command)
		hash = hash_pair(hash, hash_bytes(*word, strlen(*word)));
	return hash;
}

struct analysis *analysis_new(struct job_context *job, pid_t pid,
                              const struct event_process *process, struct image *image,
                              const struct analysis *parent)
{
	struct analysis *analysis = malloc(sizeof(*analysis));
	uint64_t command = hash_command(process);

	if (!analysis)
		return NULL;

	/* A fork from before the attach shows only in its command line. */
	if (parent && process->state != PROCESS_FORK &&
	    !(process->existing && command == parent->command))
		parent = NULL;

	*analysis = (struct analysis){
		.job = job,
		.pid = pid,
		.ppid = (pid_t)process->ppid,
		.image = image,
		.sink = { forward_event, analysis },
		.reporter = { .ids = &job->ids,
		              .sink = { forward_event, analysis },
		              .step = close_step },
		.command = command,
		.forked_from = parent ? parent->pid : 0,
		.parent_samples = parent ? parent->n_samples : 0,
		.activity = ACTIVITY_SEARCHING,
	};
	hotspots_init(&analysis->hotspots);
	analysis->detectors = detectors_new(&job->loops, &analysis->reporter, image, pid);
	analysis->applied = analysis->course =
		course_new(&job->ids, image, &analysis->reads, &analysis->origins, &analysis->sink);
	analysis->account = account_new(job->accounting);
	analysis->stall = stall_new(&analysis->sink);
	analysis->apply = apply_new(&job->options, job->control, pid, &analysis->sink);
	if (job->loops.control && image->gauge_loop)
		analysis->work = work_new(&job->loops, image, pid, process->ranks > 1,
		                          job->options.n_params > 0, &analysis->sink);
	if (analysis->detectors && analysis->course && analysis->account && analysis->stall &&
	    analysis->apply &&
	    (job->n_counters == 0 ||
	     tally_new(job->counter_names, job->n_counters, &analysis->tally) == 0))
		return analysis;

	analysis_free(analysis);
	return NULL;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;

	detectors_free(analysis->detectors);
	course_free(analysis->course);
	course_free(analysis->resting);
	account_free(analysis->account);
	tally_free(analysis->tally);
	apply_free(analysis->apply);
	work_free(analysis->work);
	stall_free(analysis->stall);
	supply_free(analysis->supply);
	device_free(analysis->device);
	reads_done(&analysis->reads);
	origins_done(&analysis->origins);
	backlog_done(&analysis->backlog);
	hotspots_done(&analysis->hotspots);
	calls_done(&analysis->calls);
	free(analysis);
}

pid_t analysis_forked_from(const struct analysis *analysis)
{
	return analysis->forked_from;
}

static void look_for_device(struct analysis *analysis, const struct frame *frames, size_t depth)
{
	struct control *control = analysis->job->control;

	if (analysis->device || !device_is_used(frames, depth))
		return;

	analysis->device = device_new(analysis->image);
	analysis->exertion.has_device = true;
	if (control && control->inspect)
		control->inspect(control, analysis->pid, INSPECT_DEVICES);
}

void analysis_sample(struct analysis *analysis, const struct sample *sample,
                     const struct stack *stack)
{
	struct sample named;

	if (stack)
		look_for_device(analysis, stack->frames, stack->depth);
	device_sample(analysis->device, sample, stack, detectors_leader(analysis->detectors));
	if (sample->asleep) {
		detectors_sample(analysis->detectors, sample, stack);
		return;
	}

	analysis->n_samples++;
	analysis->cpu_ns += sample->weight_ns;
	analysis->collector_ns += sample->collecting ? sample->weight_ns : 0;
	analysis->unticked_cpu_ns += sample->weight_ns;
	analysis->last_sample_ns = sample->time_ns;
	hindrances_sample(&analysis->hindrances, sample->weight_ns, analysis->job->starved);
	analysis_credit(analysis, sample);
	named = *sample;
	named.call = stack ? calls_add(&analysis->calls, stack) : NULL;
	named.faulting = origins_is_fault(&analysis->origins, sample);
	if (sample->subnormal && !analysis->subnormal_ns)
		analysis->subnormal_ns = sample->time_ns;
	backlog_add(&analysis->backlog, &named);
	origins_sample(&analysis->origins, &named, stack);
	account_sample(analysis->account, sample);
	stall_sample(analysis->stall, &named);
	exertion_sample(&analysis->exertion, sample);
	hotspots_sample(&analysis->hotspots, sample, stack);
	detectors_sample(analysis->detectors, sample, stack);
}

void analysis_read(struct analysis *analysis, struct analysis *parent, const struct record *record)
{
	bool serves = parent && parent->had_loop && !analysis->had_loop;

	reads_add(serves ? &parent->reads : &analysis->reads, record);
}

void analysis_advised(struct analysis *analysis, const struct advice_result *result)
{
	apply_result(analysis->apply, result);
}

void analysis_classify_overdue(struct analysis *analysis, uint64_t before_ns)
{
	struct samples overdue = backlog_overdue(&analysis->backlog, before_ns);

	if (overdue.n == 0)
		return;

	phases_window(analysis->course->phases, detectors_leader(analysis->detectors),
	              overdue.items, overdue.n);
	if (analysis->tally && !detectors_main(analysis->detectors))
		tally_add(analysis->tally, overdue.items, overdue.n);
}

/* Without memory for a second course, the first serves both. */
static void change_course(struct analysis *analysis)
{
	struct course *next =
		analysis->resting
			?: course_new(&analysis->job->ids, analysis->image, &analysis->reads,
	                              &analysis->origins, &analysis->sink);

	if (!next)
		return;

	phases_flush(analysis->course->phases);
	analysis->resting = analysis->course;
	analysis->course = next;
}

static void close_step(void *context, const struct step *bounds)
{
	struct analysis *analysis = context;
	struct step whole = *bounds, *step = &whole;
	struct event_phase_time times[PHASES_MAX];
	struct event event = { .type = EVENT_ITERATION };
	struct event_usage usage;
	struct samples samples;

	analysis_classify_overdue(analysis, step->start_ns);
	if (step->index == 0)
		calls_forget_lines(&analysis->calls);
	if (step->takes_turns && step->loop != analysis->course->loop)
		change_course(analysis);
	samples = backlog_claim(&analysis->backlog, step->start_ns, step->end_ns);
	step->samples = samples.items;
	step->n_samples = samples.n;
	step->leader = detectors_leader(analysis->detectors);
	if (account_span(analysis->account, step->leader, step->start_ns, step->end_ns, &usage))
		step->usage = &usage;
	device_step(analysis->device, step, step->usage ? &usage : NULL);

	event.iteration = step_event(step);
	event.iteration.phases = times;
	event.iteration.n_phases = phases_step(analysis->course->phases, step, times);
	if (analysis->tally)
		event.iteration.counters = tally_add(analysis->tally, samples.items, samples.n);
	event_emit(&analysis->sink, &event);

	stall_step(analysis->stall, step);
	exertion_step(&analysis->exertion, step);
	work_step(analysis->work, step);
	course_step(analysis->course, step, &event.iteration);
	reads_forget(&analysis->reads, step->end_ns);
	if (!step->takes_turns)
		analysis->applied = analysis->course;
	if (analysis->applied == analysis->course)
		apply_step(analysis->apply, step);
}

void analysis_record(struct analysis *analysis, const struct record *record)
{
	if (record->type == RECORD_HINDRANCE) {
		hindrances_record(&analysis->hindrances, record);
		return;
	}

	if (record->type == RECORD_FOOTPRINT) {
		event_emit(&analysis->sink, &(struct event){ .type = EVENT_FOOTPRINT,
		                                             .footprint = record->footprint });
		return;
	}

	if (record->type == RECORD_RESIDENT) {
		residents_add(&analysis->residents, &record->resident);
		analysis->surveyed = false;
		return;
	}

	device_record(analysis->device, record, detectors_leader(analysis->detectors));
	if (record->type == RECORD_DEVICE || work_record(analysis->work, record))
		return;

	if (record->type == RECORD_USAGE)
		origins_usage(&analysis->origins, &record->usage);
	if (record->type != RECORD_MARK)
		account_record(analysis->account, record);
	stall_record(analysis->stall, record);
	if (record->type == RECORD_USAGE || record->type == RECORD_HOLD ||
	    record->type == RECORD_AFFINITY)
		return;
	if (!(record->type == RECORD_WAIT && record->wait.blocked_ns > 0 && analysis->bystander))
		detectors_record(analysis->detectors, record);
}

/* Predicts each iteration that may begin before we next hear of a boundary. */
static void predict(struct analysis *analysis, const struct line *line, uint64_t tick_ns)
{
	uint64_t ahead = apply_lead_steps(analysis->apply), phases[PHASES_MAX];
	bool acts = ahead > 0;
	struct event event = { .type = EVENT_PREDICTION };

	if (line->iterations > analysis->steps_heard)
		analysis->steps_at_once =
			CLAMP(line->iterations - analysis->steps_heard,
		              less_by(analysis->steps_at_once, 1), STEPS_AT_ONCE_MAX);
	analysis->steps_heard = line->iterations;
	analysis->job->prefetching |= acts;
	if (!detectors_prompt(analysis->detectors))
		ahead += howmany(tick_ns + tick_ns / 4, line->period_ns + 1);
	else
		ahead += less_by(analysis->steps_at_once, 1);
	while (course_predict(analysis->course, line, ahead, acts, phases, &event.prediction)) {
		event_emit(&analysis->sink, &event);
		if (analysis->applied == analysis->course)
			apply_prediction(analysis->apply, &event.prediction);
	}
}

/* Adds what the phases and regions of a loop need. Steps in batches have no inside to learn. */
static void demand_for_folding(const struct analysis *analysis, const struct line *line,
                               uint64_t now_ns, struct demand *demand)
{
	uint64_t learning_ns = CLAMP(FOLD_STEPS * line->period_ns, FOLD_NS, FOLD_MAX_NS);
	double rate_hz = FOLD_HZ * fmin(course_surprise(analysis->course) / SURPRISE_FULL, 1);

	if (line_is_batched(line))
		return;

	/* A loop that replaces another has only its new boundary to learn. */
	if (now_ns < MAX(line->first_found_ns + learning_ns, line->found_ns + learning_ns / 2) ||
	    (analysis->subnormal_ns && now_ns < analysis->subnormal_ns + FOLD_NS)) {
		rate_hz = FOLD_HZ;
		demand->urgency = MAX(demand->urgency, URGENCY_LEARNING);
	}
	rate_hz = fmin(rate_hz, STEP_SAMPLES_MAX * 1e9 / (double)line->period_ns);
	demand->rate_hz = fmax(demand->rate_hz, rate_hz);
}

static void act_on_survey(void *context, struct event *event)
{
	struct analysis *analysis = context;

	forward_event(analysis, event);
	if (!analysis->resting)
		apply_survey(analysis->apply, &event->memory);
}

static void survey(struct analysis *analysis, const struct line *line, uint64_t now_ns,
                   const struct marker_budget *budget)
{
	struct control *control = analysis->job->control;

	if (control && control->inspect && analysis->residents.n == 0 &&
	    analysis->cpu_ns > (budget->drained ? SURVEY_LATEST_NS : SURVEY_FIRST_NS))
		control->inspect(control, analysis->pid, INSPECT_MAPPINGS);
	if (call_tree_has_news(&analysis->course->tree))
		call_tree_emit(&analysis->course->tree, analysis->image, &analysis->sink);
	if (analysis->surveyed || analysis->residents.n == 0 ||
	    now_ns < line->first_found_ns + FOLD_NS)
		return;

	memory_survey(analysis->course->memory, &analysis->residents,
	              &(struct event_sink){ act_on_survey, analysis });
	analysis->surveyed = true;
}

static bool can_wait(const struct analysis *analysis, uint64_t now_ns)
{
	return analysis->job->crowded && analysis->unticked_cpu_ns < CROWD_TICK_CPU_NS &&
	       now_ns - analysis->ticked_ns < CROWD_TICK_MAX_NS &&
	       !detectors_prompt(analysis->detectors);
}

struct demand analysis_tick(struct analysis *analysis, const struct analysis *parent,
                            uint64_t now_ns, const struct busiest *busiest,
                            const struct marker_budget *budget)
{
	const struct line *line;
	struct demand demand;

	if (can_wait(analysis, now_ns))
		return analysis->demand;

	analysis->last_sample_ns = analysis->last_sample_ns ?: now_ns;
	analysis_tick_detectors(analysis, parent, now_ns, busiest, budget);
	analysis_classify_overdue(analysis, less_by(now_ns, OVERDUE_NS));
	line = detectors_main(analysis->detectors);
	demand = detectors_demand(analysis->detectors);

	if (line) {
		analysis->activity = ACTIVITY_TRACKING;
		demand.tick_ns =
			MIN(demand.tick_ns, course_tick_ns(analysis->course, line,
		                                           apply_prefetches(analysis->apply)));
		predict(analysis, line,
		        analysis->job->crowded ? CLAMP(now_ns - analysis->ticked_ns, demand.tick_ns,
		                                       CROWD_TICK_MAX_NS)
		                               : demand.tick_ns);
		demand_for_folding(analysis, line, now_ns, &demand);
		survey(analysis, line, now_ns, budget);
		work_count_calls(analysis->work, device_wait_entry(analysis->device));
		device_emit(analysis->device, work_calls(analysis->work), false, &analysis->sink);
	} else if (analysis->bystander || less_by(now_ns, analysis->last_sample_ns) > IDLE_NS) {
		analysis->activity = ACTIVITY_IDLE;
		demand = (struct demand){ .tick_ns = UINT64_MAX };
	} else {
		analysis->activity = detectors_exhausted(analysis->detectors) ? ACTIVITY_NO_LOOP
		                                                              : ACTIVITY_SEARCHING;
	}
	/* Whoever has stopped it may be a debugger, and want the last debug register. */
	line = account_hold(analysis->account) ? NULL : line;
	demand.tick_ns = MIN(demand.tick_ns, work_tick(analysis->work, line, now_ns, budget));
	analysis->activity = account_hold(analysis->account) ?: analysis->activity;
	analysis->demand = demand;
	analysis->ticked_ns = now_ns;
	analysis->unticked_cpu_ns = 0;
	demand.tick_ns = MIN(demand.tick_ns, less_by(stall_tick(analysis->stall, now_ns), now_ns));
	return demand;
}

struct condition analysis_condition(const struct analysis *analysis, uint64_t now_ns)
{
	struct condition condition = {
		.image = analysis->image,
		.ppid = analysis->ppid,
		.held = account_hold(analysis->account),
	};

	stall_describe(analysis->stall, &condition);
	exertion_describe(&analysis->exertion, now_ns, &condition);
	condition.waits &= analysis->had_loop;
	return condition;
}

bool analysis_look(struct analysis *analysis, const struct look *look)
{
	const struct condition *condition = look_process(look, analysis->pid);
	const struct sighting *leader = look_leader(look, analysis->pid);

	if (leader) {
		look_for_device(analysis, leader->frames, leader->depth);
		device_look(analysis->device, leader);
	}
	if (!condition || !condition->waits)
		return false;
	analysis->supply = analysis->supply ?: supply_new();
	return analysis->supply &&
	       supply_look(analysis->supply, look, analysis->pid, &analysis->sink);
}
