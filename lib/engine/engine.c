/* SPDX-License-Identifier: MIT */
#include "engine/analysis.h"
#include "engine/budget.h"
#include "engine/lookout.h"
#include "util/clock.h"
#include "util/text.h"
#include <errno.h>
#include <math.h>

#define TICK_MAX_NS (500 * NS_PER_MS)

/* The rate while no process runs: enough that the one that starts is soon seen. */
#define IDLE_RATE_HZ 100.0

/* The rate changes only by more than this factor, and falls at most so often. */
#define RATE_STEP 1.2
#define RATE_HOLD_NS (500 * NS_PER_MS)

/* While running threads are wanted for a look. */
#define LOOK_RATE_HZ 1000.0

/* At a lower rate, a search may fail for that alone. */
#define STARVED_HZ 15.0

/* More processes may share few cores, and ticks by the clock would then cost more than they earn.
 */
#define CROWD_PROCESSES 8

/* A process with a loop still counts for so long, or its launcher would become the job. */
#define DEPARTED_NS NS_PER_S

/* Gaps of one kind are added up for so long. */
#define GAP_EVERY_NS (250 * NS_PER_MS)

struct engine {
	struct job_context job;
	struct event_sink sink;
	char job_id[64];
	pid_t pid;
	uint64_t seq;
	uint64_t now_ns;

	struct map analyses;     /* pid -> struct analysis * */
	struct busiest departed; /* of the processes that have just ended */
	uint64_t departed_ns;
	struct budget budget;
	struct lookout lookout;
	struct event_end totals;
	struct event_ending ending; /* of the first process */

	char source_names[3][16];
	struct event_sources sources;
	double wanted_hz;
	double asked_hz;
	double rate_hz;
	bool stacks;
	bool looking; /* the rate is that of a look */
	uint64_t rate_set_ns;

	uint64_t missing[GAP_SLOW_READER]; /* by reason, since the last `gap` */
	uint64_t gap_ns;
};

static void stamp_event(void *context, struct event *event)
{
	struct engine *engine = context;

	event->job_id = engine->job_id;
	event->seq = engine->seq++;
	event->time_ns = engine->now_ns;
	event->pid = event->pid ?: (uint64_t)engine->pid;
	event_emit(&engine->sink, event);
}

static void keep_sources(struct engine *engine, const struct event_sources *sources)
{
	const char **names[] = { &engine->sources.code, &engine->sources.memory,
		                 &engine->sources.transport };

	engine->sources = *sources;
	engine->sources.reason = NULL;
	for (size_t i = 0; i < ELEMENTSOF(names); i++) {
		text_copy(engine->source_names[i], sizeof(engine->source_names[i]), *names[i]);
		*names[i] = engine->source_names[i];
	}
}

static void emit_start(struct engine *engine, const struct event_start *start)
{
	const struct job_options *options = &engine->job.options;
	struct event event = { .type = EVENT_START, .start = *start };
	struct named_text params[JOB_PARAMS_MAX];

	for (size_t i = 0; i < options->n_params; i++)
		params[i] =
			(struct named_text){ options->params[i].name, options->params[i].value };

	event.start.format = EVENT_FORMAT;
	event.start.version = PHASED_VERSION;
	event.start.params = params;
	event.start.n_params = options->n_params;
	event.start.budget = engine->job.control ? options->budget : NAN;
	event.start.total = options->total;
	stamp_event(engine, &event);
}

int engine_new(const struct engine_config *config, struct engine **ret)
{
	struct engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return -ENOMEM;

	keep_sources(engine, config->start.sources ?: &engine->sources);
	engine->job = (struct job_context){
		.options = *config->options,
		.control = config->control,
		.sink = { stamp_event, engine },
		.accounting = engine->sources.accounting,
		.counter_names = config->counter_names,
		.n_counters = config->n_counters,
	};
	engine->job.loops = (struct loop_job){
		.control = config->options->no_markers ? NULL : config->control,
		.symbol = engine->job.options.marker,
		.familiar = MAP_OF(bool),
	};
	engine->sink = config->sink;
	engine->pid = config->pid;
	engine->now_ns = config->time_ns;
	engine->rate_hz = NAN;
	engine->analyses = MAP_OF(struct analysis *);
	engine->lookout = (struct lookout){ .job = &engine->job, .analyses = &engine->analyses };
	text_copy(engine->job_id, sizeof(engine->job_id), config->job_id);
	budget_init(&engine->budget, config->options->budget);

	emit_start(engine, &config->start);
	*ret = engine;
	return 0;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;

	lookout_done(&engine->lookout);
	MAP_FOREACH(struct analysis *, analysis, &engine->analyses)
		analysis_free(*analysis);
	map_done(&engine->analyses);
	map_done(&engine->job.loops.familiar);
	free(engine);
}

static void advance(struct engine *engine, uint64_t time_ns)
{
	engine->now_ns = MAX(engine->now_ns, time_ns);
}

static struct analysis *find_analysis(const struct engine *engine, pid_t pid)
{
	struct analysis **analysis = map_find(&engine->analyses, pid);

	return analysis ? *analysis : NULL;
}

static struct analysis *find_parent(const struct engine *engine, const struct analysis *analysis)
{
	return find_analysis(engine, analysis_forked_from(analysis));
}

static struct event_status job_status(const struct engine *engine)
{
	return (struct event_status){
		.rate_hz = engine->rate_hz,
		.overhead = budget_overhead(&engine->budget),
		.recent_overhead = budget_recent_overhead(&engine->budget),
	};
}

static void end_analysis(struct engine *engine, pid_t pid)
{
	struct analysis *analysis = find_analysis(engine, pid);

	if (!analysis)
		return;

	analysis_raise_busiest(analysis, engine->now_ns, &engine->departed);
	if (engine->departed.looping_ns > 0 && engine->departed_ns == 0)
		engine->departed_ns = engine->now_ns;
	analysis_emit_summary(analysis, engine->now_ns, job_status(engine));
	analysis_free(analysis);
	map_remove(&engine->analyses, pid);
}

int engine_process(struct engine *engine, uint64_t time_ns, pid_t pid,
                   const struct event_process *process, struct image *image)
{
	struct analysis *analysis, **slot;

	advance(engine, time_ns);
	lookout_lose(&engine->lookout, pid, process->ending && process->ending->exit_code != 0,
	             engine->now_ns);
	end_analysis(engine, pid);
	stamp_event(engine,
	            &(struct event){ .type = EVENT_PROCESS, .pid = pid, .process = *process });
	if (process->ending && pid == engine->pid && !engine->totals.ending) {
		engine->ending = *process->ending;
		engine->totals.ending = &engine->ending;
	}
	if (process->state == PROCESS_EXIT)
		return 0;

	analysis = analysis_new(&engine->job, pid, process, image,
	                        find_analysis(engine, (pid_t)process->ppid));
	slot = analysis ? map_ensure(&engine->analyses, pid) : NULL;
	if (!slot) {
		analysis_free(analysis);
		return -ENOMEM;
	}
	*slot = analysis;
	return 0;
}

void engine_sample(struct engine *engine, pid_t pid, const struct sample *sample,
                   const struct stack *stack)
{
	struct analysis *analysis = find_analysis(engine, pid), *parent;

	advance(engine, sample->time_ns);
	if (sample->memory_only)
		budget_memory_sample(&engine->budget);
	else if (!sample->inspected)
		budget_sample(&engine->budget, sample->weight_ns, stack && stack->depth > 1);
	if (analysis)
		lookout_sample(&engine->lookout, sample, stack);
	if (!analysis || sample->inspected)
		return;

	analysis_sample(analysis, sample, stack);
	parent = find_parent(engine, analysis);
	if (parent)
		analysis_credit(parent, sample);
}

static void note_gap(struct engine *engine, const struct record *record)
{
	if (record->gap.reason == GAP_LOST)
		engine->totals.lost += record->gap.count;
	if (record->gap.reason < ELEMENTSOF(engine->missing))
		engine->missing[record->gap.reason] += MAX(record->gap.count, 1);

	/* Rings may be shared, so any process may have lost records. */
	MAP_FOREACH(struct analysis *, analysis, &engine->analyses)
		analysis_record(*analysis, record);
}

static void note_fault(struct engine *engine, const struct record_fault *fault)
{
	static const char *const reasons[] = {
		[SOURCE_FAULT_CODE_RATE] =
			"the PMU's samples did not keep pace with the job's CPU time",
		[SOURCE_FAULT_BRANCHES] = "the PMU's branch stacks did not move with the job",
		[SOURCE_FAULT_MEMORY_RATE] =
			"the samples of loads and stores did not keep pace with the job's CPU time",
		[SOURCE_FAULT_ADDRESSES] =
			"the samples of loads and stores had no addresses within the job's mappings",
	};
	struct event event = { .type = EVENT_SOURCE };

	if (source_fault_is_of_code(fault->fault))
		engine->sources.code = "clock";
	else
		engine->sources.memory = "decode";
	if (fault->through_bpf)
		engine->sources.transport = "bpf";
	engine->sources.reason = reasons[fault->fault];
	event.source = (struct event_source){ .rate_hz = engine->rate_hz,
		                              .sources = &engine->sources,
		                              .reason = "implausible" };
	stamp_event(engine, &event);
}

void engine_record(struct engine *engine, const struct record *record)
{
	struct analysis *analysis;

	advance(engine, record->time_ns);
	if (record->type != RECORD_HINDRANCE || record->pid == 0)
		hindrances_record(&engine->job.hindrances, record);
	switch (record->type) {
	case RECORD_SAMPLE:
		engine->totals.samples++;
		engine->totals.memory_samples += record->sample.has_address;
		engine->totals.branch_records += record->sample.n_branches;
		if (record->pid == 0)
			budget_sample(&engine->budget, record->sample.period_ns,
			              record->sample.stack_size > 0);
		return;
	case RECORD_BRIEF:
		engine->totals.brief_processes++;
		budget_earn(&engine->budget, record->brief.unsampled_ns);
		return;
	case RECORD_FAULT:
		note_fault(engine, &record->fault);
		return;
	case RECORD_GAP:
		note_gap(engine, record);
		return;
	case RECORD_MARK:
		if (record->mark.kind != MARK_ARMED)
			budget_hit(&engine->budget, record->mark.kind == MARK_EXACT);
		break;
	case RECORD_READ:
		analysis = find_analysis(engine, record->pid);
		if (analysis)
			analysis_read(analysis, find_parent(engine, analysis), record);
		return;
	case RECORD_THREAD:
		lookout_record(&engine->lookout, record);
		return;
	case RECORD_DEVICE:
	case RECORD_FOOTPRINT:
	case RECORD_HINDRANCE:
	case RECORD_WAIT:
	case RECORD_USAGE:
	case RECORD_HOLD:
	case RECORD_AFFINITY:
	case RECORD_RESIDENT:
	case RECORD_EXIT:
		break;
	default:
		return;
	}

	analysis = find_analysis(engine, record->pid);
	if (analysis)
		analysis_record(analysis, record);
}

void engine_ask_stacks(struct engine *engine)
{
	engine->lookout.asked = true;
}

void engine_advised(struct engine *engine, const struct advice_result *result)
{
	struct analysis *analysis = find_analysis(engine, result->request.pid);

	if (analysis)
		analysis_advised(analysis, result);
}

static void emit_gaps(struct engine *engine)
{
	for (enum gap_reason reason = GAP_LOST; reason < ELEMENTSOF(engine->missing); reason++) {
		struct event event = { .type = EVENT_GAP,
			               .gap = { reason, engine->missing[reason] } };

		if (event.gap.count == 0)
			continue;
		stamp_event(engine, &event);
		engine->missing[reason] = 0;
		engine->gap_ns = engine->now_ns;
	}
}

static void set_rate(struct engine *engine, double rate_hz, bool stacks, const char *reason)
{
	struct control *control = engine->job.control;
	bool held = engine->now_ns - engine->rate_set_ns < RATE_HOLD_NS && !engine->looking;
	struct event event = { .type = EVENT_SOURCE };

	if (stacks == engine->stacks && rate_hz < RATE_STEP * engine->asked_hz &&
	    (held || RATE_STEP * rate_hz > engine->asked_hz))
		return;

	engine->asked_hz = rate_hz;
	engine->stacks = stacks;
	engine->rate_set_ns = engine->now_ns;
	event.source = (struct event_source){
		.rate_hz = control->set_rate(control, rate_hz, stacks),
		.sources = &engine->sources,
		.reason = reason,
	};
	if (event.source.rate_hz != engine->rate_hz)
		stamp_event(engine, &event);
	engine->rate_hz = event.source.rate_hz;
}

/* One rate serves the whole job: the highest that any process asks for and can be paid. */
static void meet_demand(struct engine *engine, const struct demand *demand)
{
	struct demand idle = { .rate_hz = IDLE_RATE_HZ,
		               .urgency = URGENCY_SEARCHING,
		               .stacks = engine->job.loops.control };
	const struct demand *asked = demand->rate_hz > 0 ? demand : &idle;
	double rate_hz = budget_rate_hz(&engine->budget, asked);

	engine->job.starved = rate_hz < fmin(STARVED_HZ, asked->rate_hz);
	set_rate(engine, rate_hz, asked->stacks,
	         rate_hz < asked->rate_hz           ? "budget"
	         : asked->urgency != URGENCY_STEADY ? "learning"
	                                            : "steady");
}

uint64_t engine_tick(struct engine *engine, uint64_t now_ns, const struct costs *costs)
{
	struct demand all = { .tick_ns = TICK_MAX_NS };
	struct marker_budget marker_budget;
	struct busiest busiest;
	uint64_t look_ns;

	advance(engine, now_ns);
	if (costs)
		budget_settle(&engine->budget, costs);
	engine->job.crowded = engine->analyses.count > CROWD_PROCESSES;
	marker_budget = budget_for_markers(&engine->budget, engine->job.prefetching);
	engine->job.prefetching = false;
	if (engine->now_ns - engine->gap_ns >= GAP_EVERY_NS)
		emit_gaps(engine);

	if (engine->now_ns - engine->departed_ns > DEPARTED_NS) {
		engine->departed = (struct busiest){ 0 };
		engine->departed_ns = 0;
	}
	busiest = engine->departed;
	MAP_FOREACH(struct analysis *, analysis, &engine->analyses)
		analysis_raise_busiest(*analysis, engine->now_ns, &busiest);
	MAP_FOREACH(struct analysis *, analysis, &engine->analyses) {
		struct demand own = analysis_tick(*analysis, find_parent(engine, *analysis),
		                                  engine->now_ns, &busiest, &marker_budget);

		if (own.rate_hz > all.rate_hz) {
			all.rate_hz = own.rate_hz;
			all.urgency = own.urgency;
		}
		all.stacks |= own.stacks;
		all.tick_ns = MIN(all.tick_ns, own.tick_ns);
		if (analysis_status_due(*analysis, engine->now_ns))
			analysis_emit_status(*analysis, job_status(engine));
	}

	engine->wanted_hz =
		all.urgency != URGENCY_STEADY || all.rate_hz == 0 ? INFINITY : all.rate_hz;
	if (!engine->job.control)
		return engine->now_ns + all.tick_ns;

	look_ns = lookout_tick(&engine->lookout, engine->now_ns);
	if (lookout_wants_samples(&engine->lookout))
		set_rate(engine, LOOK_RATE_HZ, true, "stacks");
	else
		meet_demand(engine, &all);
	engine->looking = lookout_wants_samples(&engine->lookout);
	return CLAMP(look_ns, engine->now_ns + 1, engine->now_ns + MAX(all.tick_ns, 1));
}

double engine_wanted_rate_hz(const struct engine *engine)
{
	return engine->wanted_hz;
}

void engine_finish(struct engine *engine, uint64_t now_ns, const char *reason)
{
	struct event event = { .type = EVENT_END, .end = engine->totals };

	advance(engine, now_ns);
	emit_gaps(engine);
	lookout_finish(&engine->lookout, engine->now_ns);
	while (engine->analyses.count > 0)
		end_analysis(engine, (pid_t)map_key(map_next(&engine->analyses, NULL)));

	event.end.reason = reason;
	event.end.attach_ns = engine->budget.attach_ns;
	event.end.overhead = budget_overhead(&engine->budget);
	stamp_event(engine, &event);
}
