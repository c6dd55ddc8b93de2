/* SPDX-License-Identifier: MIT */

/*
 * The page is page/report.html with its style, its scripts and one JSON value put in: the report
 * of --json, and for each program the series that the charts draw. Their times are microseconds
 * from the start of the program's job. Budgets on the series keep the page under 5 MB.
 */

#include "view/page.h"
#include "view/diagnosis.h"
#include "view/document.h"
#include "view/page-parts.h"
#include "view/threads.h"
#include <errno.h>
#include <math.h>

/* For all programs together. A point takes 60 to 100 bytes, a span 20. */
#define POINTS_MAX 20000
#define SPANS_MAX 90000

#define LANES_MAX 8
#define RANK_POINTS 120
#define RANK_SERIES_MAX 64
#define SLOWEST_LISTED 10

static json_int_t microseconds(const struct run_job *origin, const struct run_job *job, uint64_t ns)
{
	return (int64_t)(ns + balance_clock_offset(job, origin) - origin->first_ns) / 1000;
}

/* What `explain` says of a step; 0 for a usual one. Texts are indexes into `texts`. */
static json_t *judgement_to_json(struct study *study, const struct run_step *step, json_t *texts)
{
	const struct run_job *job = study->process->job;
	const struct reason *reason;
	struct verdict verdict;
	struct phrase text;
	json_t *index;

	slow_steps_judge(&study->slow, step, &verdict);
	if (!verdict.slow)
		return json_integer(0);

	reason = verdict.n_reasons > 0 ? verdict.reasons
	                               : &(struct reason){ .cause = CAUSE_UNKNOWN };
	text = words_reason(reason);
	index = json_object_get(texts, text.text);
	if (!index &&
	    json_object_set_new(texts, text.text,
	                        index = json_integer((json_int_t)json_object_size(texts))) < 0)
		return NULL;
	return json_pack("[s O I I I o]",
	                 verdict.warmup    ? "warmup"
	                 : verdict.routine ? "routine"
	                                   : cause_names[reason->cause],
	                 index, microseconds(job, job, step->start_ns),
	                 microseconds(job, job, step->end_ns),
	                 (json_int_t)(reason->phase ? reason->phase->id : 0),
	                 document_whole(reason->ns / 1000));
}

/* Returns the id of the phase with most of the time in some steps, or 0. */
static uint64_t top_phase(const struct study *study, const struct run_step *steps, size_t n,
                          double *means)
{
	size_t top = 0;

	pace_phase_means(study->process, study->loop, steps, n, means);
	for (size_t i = 1; i < study->process->n_phases; i++)
		if (means[i] > means[top])
			top = i;
	return means[top] > 0 ? study->process->phases[top].id : 0;
}

/* Several steps make one point, which keeps the slowest of them in sight. */
static json_t *point_to_json(struct study *study, const struct run_step *steps, size_t n,
                             double *scratch, json_t *texts)
{
	const struct run_job *job = study->process->job;
	const struct run_step *slowest = steps;
	struct blend blend = { 0 };

	FOREACH(step, steps, n) {
		blend_add(&blend, step);
		if (run_step_ns(step) > run_step_ns(slowest))
			slowest = step;
	}
	blend_finish(&blend);
	return json_pack("[I I I o o o I o I]", microseconds(job, job, steps->start_ns),
	                 microseconds(job, job, steps[n - 1].end_ns), (json_int_t)steps->index,
	                 document_whole(blend.iterations), document_whole(blend.ns),
	                 document_whole(run_step_ns(slowest)), (json_int_t)slowest->index,
	                 judgement_to_json(study, slowest, texts),
	                 (json_int_t)top_phase(study, steps, n, scratch));
}

static json_t *points_to_json(struct study *study, size_t budget, json_t *texts)
{
	CLEANUP(freep) double *scratch = calloc(study->process->n_phases + 1, sizeof(*scratch));
	size_t n = study->loop ? study->loop->n_steps : 0, stride = (n + budget - 1) / budget;
	json_t *points = scratch ? json_array() : NULL;

	for (size_t i = 0; i < n && points; i += stride)
		document_append(&points, point_to_json(study, study->loop->steps + i,
		                                       MIN(stride, n - i), scratch, texts));
	return points;
}

static json_t *slowest_to_json(struct study *study, json_t *texts)
{
	struct verdict worst[SLOWEST_LISTED];
	size_t n =
		study->loop ? slow_steps_worst(&study->slow, SLOW_ALL, worst, SLOWEST_LISTED) : 0;
	json_t *rows = json_array();

	FOREACH(verdict, worst, n)
		document_append(&rows, json_pack("[I o o]", (json_int_t)verdict->step->index,
		                                 document_whole(run_step_ns(verdict->step)),
		                                 judgement_to_json(study, verdict->step, texts)));
	return rows;
}

static json_t *resident_to_json(const struct run_process *process)
{
	json_t *points = json_array();

	for (size_t i = 0; process->n_footprints > 0 && i <= process->n_footprints; i++) {
		const struct run_footprint *footprint =
			&process->footprints[MIN(i, process->n_footprints - 1)];
		uint64_t time_ns =
			i < process->n_footprints ? footprint->time_ns : process->last_ns;

		document_append(&points,
		                json_pack("[I I]",
		                          microseconds(process->job, process->job, time_ns),
		                          (json_int_t)footprint->size.resident_bytes));
	}
	return points;
}

static json_t *flame_to_json(const struct event_calls *calls)
{
	json_t *rows;

	if (!calls)
		return json_null();

	rows = json_array();
	FOREACH(call, calls->calls, calls->n_calls)
		document_append(
			&rows,
			json_pack("[I o o b o o]", (json_int_t)call->parent,
		                  document_text(call->function ?: "?"),
		                  document_text(
					  words_line(&(struct event_frame){ .file = call->file,
		                                                            .line = call->line })
						  .text),
		                  call->own,
		                  document_whole(
					  (double)less_by(call->cpu_ns, call->slow_ns) /
					  (double)MAX(less_by(calls->steps, calls->slow_steps), 1)),
		                  document_whole((double)call->slow_ns /
		                                 (double)MAX(calls->slow_steps, 1))));
	return json_pack("{so sI sf}", "calls", rows, "slow_steps", (json_int_t)calls->slow_steps,
	                 "slow_factor", CALLS_SLOW_FACTOR);
}

/* The latest spans, flat: start, length and an index into the labels. */
static json_t *lane_to_json(const struct run_job *origin, const struct member *member,
                            size_t budget)
{
	const struct run_process *process = member->process;
	json_t *spans = json_array(), *labels = json_array();

	for (size_t i = less_by(process->n_spans, budget); i < process->n_spans; i++) {
		const struct run_span *span = &process->spans[i];

		document_append(&spans,
		                json_integer(microseconds(origin, process->job, span->start_ns)));
		document_append(&spans, document_whole(span->ns / 1000));
		document_append(&spans, json_integer(span->phase));
	}
	FOREACH(phase, process->phases, process->n_phases)
		document_append(&labels,
		                document_text(phrase_fit(phase->label, 2 * TEXT_COLUMNS).text));
	return json_pack("{ss so so}", "name", member_name(member).text, "labels", labels, "spans",
	                 spans);
}

static json_t *rank_to_json(const struct run_loop *loop)
{
	size_t n = loop ? loop->n_steps : 0, stride = (n + RANK_POINTS - 1) / RANK_POINTS;
	json_t *means = json_array();

	for (size_t i = 0; i < n; i += stride) {
		struct blend blend = { 0 };

		FOREACH(step, loop->steps + i, MIN(stride, n - i))
			blend_add(&blend, step);
		document_append(&means, document_whole(blend.ns / blend.iterations));
	}
	return means;
}

static json_t *series_to_json(struct study *study, size_t n_studies)
{
	const struct balance *ranks = &study->ranks;
	const struct run_job *job = study->process->job;
	size_t spans = SPANS_MAX / n_studies / MIN(ranks->n_members, LANES_MAX + 1), n_lanes = 0;
	json_t *lanes = json_array(), *means = json_array(), *texts = json_object();
	json_t *points = points_to_json(study, POINTS_MAX / n_studies, texts);
	json_t *slowest = slowest_to_json(study, texts);

	FOREACH(member, ranks->members, ranks->n_members)
		if (++n_lanes < LANES_MAX || member == ranks->lagging ||
		    member->process == study->process)
			document_append(&lanes, lane_to_json(job, member, spans));
	FOREACH(member, ranks->members, ranks->n_members)
		document_append(&means,
		                rank_to_json(member < ranks->members + RANK_SERIES_MAX ||
		                                             member == ranks->lagging
		                                     ? run_process_main_loop(member->process)
		                                     : NULL));
	/* clang-format off */
	return json_pack("{ss so so so so so so so so so}",
		"name", member_name(&(struct member){ .process = study->process }).text,
		"points", points, "slowest", slowest, "texts", texts, "lanes", lanes, "ranks", means,
		"resident", resident_to_json(study->process),
		"flame", flame_to_json(study->loop ? study->loop->calls : NULL),
		"of_ranks", document_text(words_balance(ranks).text),
		"of_threads", document_text(words_balance(&study->threads).text));
	/* clang-format on */
}

static bool has_hang(const struct studies *studies)
{
	FOREACH(study, studies->items, studies->n)
		if (study->n_findings > 0 && streq(study->findings->name, "hang"))
			return true;
	return false;
}

/* Inside <script>, only "<" can end the text. In JSON it occurs in strings alone. */
static int append_escaped(const char *text, size_t size, void *page)
{
	for (const char *less; (less = memchr(text, '<', size));
	     size -= less + 1 - text, text = less + 1) {
		buffer_append(page, text, less - text);
		buffer_append_text(page, "\\u003c");
	}
	buffer_append(page, text, size);
	return 0;
}

/* Copies the template up to a slot, and returns what follows it. */
static const char *copy_until(struct buffer *page, const char *template, const char *slot)
{
	const char *found = strstr(template, slot);

	buffer_append(page, template, found - template);
	return found + strlen(slot);
}

int page_build(const struct run *run, const struct studies *studies, struct buffer *page)
{
	json_auto_t *data = document_report(run, studies);
	json_t *series = json_array();
	const char *rest;

	FOREACH(study, studies->items, studies->n)
		document_append(&series, series_to_json(study, studies->n));
	document_merge(&data, json_pack("{so so ss}", "series", series, "stacks",
	                                has_hang(studies) ? threads_document(run) : json_array(),
	                                "version", PHASED_VERSION));

	rest = copy_until(page, PAGE_REPORT_HTML, "/* style */");
	buffer_append_text(page, PAGE_REPORT_CSS);
	rest = copy_until(page, rest, "/* data */");
	if (json_dump_callback(data, append_escaped, page, JSON_COMPACT | JSON_REAL_PRECISION(5)) <
	    0)
		return -ENOMEM;
	rest = copy_until(page, rest, "/* scripts */");
	buffer_append_text(
		page, PAGE_PARTS_JS PAGE_TIMELINE_JS PAGE_FLAME_JS PAGE_FOLD_JS PAGE_REPORT_JS);
	buffer_append_text(page, rest);
	return page->failed ? -ENOMEM : 0;
}
