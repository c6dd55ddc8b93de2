/* SPDX-License-Identifier: MIT */

/* An analysis as it stands: the `status` and `summary` events. */

#include "engine/state.h"
#include "util/clock.h"

#define STATUS_SEARCHING_NS NS_PER_S
#define STATUS_TRACKING_NS (2 * NS_PER_S)
#define PROFILE_PHASES 17 /* all the parts of a step, and its sleep */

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
	const struct course *resting = analysis->resting;
	const struct course *course =
		resting && resting->loop == line->told.loop ? resting : analysis->course;
	struct event_score score = memory_score(course->memory);
	struct event_hotspot hottest[HOTSPOTS_MAX];
	struct event_python python = hotspots_describe(&analysis->hotspots, hottest);
	struct event event = { .type = type };

	status.activity = analysis->activity;
	status.main_loop = line->told.loop;
	status.method = line->told.method;
	status.iterations = line->iterations;
	status.period_ns = line->period_ns;
	status.phases = phases_count(analysis->course->phases) +
	                (resting ? phases_count(resting->phases) : 0);
	status.score = &score;
	status.samples = analysis->n_samples;
	status.collector_ns = analysis->collector_ns;
	status.profile = profile;
	status.n_profile = phases_profile(course->phases, profile, PROFILE_PHASES);
	for (size_t i = 0; analysis->tally && i < status.n_profile; i++)
		profile[i].counters = tally_phase(analysis->tally, profile[i].phase);
	account_status(analysis->account, &status);
	python.reason = hindrances_python_reason(&analysis->hindrances) ?: python.reason;
	status.python = python.samples > 0 || python.reason ? &python : NULL;

	status.reason = detectors_reason(analysis->detectors);
	if (analysis->activity == ACTIVITY_IDLE && !line->told.loop &&
	    !*analysis->job->options.marker)
		status.reason = "the process hardly runs";
	if (!line->told.loop && !analysis->bystander)
		status.reason = hindrances_reason(&analysis->job->hindrances, &analysis->hindrances)
		                        ?: status.reason;
	event.status = status;
	event_emit(&analysis->sink, &event);
}

void analysis_emit_status(struct analysis *analysis, struct event_status status)
{
	emit_state(analysis, EVENT_STATUS,
	           detectors_main(analysis->detectors) ?: &(struct line){ 0 }, status);
}

void analysis_emit_summary(struct analysis *analysis, uint64_t now_ns, struct event_status status)
{
	detectors_finish(analysis->detectors, now_ns);
	analysis_classify_overdue(analysis, UINT64_MAX);
	phases_flush(analysis->course->phases);
	memory_survey(analysis->course->memory, &analysis->residents, &analysis->sink);
	if (analysis->resting)
		call_tree_emit(&analysis->resting->tree, analysis->image, &analysis->sink);
	call_tree_emit(&analysis->course->tree, analysis->image, &analysis->sink);
	supply_flush(analysis->supply, &analysis->sink);
	work_flush(analysis->work);
	device_emit(analysis->device, work_calls(analysis->work), true, &analysis->sink);
	emit_state(analysis, EVENT_SUMMARY, &analysis->reporter.longest, status);
}
