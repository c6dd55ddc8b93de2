/* SPDX-License-Identifier: MIT */
#include "view/document.h"
#include "util/text.h"
#include "view/counts.h"
#include "view/diagnosis.h"
#include <math.h>

#define FUNCTIONS_MAX 5
#define PART_SHARE_MIN 0.01

const char *const usage_keys[USAGE_KINDS] = {
	"user_ns",      "system_ns",    "runqueue_ns", "blocked_ns",  "spin_ns",      "cpu_ns",
	"minor_faults", "major_faults", "read_bytes",  "write_bytes", "throttled_ns", "device_ns",
};

json_t *document_whole(double value)
{
	return fabs(value) < 0x1p63 ? json_integer(llround(value)) : json_null();
}

json_t *document_count(uint64_t count)
{
	return document_whole(count ? (double)count : NAN);
}

json_t *document_real(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

/* Text that was cut to a size may end in half a character. */
json_t *document_text(const char *text)
{
	return text ? json_string(text) ?: json_string(phrase_format("%s", text).text)
	            : json_null();
}

void document_append(json_t **array, json_t *item)
{
	if (json_array_append_new(*array, item) < 0)
		json_decref(TAKE_PTR(*array));
}

void document_merge(json_t **object, json_t *more)
{
	if (json_object_update_new(*object, more) < 0)
		json_decref(TAKE_PTR(*object));
}

static json_t *name_or_null(const char *const *names, unsigned value)
{
	return document_text(value ? names[value] : NULL);
}

json_t *document_identity(const struct run_process *process)
{
	return json_pack("{so so sI so so}", "job_id", document_text(process->job->id), "host",
	                 document_text(process->job->start->host), "pid", (json_int_t)process->pid,
	                 "rank", document_whole(process->rank < 0 ? NAN : (double)process->rank),
	                 "command", document_text(process->command));
}

json_t *document_split(struct split split)
{
	return json_pack("{so so so}", "work_share", document_real(split.work), "wait_share",
	                 document_real(split.wait), "runqueue_share",
	                 document_real(split.runqueue));
}

json_t *document_usage(const struct blend *blend)
{
	json_t *object = blend->accounted > 0 ? json_object() : json_null();

	for (size_t i = 0; i < USAGE_KINDS && blend->accounted > 0; i++)
		document_merge(&object,
		               json_pack("{so}", usage_keys[i], document_whole(blend->usage[i])));
	return object;
}

json_t *document_pace(const struct run_loop *loop, const struct pace *pace)
{
	json_t *object = json_pack(
		"{sI so so so sI sI so so so so so so so so}", "loop", (json_int_t)loop->id,
		"method", name_or_null(loop_method_names, loop->method), "marker",
		document_text(loop->marker), "confidence", document_real(loop->confidence),
		"iterations", (json_int_t)loop->iterations, "warmup", (json_int_t)pace->n_warmup,
		"median_ns", document_whole(pace->median_ns), "mean_ns",
		document_whole(pace->mean.ns), "p5_ns", document_whole(pace->low_ns), "p95_ns",
		document_whole(pace->high_ns), "max_ns", document_whole(pace->max_ns), "trend",
		document_real(pace->trend), "exact_share", document_real(pace->exact), "usage",
		document_usage(&pace->mean));

	document_merge(&object, json_pack("{so}", "where", document_where(loop)));
	document_merge(&object, document_split(blend_split(&pace->mean)));
	return object;
}

json_t *document_frames(const struct event_frame *frames, size_t n)
{
	json_t *array = json_array();

	FOREACH(frame, frames, n)
		document_append(&array, json_pack("{so so so sb}", "function",
		                                  document_text(frame->function), "file",
		                                  document_text(frame->file), "line",
		                                  document_count(frame->line), "own", frame->own));
	return array;
}

json_t *document_where(const struct run_loop *loop)
{
	return document_frames(loop->about->where, loop->about->n_where);
}

static json_t *document_call(const struct event_calls *calls, const struct event_call *call)
{
	struct where where;

	where_of_call(calls, call, &where);
	return document_frames(where.frames, where.n);
}

static json_t *document_outline(const struct event_calls *calls)
{
	json_t *rows = json_array();
	struct outline outline;

	outline_make(calls, PART_SHARE_MIN, &outline);
	FOREACH(row, outline.rows, outline.n_rows)
		document_append(&rows, json_pack("{si so so so so so}", "depth", (int)row->depth,
		                                 "label", document_text(words_row(row).text),
		                                 "share", document_real(row->share), "file",
		                                 document_text(row->place.file), "line",
		                                 document_count(row->place.line), "where",
		                                 document_call(calls, row->last)));
	return rows;
}

json_t *document_progress(const struct eta *eta)
{
	const struct progress *progress = &eta->progress;
	bool known = progress_is_known(progress);

	return json_pack("{so so sb so}", "done",
	                 document_whole(known ? progress->done.value : NAN), "total",
	                 document_count(progress->total), "total_is_limit",
	                 progress->total_is_limit, "remaining_ns",
	                 document_whole(known ? eta->remaining_ns : NAN));
}

json_t *document_actions(const struct run_process *process)
{
	json_t *actions = json_array();

	for (enum action_kind kind = 1; process && kind <= ACTION_KIND_DEMOTE; kind++) {
		const struct run_action *action = &process->actions[kind];
		const struct event_action *verdict = &action->verdict.event.action;
		bool kept = verdict->state == ACTION_STATE_MEASURED;

		if (action->seen)
			document_append(
				&actions,
				json_pack("{ss so so so so}", "action", action_kind_names[kind],
			                  "state", name_or_null(action_state_names, verdict->state),
			                  "bytes", document_whole((double)action->bytes), "speedup",
			                  document_real(kept ? verdict->speedup : NAN), "text",
			                  document_text(words_outcome(kind, action).text)));
	}
	return json_pack("{so}", "actions", actions);
}

json_t *document_reason(const struct reason *reason)
{
	const struct run_process *lagging = reason->lagging.process;

	return json_pack("{ss so sb so so so so so}", "cause", cause_names[reason->cause],
	                 "extra_ns", document_whole(reason->ns), "measured",
	                 reason->measured && !cause_is_sampled(reason->cause), "phase",
	                 reason->phase ? json_integer(reason->phase->id) : json_null(), "label",
	                 document_text(reason->phase ? reason->phase->label : NULL), "samples",
	                 document_whole(reason->phase ? ceil(reason->samples) : NAN), "lagging",
	                 lagging ? document_identity(lagging) : json_null(), "text",
	                 document_text(words_reason(reason).text));
}

json_t *document_slow_steps(const struct slow_steps *slow)
{
	json_t *patterns = json_array();

	FOREACH(pattern, slow->patterns, slow->n_patterns) {
		json_t *object = document_reason(&pattern->reason);

		document_merge(&object,
		               json_pack("{sI sI so sb so}", "steps", (json_int_t)pattern->n_steps,
		                         "led_steps", (json_int_t)pattern->n_led, "total_ns",
		                         document_whole(pattern->total_ns), "routine",
		                         pattern->routine, "every",
		                         document_real(pattern->routine ? pattern->every : NAN)));
		document_append(&patterns, object);
	}
	return json_pack(
		"{so sI sI so}", "slow_above_ns",
		document_whole(slow->baseline.pace.median_ns + slow->baseline.threshold_ns),
		"slow_steps", (json_int_t)slow->n_slow, "routine_steps",
		(json_int_t)slow->n_routine, "patterns", patterns);
}

json_t *document_quality(const struct quality *quality)
{
	json_t *notes = json_array();

	FOREACH(note, quality->notes, quality->n_notes)
		document_append(&notes, json_pack("{ss so sb}", "topic", note->topic, "text",
		                                  document_text(note->phrase.text), "warning",
		                                  note->warning));
	return notes;
}

static json_t *document_phase(const struct event_calls *calls, const struct study_phase *weight)
{
	const struct event_phase_profile *profile = weight->phase->profile;
	json_t *functions = json_array();

	FOREACH(function, profile ? profile->functions : NULL,
	        profile ? MIN(profile->n_functions, FUNCTIONS_MAX) : 0)
		document_append(&functions,
		                json_pack("{so so so}", "name", document_text(function->name),
		                          "library", document_text(function->library), "share",
		                          document_real(function->share)));
	return json_pack("{sI so so so so so so so}", "phase", (json_int_t)weight->phase->id,
	                 "label", document_text(weight->phase->label), "kind",
	                 name_or_null(phase_kind_names, profile ? profile->kind : 0),
	                 "iteration_ns", document_whole(weight->step_ns), "share",
	                 document_real(weight->share), "ipc",
	                 document_real(profile && profile->counters ? profile->counters->ipc : NAN),
	                 "functions", functions, "where",
	                 document_call(calls, calls_of_phase(calls, weight->phase->id)));
}

static json_t *document_python(const struct event_python *python)
{
	json_t *functions;

	if (!python)
		return json_null();

	functions = json_array();
	FOREACH(hotspot, python->functions, python->n_functions)
		document_append(
			&functions,
			json_pack("{so so so so}", "function", document_text(hotspot->function),
		                  "file", document_text(hotspot->file), "line",
		                  document_whole(hotspot->line ? (double)hotspot->line : NAN),
		                  "share", document_real(hotspot->share)));
	return json_pack("{so so so so}", "reason", document_text(python->reason), "samples",
	                 document_whole((double)python->samples), "share",
	                 document_real(python->share), "functions", functions);
}

static json_t *document_device(const struct event_device *device)
{
	if (!device)
		return json_null();
	return json_pack("{so so so so so so}", "source",
	                 name_or_null(device_source_names, device->source), "busy",
	                 document_real(device->busy), "memory_bytes",
	                 document_count(device->memory_bytes), "reason",
	                 document_text(device->reason), "waits", document_real(device->waits),
	                 "where", document_frames(device->where, device->n_where));
}

static json_t *document_region(const struct event_region *region)
{
	json_t *phases = json_array();

	FOREACH(phase, region->phases, region->n_phases)
		document_append(&phases, json_integer(*phase));
	return json_pack("{sI ss ss so so so so so so so so so}", "region",
	                 (json_int_t)region->region, "start",
	                 phrase_format("0x%jx", (uintmax_t)region->start).text, "end",
	                 phrase_format("0x%jx", (uintmax_t)region->end).text, "bytes",
	                 document_whole((double)(region->end - region->start)), "share",
	                 document_real(region->share), "access",
	                 name_or_null(region_access_names, region->access), "pattern",
	                 name_or_null(region_pattern_names, region->pattern), "motion",
	                 name_or_null(region_motion_names, region->motion), "name",
	                 document_text(region->name), "from", document_real(region->from), "to",
	                 document_real(region->to), "phases", phases);
}

static json_t *document_members(const struct balance *balance)
{
	json_t *members = json_array();

	FOREACH(member, balance->members, balance->n_members > 1 ? balance->n_members : 0) {
		const struct run_loop *loop = run_process_main_loop(member->process);
		json_t *object = member->tid ? json_pack("{sI}", "tid", (json_int_t)member->tid)
		                             : document_identity(member->process);

		if (!member->tid)
			document_merge(&object,
			               json_pack("{sI so}", "iterations",
			                         (json_int_t)(loop ? loop->iterations : 0),
			                         "mean_ns",
			                         document_whole(loop ? (double)loop->total_ns /
			                                                        loop->iterations
			                                             : NAN)));
		document_merge(&object, document_split(member->split));
		document_merge(&object, json_pack("{ss sb}", "name", member_name(member).text,
		                                  "lagging", member == balance->lagging));
		document_append(&members, object);
	}
	return members;
}

json_t *document_findings(const struct study *study)
{
	json_t *findings = json_array();

	/* clang-format off */
	FOREACH(finding, study->findings, study->n_findings)
		document_append(&findings, json_pack("{ss so so so so so sb sb so so so}",
			"finding", finding->name,
			"title", document_text(finding->title),
			"evidence", document_text(finding->evidence),
			"setting", document_text(finding->setting),
			"advice", document_text(finding->advice),
			"share", document_real(finding->share),
			"of_memory", finding->of_memory,
			"measured", finding->measured,
			"bytes_per_step", document_count(finding->bytes_per_step),
			"limit_step", document_count(finding->limit_step),
			"where", document_frames(finding->where.frames, finding->where.n)));
	/* clang-format on */
	return findings;
}

static json_t *document_lists(const struct study *study)
{
	const struct run_process *process = study->process;
	const struct event_calls *calls = study->loop ? study->loop->calls : NULL;
	json_t *phases = json_array(), *regions = json_array();
	json_t *alerts = json_array(), *loops = json_array();

	FOREACH(phase, study->phases, study->n_phases)
		document_append(&phases, document_phase(calls, phase));
	FOREACH(region, process->regions, process->n_regions)
		document_append(&regions, document_region(&region->about));
	FOREACH(alert, process->alerts, process->n_alerts)
		document_append(
			&alerts,
			json_pack("{ss sb sI so}", "type", event_type_names[alert->event.type],
		                  "matters", alert_matters(process, &alert->event), "elapsed_ns",
		                  (json_int_t)(alert->event.time_ns - process->job->first_ns),
		                  "text", document_text(words_alert(&alert->event).text)));
	FOREACH(loop, process->loops, process->n_loops)
		if (*loop != study->loop && (*loop)->n_steps > 0)
			document_append(&loops,
			                json_pack("{sI sb sI so}", "loop", (json_int_t)(*loop)->id,
			                          "main", (*loop)->main, "iterations",
			                          (json_int_t)(*loop)->iterations, "mean_ns",
			                          document_whole((double)(*loop)->total_ns /
			                                         (*loop)->iterations)));
	return json_pack("{so so so so so so so so}", "findings", document_findings(study), "tree",
	                 document_outline(calls), "phases", phases, "regions", regions, "ranks",
	                 document_members(&study->ranks), "threads",
	                 document_members(&study->threads), "alerts", alerts, "other_loops", loops);
}

static json_t *document_study(const struct run *run, const struct study *study)
{
	const struct event_status *status = study->process->status;
	const struct event_score *score = status ? status->score : NULL;
	const struct pace *pace = &study->slow.baseline.pace;
	json_t *object = document_identity(study->process);
	struct phrase ending = words_ending(&study->process->ending);
	struct quality quality;

	if (study->loop) {
		document_merge(&object, document_pace(study->loop, pace));
		document_merge(&object,
		               json_pack("{sI}", "iterations", (json_int_t)study->iterations));
		document_merge(&object, document_progress(&study->eta));
		document_merge(&object, document_slow_steps(&study->slow));
	} else {
		document_merge(&object, json_pack("{sn so}", "loop", "reason",
		                                  document_text(status ? status->reason : NULL)));
	}
	if (*ending.text)
		document_merge(&object, json_pack("{so}", "ended", document_text(ending.text)));
	document_merge(&object, document_lists(study));
	document_merge(&object, counts_document(study));
	document_merge(&object, json_pack("{so}", "device", document_device(study_device(study))));
	document_merge(&object, document_actions(study->process));
	document_merge(&object, json_pack("{so}", "python",
	                                  document_python(status ? status->python : NULL)));
	words_quality(run, study->process, study->loop, pace, &quality);
	document_merge(&object, json_pack("{so so so}", "hit_rate",
	                                  document_real(score ? score->hit_rate : NAN), "coverage",
	                                  document_real(study->process->coverage), "quality",
	                                  document_quality(&quality)));
	return object;
}

static json_t *document_job(const struct run_job *job)
{
	json_t *params = json_object();

	FOREACH(param, job->start->params, job->start->n_params)
		document_merge(&params, json_pack("{ss}", param->name, param->value));
	return json_pack(
		"{so so sI so so so sI sI so so}", "job_id", document_text(job->id), "host",
		document_text(job->start->host), "pid", (json_int_t)job->pid, "command",
		document_text(job->command), "cpu", document_text(job->start->cpu), "realtime_ns",
		job->start->realtime_ns ? json_integer(job->start->realtime_ns) : json_null(),
		"duration_ns", (json_int_t)(job->last_ns - job->first_ns), "processes",
		(json_int_t)job->n_started, "overhead",
		document_real(job->end ? job->end->overhead : NAN), "params", params);
}

json_t *document_report(const struct run *run, const struct studies *studies)
{
	json_t *jobs = json_array(), *programs = json_array(), *lines = json_array();
	struct verdict_lines verdict;

	words_verdict(studies, &verdict);
	FOREACH(line, verdict.lines, verdict.n)
		document_append(&lines, document_text(line->text));
	FOREACH(job, run->jobs, run->n_jobs)
		document_append(&jobs, document_job(*job));
	FOREACH(study, studies->items, studies->n)
		document_append(&programs, document_study(run, study));
	return json_pack("{so so so sI}", "verdict", lines, "jobs", jobs, "programs", programs,
	                 "omitted_programs", (json_int_t)studies->n_omitted);
}
