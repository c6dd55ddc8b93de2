/* SPDX-License-Identifier: MIT */
#include "view/board.h"
#include "util/array.h"
#include "view/diagnosis.h"
#include "view/document.h"
#include <errno.h>
#include <math.h>

/* Step time and shares are of the first number of latest steps, the trend of the second. */
#define RECENT_STEPS 32
#define TREND_STEPS 240

#define PHASES_SHOWN 6
#define MEMBERS_SHOWN 16
#define INDENT "         "

/* A job as it stands. */
struct glance {
	const struct run_process *process; /* NULL until the first is announced */
	struct study study;
	struct pace recent;
	double trend;
	uint64_t iterations;
	struct phrase note;
	enum board_style style;
};

void board_done(struct board *board)
{
	free(board->lines);
	*board = (struct board){ 0 };
}

static void glance_done(struct glance *glance)
{
	study_done(&glance->study);
}

static const struct event *find_alert(const struct run_job *job, enum event_type type)
{
	FOREACH(process, job->processes, job->n_processes) {
		const struct event *alert =
			(*process)->ended ? NULL : run_process_open_alert(*process, type);

		if (alert)
			return alert;
	}
	return NULL;
}

static struct phrase describe_calm(const struct study *study)
{
	const struct event_status *status = study->process ? study->process->status : NULL;

	if (study->loop && !study->loop->lost && study->n_phases > 0)
		return phrase_format("%s in %s", format_percent(study->phases->share).text,
		                     study->phases->phase->label);
	if (study->loop && !study->loop->lost)
		return phrase_format("running");
	if (status && status->activity == ACTIVITY_IDLE)
		return phrase_format("idle");
	if (status && status->activity == ACTIVITY_NO_LOOP)
		return phrase_format("no loop found%s%s", status->reason ? ": " : "",
		                     status->reason ?: "");
	return phrase_format("%slooking for a loop", study->loop ? "its loop has ended; " : "");
}

/* The one thing most worth knowing. */
static void write_note(struct glance *glance, const struct run_job *job)
{
	const struct event *stall = find_alert(job, EVENT_STALL);
	const struct event *other =
		find_alert(job, EVENT_SLOWDOWN) ?: find_alert(job, EVENT_PRESSURE);
	const struct balance *ranks = &glance->study.ranks;
	struct event_finding finding = finding_event(glance->study.findings, ALERT_BEGAN);
	bool hangs = glance->study.n_findings > 0 && streq(finding.finding, "hang");

	glance->style = job->end ? BOARD_DIM : stall || hangs ? BOARD_ALARM : BOARD_WARNING;
	if (job->end) {
		glance->note = phrase_format("ended (%s)", job->end->reason ?: "no reason given");
	} else if (stall && !hangs) {
		glance->note = phrase_format(
			"%s, for %s", words_alert(stall).text,
			format_duration(stall->stall.duration_ns + (job->last_ns - stall->time_ns))
				.text);
	} else if (ranks->lagging && !hangs) {
		glance->note = phrase_format("%s lags%s; the others wait %s of the time",
		                             member_name(ranks->lagging).text,
		                             balance_is_starved(ranks) ? " for want of a core" : "",
		                             format_percent(ranks->others_wait).text);
	} else if (glance->study.n_findings > 0) {
		glance->note = words_finding(&finding);
	} else if (other) {
		glance->note = words_alert(other);
	} else {
		glance->note = describe_calm(&glance->study);
		glance->style = BOARD_DIM;
	}
}

static int take_glance(struct glance *glance, const struct run *run, const struct run_job *job)
{
	const struct run_process *process = progress_process(job);
	const struct run_loop *loop = process ? run_process_current_loop(process) : NULL;
	struct pace longer;

	*glance = (struct glance){ .process = process,
		                   .recent.median_ns = NAN,
		                   .trend = NAN,
		                   .study.eta.remaining_ns = NAN };
	if (process && study_init(&glance->study, run, process, loop) < 0)
		return -ENOMEM;

	if (loop) {
		if (pace_measure(loop, RECENT_STEPS, &glance->recent) < 0 ||
		    pace_measure(loop, MIN(TREND_STEPS, glance->study.slow.baseline.pace.n_steps),
		                 &longer) < 0)
			return -ENOMEM;
		glance->trend = longer.trend;
		glance->iterations = run_process_iterations(process);
		balance_narrow(&glance->study.ranks, job, glance->recent.steps->start_ns,
		               loop->steps[loop->n_steps - 1].end_ns);
	}
	write_note(glance, job);
	return 0;
}

/* Room beyond 80 columns goes to the command and the sparkline. */
static int command_columns(int columns)
{
	return 11 + CLAMP((columns - TEXT_COLUMNS) / 2, 0, 48);
}

static int spark_columns(int columns)
{
	return 10 + CLAMP((columns - TEXT_COLUMNS) / 2, 0, RECENT_STEPS - 10);
}

struct cells {
	const char *pid, *command, *steps, *step, *spark, *trend, *work, *wait, *runqueue, *eta;
};

static struct phrase join_cells(const struct cells *cells, int columns)
{
	return phrase_format(" %7s %s %6s %7s %s %5s %4s %4s %4s %11s", cells->pid,
	                     phrase_pad(cells->command, command_columns(columns)).text,
	                     cells->steps, cells->step,
	                     phrase_pad(cells->spark, spark_columns(columns)).text, cells->trend,
	                     cells->work, cells->wait, cells->runqueue, cells->eta);
}

struct phrase board_heading(int columns)
{
	return join_cells(&(struct cells){ "PID", "COMMAND", "STEPS", "STEP", "LATEST", "TREND",
	                                   "WORK", "WAIT", "RUNQ", "ETA" },
	                  columns);
}

static struct phrase whole_percent(double share)
{
	return isnan(share) ? phrase_format("-") : phrase_format("%.0f%%", 100 * share);
}

static struct phrase short_count(uint64_t n)
{
	if (n < 1000000)
		return n > 0 ? phrase_format("%ju", (uintmax_t)n) : phrase_format("-");
	return n < 999950000 ? phrase_format("%.1fM", (double)n / 1e6)
	                     : phrase_format("%.1fG", (double)n / 1e9);
}

static struct phrase join_row(uint64_t pid, const char *command, const struct glance *glance,
                              struct split split, int columns)
{
	size_t bars = MIN(glance->recent.n_steps, (size_t)spark_columns(columns));
	struct phrase trend = glance->trend == 0 ? phrase_format("flat")
	                      : isnan(glance->trend)
	                              ? phrase_format("-")
	                              : phrase_format("%+.0f%%", MIN(100 * glance->trend, 999));
	struct phrase spark = { "" };

	if (bars > 0)
		spark = phrase_sparkline(glance->recent.steps + glance->recent.n_steps - bars, bars,
		                         (int)bars);
	return join_cells(&(struct cells){ phrase_format("%ju", (uintmax_t)pid).text, command,
	                                   short_count(glance->iterations).text,
	                                   format_duration(glance->recent.median_ns).text,
	                                   spark.text, trend.text, whole_percent(split.work).text,
	                                   whole_percent(split.wait).text,
	                                   whole_percent(split.runqueue).text,
	                                   format_duration(glance->study.eta.remaining_ns).text },
	                  columns);
}

static void add_line(struct board *board, const struct run_job *job, enum board_style style,
                     struct phrase phrase)
{
	bool is_row = board->n_lines == 0 || board->lines[board->n_lines - 1].job != job;

	board->failed |= ARRAY_RESERVE(board->lines, board->capacity, board->n_lines + 1) < 0;
	if (!board->failed)
		board->lines[board->n_lines++] = (struct board_line){ job, is_row, style, phrase };
}

static void add_members(struct board *board, const struct run_job *job,
                        const struct balance *balance, int columns)
{
	FOREACH(member, balance->members, balance->n_members > 1 ? balance->n_members : 0) {
		const struct run_loop *loop =
			member->tid ? NULL : run_process_current_loop(member->process);
		struct glance glance = { .recent.median_ns = NAN,
			                 .trend = NAN,
			                 .study.eta.remaining_ns = NAN };
		bool lags = member == balance->lagging;

		if (member - balance->members >= MEMBERS_SHOWN && !lags)
			continue;
		if (loop) {
			board->failed |= pace_measure(loop, RECENT_STEPS, &glance.recent) < 0;
			glance.iterations = run_process_iterations(member->process);
		}
		add_line(board, job, lags ? BOARD_WARNING : BOARD_PLAIN,
		         join_row(member->tid ?: member->process->pid,
		                  phrase_format("%s%s",
		                                member->tid ? "thread" : member_name(member).text,
		                                lags ? " lags" : "")
		                          .text,
		                  &glance, member->split, columns));
	}
}

static void add_details(struct board *board, const struct run_job *job, const struct glance *glance,
                        int columns)
{
	const struct study *study = &glance->study;

	add_members(board, job, &study->ranks, columns);
	add_members(board, job, &study->threads, columns);
	FOREACH(weight, study->phases, MIN(study->n_phases, PHASES_SHOWN)) {
		const struct event_phase_profile *profile = weight->phase->profile;

		add_line(board, job, BOARD_PLAIN,
		         phrase_format(INDENT "%4s %8s  %-13s %s",
		                       whole_percent(weight->share).text,
		                       format_duration(weight->step_ns).text,
		                       profile && profile->kind ? phase_kind_names[profile->kind]
		                                                : "phase",
		                       weight->phase->label));
	}
	if (!isnan(glance->study.eta.remaining_ns))
		add_line(board, job, BOARD_DIM,
		         phrase_format(INDENT "%ju steps in all: %s to %s left (90%%)",
		                       (uintmax_t)study->eta.progress.total,
		                       format_duration(glance->study.eta.low_ns).text,
		                       format_duration(glance->study.eta.high_ns).text));
	if (study->loop)
		add_line(board, job, BOARD_DIM,
		         phrase_format(INDENT
		                       "step boundaries are %s; phase times are from samples",
		                       glance->recent.exact == 1 ? "exact" : "estimated"));
}

void board_add_job(struct board *board, const struct run *run, const struct run_job *job, bool open,
                   int columns)
{
	CLEANUP(glance_done) struct glance glance = { 0 };

	board->failed |= take_glance(&glance, run, job) < 0;
	if (board->failed)
		return;

	add_line(
		board, job, BOARD_PLAIN,
		join_row(
			job->pid,
			words_command(glance.process ? glance.process->command : job->command).text,
			&glance, blend_split(&glance.recent.mean), columns));
	if (progress_is_known(&glance.study.eta.progress))
		add_line(board, job, BOARD_PLAIN,
		         phrase_format(INDENT "%s",
		                       words_progress(&glance.study.eta, board->bars).text));
	add_line(board, job, glance.style, phrase_format(INDENT "%s", glance.note.text));
	if (open)
		add_details(board, job, &glance, columns);
}

json_t *board_job_to_json(const struct run *run, const struct run_job *job)
{
	CLEANUP(glance_done) struct glance glance = { 0 };
	json_t *object;

	if (take_glance(&glance, run, job) < 0)
		return NULL;

	object = json_pack("{so sI so sI so so sb sb so}", "job_id", document_text(job->id), "pid",
	                   (json_int_t)job->pid, "command", document_text(job->command),
	                   "iterations", (json_int_t)glance.iterations, "median_ns",
	                   document_whole(glance.recent.median_ns), "trend",
	                   document_real(glance.trend), "stalled", glance.style == BOARD_ALARM,
	                   "ended", job->end != NULL, "note", document_text(glance.note.text));
	document_merge(&object, document_progress(&glance.study.eta));
	document_merge(&object, document_split(blend_split(&glance.recent.mean)));
	return object;
}
