/* SPDX-License-Identifier: MIT */
/* A marker is exact and cheap, so it comes first. The other detectors rest while it is hit. */

#include "analysis/loop/detectors.h"
#include "analysis/loop/effort.h"
#include "analysis/loop/leader.h"
#include "analysis/loop/sampled/sampled.h"
#include "analysis/loop/sampled/waits.h"
#include "util/clock.h"
#include <math.h>

#define WAITS_SEARCH_NS (500 * NS_PER_MS)

/* Enough to check a marker in use, and to keep phases and regions current. */
#define CALM_HZ 100.0
#define CALM_BATCHED_HZ 50.0

#define TICK_BATCH_NS (100 * NS_PER_MS)
#define TICK_SETTLED_NS (250 * NS_PER_MS)
#define TICK_SETTLED_PERIODS 24 /* each gets a prediction ahead of the tick */
#define TICK_SLOW_NS (500 * NS_PER_MS)

struct detectors {
	struct probe_target target;
	struct image *image;
	const char *symbol;
	struct leader leader;
	bool thrifty;        /* the budget has no credit left */
	uint64_t generation; /* keeps those of different leaders apart */

	struct markers *markers; /* NULL without a control */
	struct sampled *sampled;
	struct waits *waits;

	struct effort effort;
	uint64_t stage; /* as the markers count them */
	uint64_t next_waits_ns;
	uint64_t withheld_ns; /* CPU time since the last sample that the markers were given */
};

/* A detector for which there is no memory is done without. */
void detectors_restart(struct detectors *detectors)
{
	sampled_free(detectors->sampled);
	waits_free(detectors->waits);
	detectors->sampled = sampled_new();
	detectors->waits = waits_new();
	detectors->generation += UINT64_C(1) << 32;
	effort_init(&detectors->effort, detectors->markers);
}

static void follow_leader(struct detectors *detectors)
{
	markers_free(TAKE_PTR(detectors->markers));
	detectors->target.tid = detectors->leader.tid;
	if (detectors->target.control)
		detectors->markers =
			markers_new(&detectors->target, detectors->image, detectors->symbol);
	detectors_restart(detectors);
}

struct detectors *detectors_new(const struct probe_target *target, struct image *image,
                                const char *symbol)
{
	struct detectors *detectors = calloc(1, sizeof(*detectors));

	if (!detectors)
		return NULL;

	detectors->target = *target;
	detectors->image = image;
	detectors->symbol = symbol;
	leader_init(&detectors->leader, target->pid);
	follow_leader(detectors);
	return detectors;
}

void detectors_free(struct detectors *detectors)
{
	if (!detectors)
		return;

	markers_free(detectors->markers);
	sampled_free(detectors->sampled);
	waits_free(detectors->waits);
	leader_done(&detectors->leader);
	free(detectors);
}

static enum marker_activity marker_activity(const struct detectors *detectors)
{
	return detectors->markers ? markers_activity(detectors->markers) : MARKERS_UNAVAILABLE;
}

static bool marker_beating(const struct detectors *detectors)
{
	struct marked_loop loop;

	return marker_activity(detectors) >= MARKERS_SURVEYING &&
	       markers_loop(detectors->markers, &loop);
}

static const struct sampled_loop *loop_in_samples(const struct detectors *detectors)
{
	return detectors->sampled ? sampled_loop(detectors->sampled) : NULL;
}

static const struct sampled_loop *loop_in_waits(const struct detectors *detectors)
{
	return detectors->waits ? waits_loop(detectors->waits) : NULL;
}

/* The detector that speaks. A marker that has fallen silent does so only if no other has a loop. */
static enum loop_method speaker(const struct detectors *detectors)
{
	const struct sampled_loop *sampled = loop_in_samples(detectors);

	if (marker_beating(detectors))
		return LOOP_METHOD_MARKER;
	if (loop_in_waits(detectors))
		return LOOP_METHOD_WAITS;
	if (sampled &&
	    !(detectors->markers && markers_know_inner(detectors->markers, sampled->period_ns)))
		return LOOP_METHOD_SAMPLED;
	return LOOP_METHOD_MARKER;
}

static double search_rate_hz(const struct detectors *detectors)
{
	return effort_marker_rate_hz(&detectors->effort,
	                             detectors->markers ? markers_promising_ns(detectors->markers)
	                                                : 0);
}

void detectors_sample(struct detectors *detectors, const struct sample *sample,
                      const struct stack *stack)
{
	bool beating = marker_beating(detectors);

	if (sample->memory_only)
		return;
	if (leader_sample(&detectors->leader, sample,
	                  beating && !markers_silent(detectors->markers, sample->time_ns)))
		follow_leader(detectors);
	if (sample->tid != detectors->leader.tid)
		return;

	if (!beating) {
		effort_sample(&detectors->effort, sample);
		if (detectors->sampled)
			sampled_add(detectors->sampled, sample);
	}

	/* Samples beyond the markers' own rate would only shorten their memory. */
	detectors->withheld_ns += sample->weight_ns;
	if (detectors->markers &&
	    (beating || (double)detectors->withheld_ns * search_rate_hz(detectors) > 0.6e9)) {
		markers_sample(detectors->markers, sample, detectors->withheld_ns, stack);
		detectors->withheld_ns = 0;
	}
}

void detectors_record(struct detectors *detectors, const struct record *record)
{
	if (record->type == RECORD_EXIT) {
		if (leader_exit(&detectors->leader, record->tid))
			follow_leader(detectors);
	} else if (record->type == RECORD_GAP) {
		if (detectors->sampled)
			sampled_gap(detectors->sampled, record->time_ns);
	} else if (record->tid == detectors->leader.tid) {
		if (detectors->markers)
			markers_record(detectors->markers, record);
		if (record->type == RECORD_WAIT && detectors->waits && !marker_beating(detectors))
			waits_add(detectors->waits, record);
	}
}

static void search(struct detectors *detectors, uint64_t now_ns)
{
	if (marker_activity(detectors) == MARKERS_UNAVAILABLE) {
		effort_without_markers(&detectors->effort);
	} else if (markers_stage(detectors->markers) != detectors->stage) {
		detectors->stage = markers_stage(detectors->markers);
		effort_new_stage(&detectors->effort);
	}

	if (loop_in_samples(detectors))
		effort_hold(&detectors->effort);
	else if (detectors->sampled && effort_search_due(&detectors->effort, detectors->thrifty))
		sampled_search(detectors->sampled);

	if (detectors->waits && now_ns >= detectors->next_waits_ns) {
		waits_search(detectors->waits);
		detectors->next_waits_ns = now_ns + WAITS_SEARCH_NS;
	}
}

void detectors_tick(struct detectors *detectors, uint64_t now_ns,
                    const struct marker_budget *budget)
{
	if (detectors->markers)
		markers_tick(detectors->markers, now_ns, budget);

	detectors->thrifty = budget->spent;
	if (!marker_beating(detectors))
		search(detectors, now_ns);
	else if (detectors->effort.spent_ns > 0)
		detectors_restart(detectors);
}

void detectors_finish(struct detectors *detectors)
{
	if (detectors->markers)
		markers_finish(detectors->markers);
}

static bool sight_marker(const struct detectors *detectors,
                         bool (*get)(const struct markers *markers, struct marked_loop *ret),
                         struct sighting *ret)
{
	struct marked_loop loop;

	if (!detectors->markers || !get(detectors->markers, &loop))
		return false;

	*ret = (struct sighting){
		.method = LOOP_METHOD_MARKER,
		.generation = (uint64_t)detectors->leader.tid << 32 | loop.generation,
		.period_ns = loop.period_ns,
		.confidence = loop.confidence,
		.marker = loop.name,
	};
	return true;
}

bool detectors_loop(const struct detectors *detectors, struct sighting *ret)
{
	enum loop_method method = speaker(detectors);
	const struct sampled_loop *loop;

	if (method == LOOP_METHOD_MARKER)
		return sight_marker(detectors, markers_loop, ret);

	loop = method == LOOP_METHOD_WAITS ? loop_in_waits(detectors) : loop_in_samples(detectors);
	*ret = (struct sighting){
		.method = method,
		.generation = detectors->generation + loop->generation,
		.period_ns = loop->period_ns,
		.confidence = loop->confidence,
	};
	return true;
}

bool detectors_child(const struct detectors *detectors, struct sighting *ret)
{
	return marker_beating(detectors) && sight_marker(detectors, markers_child, ret);
}

bool detectors_parent(const struct detectors *detectors, struct sighting *ret)
{
	return marker_beating(detectors) && sight_marker(detectors, markers_parent, ret);
}

bool detectors_next_boundary(struct detectors *detectors, struct boundary *ret)
{
	enum loop_method method = speaker(detectors);
	uint64_t time_ns;

	if (method == LOOP_METHOD_MARKER)
		return detectors->markers && markers_next_boundary(detectors->markers, ret);
	if (method == LOOP_METHOD_WAITS ? !waits_next_boundary(detectors->waits, &time_ns)
	                                : !sampled_next_boundary(detectors->sampled, &time_ns))
		return false;

	*ret = (struct boundary){ .time_ns = time_ns, .count = 1 };
	return true;
}

bool detectors_prompt(const struct detectors *detectors)
{
	return marker_beating(detectors) && markers_waking(detectors->markers);
}

bool detectors_exhausted(const struct detectors *detectors)
{
	return effort_exhausted(&detectors->effort);
}

const char *detectors_reason(const struct detectors *detectors)
{
	const char *reason = detectors->markers ? markers_reason(detectors->markers) : NULL;

	if (marker_beating(detectors))
		return NULL;
	if (reason || speaker(detectors) != LOOP_METHOD_MARKER)
		return reason;
	if (detectors->waits && waits_reason(detectors->waits))
		return waits_reason(detectors->waits);
	return detectors->sampled ? sampled_reason(detectors->sampled) : NULL;
}

pid_t detectors_leader(const struct detectors *detectors)
{
	return detectors->leader.tid;
}

static struct demand marked_demand(const struct detectors *detectors)
{
	bool surveying = marker_activity(detectors) == MARKERS_SURVEYING;
	uint64_t tick_ns = TICK_SLOW_NS;
	struct marked_loop loop = { 0 };

	markers_loop(detectors->markers, &loop);
	if (surveying)
		tick_ns = TICK_BATCH_NS;
	else if (!detectors_prompt(detectors))
		tick_ns = CLAMP((uint64_t)(TICK_SETTLED_PERIODS * loop.period_ns), TICK_BATCH_NS,
		                TICK_SETTLED_NS);
	return (struct demand){
		.rate_hz = loop.period_ns < BATCH_PERIOD_NS ? CALM_BATCHED_HZ : CALM_HZ,
		.stacks = surveying,
		.tick_ns = tick_ns,
	};
}

struct demand detectors_demand(const struct detectors *detectors)
{
	const struct sampled_loop *sampled = loop_in_samples(detectors);
	struct demand demand = { .rate_hz = search_rate_hz(detectors) };

	if (marker_beating(detectors))
		return marked_demand(detectors);

	demand.stacks = marker_activity(detectors) == MARKERS_SEARCHING && !*detectors->symbol;
	demand.learning = effort_learning(&detectors->effort);
	demand.tick_ns = CLAMP(effort_tick_ns(demand.rate_hz),
	                       detectors->thrifty ? TICK_BATCH_NS : 1, TICK_SLOW_NS);
	demand.rate_hz = fmax(demand.rate_hz, effort_dense_rate_hz(&detectors->effort));

	if (speaker(detectors) == LOOP_METHOD_WAITS) {
		demand.tick_ns = TICK_BATCH_NS;
	} else if (sampled) {
		demand.rate_hz = fmax(sampled->wanted_rate_hz, demand.stacks ? demand.rate_hz : 0);
		demand.tick_ns = demand.stacks ? MIN(demand.tick_ns, TICK_BATCH_NS) : TICK_BATCH_NS;
	}
	return demand;
}
