/* SPDX-License-Identifier: MIT */
#include "view/brief.h"
#include "cli.h"
#include "view/diagnosis.h"
#include "view/document.h"
#include <math.h>

#define PHASES_SHOWN 3
#define LOOPS_SHOWN 2

/* A smaller phase or loop is not worth a place in so few lines. */
#define SHARE_MIN 0.03

void brief_done(struct brief *brief)
{
	run_done(&brief->run);
}

void brief_take(void *context, struct event *event)
{
	struct brief *brief = context;

	brief->failed |= run_add(&brief->run, event) < 0;
}

static size_t count_phases_shown(const struct study *study)
{
	size_t n = 0;

	while (n < MIN(study->n_phases, PHASES_SHOWN) && study->phases[n].share >= SHARE_MIN)
		n++;
	return n;
}

static const char *name_of(const struct study *study)
{
	return study->process && *study->process->name ? study->process->name : "the command";
}

static const struct event_status *status_of(const struct study *study)
{
	static const struct event_status none;

	return study->process && study->process->status ? study->process->status : &none;
}

static void print_json(const struct run_job *job, const struct study *study, const char *log)
{
	const struct event_score *score = status_of(study)->score;
	const struct event_sources *sources = job->sources ?: &(struct event_sources){ 0 };
	const struct run_loop *loop = study->loop;
	json_auto_t *object = NULL;
	json_t *phases = json_array();

	FOREACH(weight, study->phases, count_phases_shown(study))
		document_append(&phases,
		                json_pack("{so so}", "label", document_text(weight->phase->label),
		                          "share", document_real(weight->share)));
	/* clang-format off */
	object = json_pack("{sI so sI sI so so so so sI sI s{so so} so sI so}",
		"pid", (json_int_t)(study->process ? study->process->pid : job->pid),
		"name", document_text(name_of(study)),
		"elapsed_ns", (json_int_t)(job->last_ns - job->first_ns),
		"iterations", (json_int_t)study->iterations,
		"period_ns", document_whole(loop ? study->slow.baseline.pace.median_ns : NAN),
		"method", document_text(loop && loop->method ? loop_method_names[loop->method] : NULL),
		"phases", phases,
		"hit_rate", document_real(score ? score->hit_rate : NAN),
		"predicted_bytes", (json_int_t)(score ? score->predicted_bytes : 0),
		"stalls", (json_int_t)job->n_stalls,
		"sources", "code", document_text(sources->code), "memory", document_text(sources->memory),
		"overhead", document_real(job->end->overhead),
		"lost", (json_int_t)job->end->lost,
		"log", document_text(log));
	/* clang-format on */
	document_merge(&object, document_progress(&study->eta));
	document_merge(&object, document_actions(study->process));
	document_merge(&object, json_pack("{so}", "findings", document_findings(study)));

	CLEANUP(freep) char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(9));

	if (text)
		fprintf(stderr, "%s\n", text);
}

/* The main loop, and those that took turns with it or ran before or after it. */
static void print_loops(const struct study *study)
{
	const struct run_process *process = study->process;
	size_t shown = 0;

	if (study->loop->about->n_where > 0)
		cli_warn("  loop    %s", words_place(study->loop).text);
	if (progress_is_known(&study->eta.progress))
		cli_warn("  reached %s",
		         words_progress(&study->eta, text_is_terminal(stderr)).text);
	FOREACH(item, process->loops, process->n_loops) {
		const struct run_loop *loop = *item;

		if (loop != study->loop && loop->about->n_where > 0 &&
		    loop->main_ns > SHARE_MIN * study->loop->main_ns &&
		    !run_loop_is_within(process, loop, study->loop) &&
		    !run_loop_is_within(process, study->loop, loop) && shown++ < LOOPS_SHOWN)
			cli_warn("  also    %ju step%s of %s in %s", (uintmax_t)loop->iterations,
			         plural(loop->iterations),
			         format_duration((double)loop->total_ns / loop->iterations).text,
			         words_place(loop).text);
	}
}

static void print_troubles(const struct run_job *job, const struct study *study)
{
	size_t stalls = 0;

	FOREACH(process, job->processes, job->n_processes)
		FOREACH(alert, (*process)->alerts, (*process)->n_alerts)
			stalls += alert->event.type == EVENT_STALL &&
			          alert_matters(*process, &alert->event);
	if (stalls > 0)
		cli_warn("  stalls  %zu", stalls);
	FOREACH(finding, study->findings, MIN(study->n_findings, VERDICT_LINES)) {
		struct event_finding event = finding_event(finding, ALERT_BEGAN);

		cli_warn("  finding %s", words_finding(&event).text);
	}
}

static void print_text(const struct run_job *job, const struct study *study, const char *log,
                       const bool *asked)
{
	const struct event_status *status = status_of(study);
	struct formatted elapsed = format_duration(job->last_ns - job->first_ns);

	if (study->loop)
		cli_warn("%s: %s in %s (%s)", name_of(study), words_steps(study).text, elapsed.text,
		         loop_method_names[study->loop->method]);
	else
		cli_warn("%s: no loop found in %s", name_of(study), elapsed.text);
	if (study->loop)
		print_loops(study);
	else if (status->reason)
		cli_warn("  reason  %s", status->reason);
	if (job->end->ending && job->end->ending->signal)
		cli_warn("  ended   %s", words_ending(job->end->ending).text);
	if (job->n_looping > 1 && study->process)
		cli_warn("  loops   in %zu processes; this is pid %ju", job->n_looping,
		         (uintmax_t)study->process->pid);
	FOREACH(weight, study->phases, count_phases_shown(study))
		cli_warn("  %-6s %4s %s", weight == study->phases ? "phases" : "",
		         format_percent(weight->share).text,
		         phrase_fit(weight->phase->label, TEXT_COLUMNS).text);
	if (status->score && isfinite(status->score->hit_rate))
		cli_warn("  memory  %s predicted a step, which held %s of the sampled addresses",
		         format_bytes(status->score->predicted_bytes).text,
		         format_percent(status->score->hit_rate).text);
	for (enum action_kind kind = 1; study->process && kind <= ACTION_KIND_DEMOTE; kind++)
		if (asked[kind])
			cli_warn("  apply   %s",
			         words_outcome(kind, &study->process->actions[kind]).text);
	print_troubles(job, study);
	if (job->end->lost > 0)
		cli_warn("  lost    %ju samples", (uintmax_t)job->end->lost);
	if (isfinite(job->end->overhead))
		cli_warn("  cost    %s of the job's CPU time",
		         format_percent(job->end->overhead).text);
	if (job->sources)
		cli_warn("  source  code: %s, memory: %s", job->sources->code ?: "unknown",
		         job->sources->memory ?: "unknown");
	if (log)
		cli_warn("  log     %s", log);
}

void brief_print(struct brief *brief, const struct job_options *options, const char *log, bool json)
{
	const bool asked[] = { false, options->prefetch, options->hugepages, options->demote };
	CLEANUP(study_done) struct study study = { 0 };
	struct run *run = &brief->run;
	const struct run_process *lead;

	brief->failed |= run_settle(run) < 0;
	lead = run_lead(run);
	if (brief->failed ||
	    (lead && study_init(&study, run, lead, run_process_main_loop(lead)) < 0))
		cli_warn("no memory is left for a summary");
	else if (run->n_jobs > 0 && run->jobs[0]->end && json)
		print_json(run->jobs[0], &study, log);
	else if (run->n_jobs > 0 && run->jobs[0]->end)
		print_text(run->jobs[0], &study, log, asked);
}
