/* SPDX-License-Identifier: MIT */
#include "engine/analysis.h"
#include "analysis/account/account.h"
#include "analysis/account/tally.h"
#include "analysis/apply/apply.h"
#include "analysis/loop/nest.h"
#include "analysis/memory/memory.h"
#include "analysis/phase/phases.h"
#include "engine/alerts.h"
#include "engine/backlog.h"
#include "util/clock.h"
#include <math.h>

/* Samples that no step has claimed by then are classified on their own. */
#define OVERDUE_NS NS_PER_S

/* A process without a sample for so long asks for nothing. */
#define IDLE_NS (3 * NS_PER_S)

/* Nor does one with this little of the busiest one's recent CPU time: it only passes things on. */
#define BYSTANDER_SHARE 0.05
#define RECENT_NS NS_PER_S

#define STATUS_SEARCHING_NS NS_PER_S
#define STATUS_TRACKING_NS (2 * NS_PER_S)
#define PROFILE_PHASES 12

/* A new loop's phases and regions are learnt at this rate, for a time and a number of steps. */
#define FOLD_HZ 600.0
#define FOLD_NS (2 * NS_PER_S)
#define FOLD_STEPS 32
#define FOLD_MAX_NS (6 * NS_PER_S)

/* A surprise of this size calls for that rate again. */
#define SURPRISE_FULL 0.25

/* More samples of one step teach nothing new. */
#define STEP_SAMPLES_MAX 1000
#define RATE_MIN_HZ 10.0

/* Predictions run at most so many events ahead of the last step. */
#define PREDICTIONS_AHEAD_MAX 32

struct analysis {
	struct job_context *job;
	pid_t pid;
	struct event_sink sink;

	struct backlog backlog;
	struct detectors *detectors;
	struct lineage lineage;
	struct nest nest;
	struct phases *phases;
	struct memory *memory;
	struct account *account;
	struct tally *tally; /* NULL without counters */
	struct alerts alerts;
	struct apply *apply;
	struct hindrances hindrances;

	uint64_t n_samples;
	uint64_t last_sample_ns;
	double recent_cpu_ns; /* decays from last_sample_ns on */
	bool bystander;       /* and without a loop */
	uint64_t predicted_loop;
	uint64_t predicted_until; /* the first index without a prediction */
	uint64_t next_status_ns;
	enum activity activity;
	enum activity reported;
};

static void forward_event(void *context, struct event *event)
{
	struct analysis *analysis = context;

	event->pid = analysis->pid;
	event_emit(&analysis->job->sink, event);
}

struct analysis *analysis_new(struct job_context *job, pid_t pid, struct image *image)
{
	struct analysis *analysis = calloc(1, sizeof(*analysis));
	struct probe_target target = {
		.control = job->options.no_markers ? NULL : job->control,
		.last_id = &job->last_marker,
		.pid = pid,
	};

	if (!analysis)
		return NULL;

	analysis->job = job;
	analysis->pid = pid;
	analysis->sink = (struct event_sink){ forward_event, analysis };
	analysis->activity = ACTIVITY_SEARCHING;
	lineage_init(&analysis->lineage, &job->ids, &analysis->sink);
	analysis->detectors = detectors_new(&target, image, job->options.marker);
	analysis->phases = phases_new(&job->ids, &analysis->sink);
	analysis->memory = memory_new(&job->ids, image);
	analysis->account = account_new(job->accounting);
	analysis->apply = apply_new(&job->options, job->control, pid, &analysis->sink);
	if (analysis->detectors && analysis->phases && analysis->memory && analysis->account &&
	    analysis->apply && alerts_init(&analysis->alerts, &analysis->sink) == 0 &&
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
	phases_free(analysis->phases);
	memory_free(analysis->memory);
	account_free(analysis->account);
	tally_free(analysis->tally);
	apply_free(analysis->apply);
	alerts_done(&analysis->alerts);
	backlog_done(&analysis->backlog);
	free(analysis);
}

static double recent_cpu_ns(const struct analysis *analysis, uint64_t now_ns)
{
	return analysis->recent_cpu_ns /
	       (1 + (double)less_by(now_ns, analysis->last_sample_ns) / RECENT_NS);
}

void analysis_raise_busiest(const struct analysis *analysis, uint64_t now_ns,
                            struct busiest *busiest)
{
	double cpu_ns = recent_cpu_ns(analysis, now_ns);

	busiest->any_ns = fmax(busiest->any_ns, cpu_ns);
	if (analysis->lineage.sighting.method)
		busiest->looping_ns = fmax(busiest->looping_ns, cpu_ns);
}

void analysis_sample(struct analysis *analysis, const struct sample *sample,
                     const struct stack *stack)
{
	analysis->n_samples++;
	analysis->recent_cpu_ns = recent_cpu_ns(analysis, sample->time_ns) + sample->weight_ns;
	analysis->last_sample_ns = sample->time_ns;
	hindrances_sample(&analysis->hindrances, sample->weight_ns, analysis->job->starved);
	backlog_add(&analysis->backlog, sample);
	account_sample(analysis->account, sample);
	stall_sample(analysis->alerts.stall, sample);
	detectors_sample(analysis->detectors, sample, stack);
}

void analysis_advised(struct analysis *analysis, const struct advice_result *result)
{
	apply_result(analysis->apply, result);
}

static void classify_overdue(struct analysis *analysis, uint64_t before_ns)
{
	struct samples overdue = backlog_overdue(&analysis->backlog, before_ns);

	if (overdue.n == 0)
		return;

	phases_window(analysis->phases, detectors_leader(analysis->detectors), overdue.items,
	              overdue.n);
	if (analysis->tally && !analysis->lineage.sighting.method)
		tally_add(analysis->tally, overdue.items, overdue.n);
}

static void close_step(struct analysis *analysis, const struct step *bounds)
{
	struct step whole = *bounds, *step = &whole;
	struct event_phase_time times[PHASES_MAX];
	struct event event = { .type = EVENT_ITERATION };
	struct event_usage usage;
	struct samples samples;

	classify_overdue(analysis, step->start_ns);
	samples = backlog_claim(&analysis->backlog, step->start_ns, step->end_ns);
	step->samples = samples.items;
	step->n_samples = samples.n;
	step->leader = detectors_leader(analysis->detectors);
	if (account_span(analysis->account, step->leader, step->start_ns, step->end_ns, &usage))
		step->usage = &usage;

	event.iteration = (struct event_iteration){
		.loop = step->loop,
		.index = step->index,
		.count = step->count,
		.start_ns = step->start_ns,
		.end_ns = step->end_ns,
		.exact = step->exact,
		.late = step->late,
		.usage = step->usage,
		.phases = times,
		.n_phases = phases_step(analysis->phases, step, times),
	};
	if (analysis->tally)
		event.iteration.counters = tally_add(analysis->tally, samples.items, samples.n);
	event_emit(&analysis->sink, &event);

	alerts_step(&analysis->alerts, step, &event.iteration);
	memory_step(analysis->memory, step);
	apply_step(analysis->apply, step);
	nest_step(&analysis->nest, &analysis->lineage, step);
}

static void close_steps(struct analysis *analysis, uint64_t now_ns)
{
	struct lineage *lineage = &analysis->lineage;
	struct sighting sighting;
	struct boundary boundary;
	struct step step;
	bool seen = detectors_loop(analysis->detectors, &sighting);

	if ((!seen || sighting.generation != lineage->sighting.generation) &&
	    lineage_flush(lineage, &step))
		close_step(analysis, &step);
	if (!seen && lineage->sighting.method)
		alerts_loop_lost(&analysis->alerts);
	lineage_see(lineage, seen ? &sighting : NULL,
	            detectors_reason(analysis->detectors) ?: "another loop took over", now_ns);
	if (!seen)
		return;

	while (detectors_next_boundary(analysis->detectors, &boundary))
		if (lineage_boundary(lineage, &boundary, &step))
			close_step(analysis, &step);
	if (detectors_child(analysis->detectors, &sighting))
		lineage_find_child(lineage, &sighting);
	if (detectors_parent(analysis->detectors, &sighting))
		lineage_find_parent(lineage, &sighting);
}

void analysis_record(struct analysis *analysis, const struct record *record)
{
	if (record->type == RECORD_HINDRANCE) {
		hindrances_record(&analysis->hindrances, record);
		return;
	}

	/* The detectors go with their thread, so take what they still hold. */
	if (record->type == RECORD_EXIT && record->tid == detectors_leader(analysis->detectors)) {
		detectors_finish(analysis->detectors);
		close_steps(analysis, record->time_ns);
	}

	if (record->type != RECORD_MARK)
		account_record(analysis->account, record);
	stall_record(analysis->alerts.stall, record);
	if (record->type == RECORD_USAGE || record->type == RECORD_HOLD ||
	    record->type == RECORD_AFFINITY)
		return;
	if (!(record->type == RECORD_WAIT && analysis->bystander))
		detectors_record(analysis->detectors, record);
}

/* Predicts each iteration that may begin before we next hear of a boundary. */
static void predict(struct analysis *analysis, uint64_t tick_ns)
{
	const struct line *line = &analysis->lineage.line;
	uint64_t ahead = apply_lead_steps(analysis->apply), valid_for = 1, phases[PHASES_MAX];

	if (!analysis->lineage.sighting.method || line->iterations == 0)
		return;
	if (!detectors_prompt(analysis->detectors))
		ahead += howmany(tick_ns + tick_ns / 4, line->period_ns + 1);
	if (line->period_ns < BATCH_PERIOD_NS || ahead > PREDICTIONS_AHEAD_MAX)
		valid_for = 2 * ahead + 1;

	if (analysis->predicted_loop != line->loop || analysis->predicted_until < line->iterations)
		analysis->predicted_until = line->iterations;
	analysis->predicted_loop = line->loop;

	for (; analysis->predicted_until <= line->iterations + ahead;
	     analysis->predicted_until += valid_for) {
		struct event event = {
			.type = EVENT_PREDICTION,
			.prediction = {
				.loop = line->loop,
				.index = analysis->predicted_until,
				.valid_for = valid_for,
				.phases = phases,
				.n_phases = phases_expect(analysis->phases, analysis->predicted_until, phases),
			},
		};

		memory_predict(analysis->memory, &event.prediction);
		event_emit(&analysis->sink, &event);
		apply_prediction(analysis->apply, &event.prediction);
	}
}

/* Adds what the phases and regions of a loop need. Steps that come in batches have no inside to
 * learn. */
static void demand_for_folding(const struct analysis *analysis, uint64_t now_ns,
                               struct demand *demand)
{
	const struct lineage *lineage = &analysis->lineage;
	uint64_t period_ns = lineage->line.period_ns;
	uint64_t learning_ns = CLAMP(FOLD_STEPS * period_ns, FOLD_NS, FOLD_MAX_NS);
	double surprise =
		fmax(memory_surprise(analysis->memory), phases_surprise(analysis->phases));
	double rate_hz = FOLD_HZ * fmin(surprise / SURPRISE_FULL, 1);

	if (period_ns < BATCH_PERIOD_NS)
		return;

	/* A loop that replaces another has only its new boundary to learn. */
	if (now_ns <
	    MAX(lineage->line.found_ns + learning_ns, lineage->found_ns + learning_ns / 2)) {
		rate_hz = FOLD_HZ;
		demand->learning = true;
	}
	demand->rate_hz = fmax(demand->rate_hz, rate_hz);
	demand->rate_hz = fmin(demand->rate_hz,
	                       fmax(STEP_SAMPLES_MAX * 1e9 / (double)period_ns, RATE_MIN_HZ));
}

/* A launcher that relays a line for each step of its ranks has their rhythm, but no steps. */
static void drop_echo(struct analysis *analysis, uint64_t now_ns)
{
	alerts_loop_void(&analysis->alerts);
	if (!analysis->lineage.sighting.method)
		return;

	lineage_see(&analysis->lineage, NULL, "it only keeps time with a busier process", now_ns);
	detectors_restart(analysis->detectors);
}

struct demand analysis_tick(struct analysis *analysis, uint64_t now_ns,
                            const struct busiest *busiest, const struct marker_budget *budget)
{
	double cpu_ns = recent_cpu_ns(analysis, now_ns);
	struct demand demand;

	/* Hits that came before a marker is dropped are still iterations. */
	close_steps(analysis, now_ns);
	if (analysis->lineage.line.method == LOOP_METHOD_WAITS &&
	    cpu_ns < BYSTANDER_SHARE * busiest->looping_ns)
		drop_echo(analysis, now_ns);
	analysis->bystander =
		!analysis->lineage.sighting.method && cpu_ns < BYSTANDER_SHARE * busiest->any_ns;
	if (!analysis->bystander)
		detectors_tick(analysis->detectors, now_ns, budget);
	close_steps(analysis, now_ns);
	classify_overdue(analysis, less_by(now_ns, OVERDUE_NS));

	demand = detectors_demand(analysis->detectors);
	predict(analysis, demand.tick_ns);

	if (analysis->lineage.sighting.method) {
		analysis->activity = ACTIVITY_TRACKING;
		demand_for_folding(analysis, now_ns, &demand);
	} else if (analysis->bystander || less_by(now_ns, analysis->last_sample_ns) > IDLE_NS) {
		analysis->activity = ACTIVITY_IDLE;
		demand = (struct demand){ .tick_ns = UINT64_MAX };
	} else {
		analysis->activity = detectors_exhausted(analysis->detectors) ? ACTIVITY_NO_LOOP
		                                                              : ACTIVITY_SEARCHING;
	}
	analysis->activity = account_hold(analysis->account) ?: analysis->activity;
	demand.tick_ns =
		MIN(demand.tick_ns, less_by(stall_tick(analysis->alerts.stall, now_ns), now_ns));
	return demand;
}

bool analysis_status_due(struct analysis *analysis, uint64_t now_ns)
{
	bool tracking = analysis->activity == ACTIVITY_TRACKING;
	bool changed = analysis->activity != analysis->reported;

	/* Most processes of a script are gone before they have anything to report. */
	if (analysis->next_status_ns == 0)
		analysis->next_status_ns = now_ns + STATUS_SEARCHING_NS;
	if (now_ns < analysis->next_status_ns ? !(changed && tracking)
	                                      : !changed && analysis->activity == ACTIVITY_IDLE)
		return false;

	analysis->reported = analysis->activity;
	analysis->next_status_ns = now_ns + (tracking ? STATUS_TRACKING_NS : STATUS_SEARCHING_NS);
	return true;
}

static void emit_state(struct analysis *analysis, enum event_type type, const struct line *line,
                       struct event_status status)
{
	struct event_phase_profile profile[PROFILE_PHASES];
	struct event_score score = memory_score(analysis->memory);
	struct event event = { .type = type };

	status.activity = analysis->activity;
	status.main_loop = line->loop;
	status.method = line->method;
	status.iterations = line->iterations;
	status.period_ns = line->period_ns;
	status.phases = phases_count(analysis->phases);
	status.score = &score;
	status.samples = analysis->n_samples;
	status.profile = profile;
	status.n_profile = phases_profile(analysis->phases, profile, PROFILE_PHASES);
	for (size_t i = 0; analysis->tally && i < status.n_profile; i++)
		profile[i].counters = tally_phase(analysis->tally, profile[i].phase);
	account_status(analysis->account, &status);

	status.reason = detectors_reason(analysis->detectors);
	if (analysis->activity == ACTIVITY_IDLE && !line->loop)
		status.reason = "the process hardly runs";
	if (!line->loop && !analysis->bystander)
		status.reason = hindrances_reason(&analysis->job->hindrances, &analysis->hindrances)
		                        ?: status.reason;
	event.status = status;
	event_emit(&analysis->sink, &event);
}

void analysis_emit_status(struct analysis *analysis, struct event_status status)
{
	const struct lineage *lineage = &analysis->lineage;

	emit_state(analysis, EVENT_STATUS,
	           lineage->sighting.method ? &lineage->line : &(struct line){ 0 }, status);
}

void analysis_emit_summary(struct analysis *analysis, uint64_t now_ns, struct event_status status)
{
	struct step step;

	detectors_finish(analysis->detectors);
	close_steps(analysis, now_ns);
	if (lineage_flush(&analysis->lineage, &step))
		close_step(analysis, &step);
	classify_overdue(analysis, UINT64_MAX);
	phases_flush(analysis->phases);
	emit_state(analysis, EVENT_SUMMARY, lineage_longest(&analysis->lineage), status);
}
