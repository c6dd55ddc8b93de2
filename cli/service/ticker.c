/* SPDX-License-Identifier: MIT */
#include "service/ticker.h"
#include "service/snapshot.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/hash.h"
#include "view/diagnosis.h"
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define NAME_COLUMNS 15

/* Of each loop, to forecast from. */
#define STEPS_KEPT 4096

/* In a file or a pipe: often enough to see progress, seldom enough to keep for a day. */
#define REPEAT_NS (10 * NS_PER_S)

struct ticker_row {
	uint64_t job;
	uint64_t pid;
	enum activity activity; /* 0 before its first status */
	bool stalled;
	bool has_forecast;
	uint64_t printed_ns;
	struct phrase name;
	struct phrase state;
};

void ticker_done(struct ticker *ticker)
{
	ticker_erase(ticker);
	free(ticker->rows);
	run_done(&ticker->run);
	*ticker = (struct ticker){ .terminal = ticker->terminal };
}

void ticker_erase(struct ticker *ticker)
{
	if (ticker->lines_drawn > 0)
		printf("\r\033[%zuA\033[J", ticker->lines_drawn);
	ticker->lines_drawn = 0;
	ticker->drawn = false;
}

static struct phrase row_line(const struct ticker_row *row)
{
	return phrase_format("%7ju %s %s%s", (uintmax_t)row->pid,
	                     phrase_pad(row->name.text, NAME_COLUMNS).text,
	                     row->stalled ? "STALLED  " : "", row->state.text);
}

static void ticker_draw_line(struct ticker *ticker, struct phrase line, const struct winsize *size)
{
	puts(phrase_fit(line.text, MAX(size->ws_col - 1, 10)).text);
	ticker->lines_drawn++;
}

void ticker_draw(struct ticker *ticker)
{
	static const enum activity order[] = {
		ACTIVITY_TRACKING,
		ACTIVITY_STOPPED,
		ACTIVITY_FROZEN,
		ACTIVITY_SEARCHING,
		ACTIVITY_NO_LOOP,
		ACTIVITY_IDLE,
		0,
	};
	struct winsize size;
	size_t room;

	if (!ticker->terminal || ticker->drawn)
		return;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
		size = (struct winsize){ .ws_row = 24, .ws_col = TEXT_COLUMNS };
	room = MAX(size.ws_row - 2, 1);

	ticker_erase(ticker);
	FOREACH(activity, order, ELEMENTSOF(order))
		FOREACH(row, ticker->rows, ticker->n_rows)
			if (row->activity == *activity && ticker->lines_drawn < room)
				ticker_draw_line(ticker, row_line(row), &size);
	if (ticker->n_rows > room)
		ticker_draw_line(ticker, phrase_format("and %zu more", ticker->n_rows - room),
		                 &size);
	if (ticker->n_rows == 0)
		ticker_draw_line(ticker, phrase_format("Waiting for 'phasectl attach PID'."),
		                 &size);
	ticker->drawn = true;
}

static void ticker_scroll(struct ticker *ticker, const struct event *event, struct phrase phrase)
{
	uint64_t age_ns = less_by(clock_ns(CLOCK_MONOTONIC), event->time_ns);
	time_t when = (time_t)(less_by(clock_ns(CLOCK_REALTIME), age_ns) / NS_PER_S);
	char stamp[16];

	strftime(stamp, sizeof(stamp), "%T", localtime_r(&when, &(struct tm){ 0 }));
	ticker_erase(ticker);
	printf("%s %s\n", stamp, phrase.text);
}

static void ticker_note(struct ticker *ticker, const struct ticker_row *row,
                        const struct event *event, struct phrase phrase)
{
	struct ticker_row note = { .pid = event->pid, .state = phrase };

	if (row)
		note.name = row->name;
	ticker_scroll(ticker, event, row_line(&note));
}

static uint64_t job_key(const struct event *event)
{
	return hash_bytes(event->job_id, strlen(event->job_id ?: ""));
}

static struct ticker_row *ticker_find(const struct ticker *ticker, const struct event *event)
{
	uint64_t job = job_key(event);

	FOREACH(row, ticker->rows, ticker->n_rows)
		if (row->pid == event->pid && row->job == job)
			return row;
	return NULL;
}

/* The event's process, or for an `end` its whole job. */
static void ticker_remove(struct ticker *ticker, const struct event *event)
{
	uint64_t job = job_key(event);
	size_t kept = 0;

	FOREACH(row, ticker->rows, ticker->n_rows)
		if (row->job != job || (event->type != EVENT_END && row->pid != event->pid))
			ticker->rows[kept++] = *row;
	ticker->n_rows = kept;
}

static int ticker_take_process(struct ticker *ticker, const struct event *event)
{
	const struct event_process *process = &event->process;
	const char *name = process->n_command > 0 ? basename(process->command[0]) : "?";

	ticker_remove(ticker, event);
	if (process->state == PROCESS_EXIT)
		return 0;
	if (ARRAY_RESERVE(ticker->rows, ticker->capacity, ticker->n_rows + 1) < 0)
		return -ENOMEM;

	ticker->rows[ticker->n_rows++] = (struct ticker_row){
		.job = job_key(event),
		.pid = event->pid,
		.name = process->rank < 0 ? phrase_format("%s", name)
		                          : phrase_format("%s[%jd]", phrase_fit(name, 10).text,
		                                          (intmax_t)process->rank),
		.state = phrase_format("searching for a loop"),
	};
	return 0;
}

static struct phrase words_status(const struct event_status *status, const struct eta *eta,
                                  bool terminal)
{
	double share;
	const struct event_phase_profile *phase = study_hottest(status, &share);
	struct phrase hottest = { "" };

	if (phase && status->activity != ACTIVITY_IDLE)
		hottest = phrase_format("  %s %s", format_percent(share).text, phase->label ?: "");
	if (status->activity == ACTIVITY_TRACKING && progress_is_known(&eta->progress))
		return phrase_format("%s  %s%s", words_progress(eta, terminal).text,
		                     format_duration(eta->loop->period_ns).text, hottest.text);
	if (status->activity == ACTIVITY_TRACKING)
		return phrase_format("step %ju  %s  %s%s", (uintmax_t)status->iterations,
		                     format_duration(status->period_ns).text,
		                     loop_method_names[status->method], hottest.text);
	if (status->activity == ACTIVITY_SEARCHING)
		return phrase_format("searching for a loop%s", hottest.text);
	return phrase_format("%s%s%s%s", activity_words(status), status->reason ? ": " : "",
	                     status->reason ?: "", hottest.text);
}

static int ticker_glance(struct ticker *ticker, const struct event *event, struct eta *ret)
{
	const struct run_process *process = run_find_process(&ticker->run, event);

	if (process && run_settle(&ticker->run) < 0)
		return -ENOMEM;
	return eta_glance(process, process ? run_process_current_loop(process) : NULL, ret);
}

static int ticker_take_status(struct ticker *ticker, struct ticker_row *row,
                              const struct event *event)
{
	const struct event_status *status = &event->status;
	bool due = status->activity != row->activity ||
	           (status->activity != ACTIVITY_IDLE &&
	            event->time_ns >= row->printed_ns + REPEAT_NS);
	struct eta eta;

	if (ticker_glance(ticker, event, &eta) < 0)
		return -ENOMEM;

	/* That the time left has become known is news too. */
	due |= !row->has_forecast && !isnan(eta.remaining_ns);
	row->has_forecast = !isnan(eta.remaining_ns);
	row->activity = status->activity;
	row->state = words_status(status, &eta, ticker->terminal);
	if (!ticker->terminal && due) {
		row->printed_ns = event->time_ns;
		ticker_scroll(ticker, event, row_line(row));
	}
	return 0;
}

static struct phrase words_loop_event(const struct event_loop *loop)
{
	if (loop->state == LOOP_LOST)
		return phrase_format("loop lost%s%s", loop->reason ? ": " : "", loop->reason ?: "");
	return phrase_format("loop %s: %s a step, %s%s%s",
	                     loop->state == LOOP_CHANGED || loop->replaces ? "changed" : "found",
	                     format_duration(loop->period_ns).text, loop_method_names[loop->method],
	                     loop->marker ? " on " : "", loop->marker ?: "");
}

static struct phrase words_gap(const struct event_gap *gap)
{
	if (gap->reason == GAP_SLOW_READER)
		return phrase_format("gap: %ju event%s skipped, as this reader was too slow",
		                     (uintmax_t)gap->count, plural(gap->count));
	return phrase_format("gap: the kernel %s (%ju)",
	                     gap->reason == GAP_THROTTLED ? "throttled sampling" : "lost records",
	                     (uintmax_t)gap->count);
}

int ticker_remember(struct ticker *ticker, const struct event *event)
{
	struct run *run = &ticker->run;

	run->max_steps = STEPS_KEPT;
	if (run_add(run, event) < 0)
		return -ENOMEM;
	for (size_t i = event->type == EVENT_END || event->type == EVENT_PROCESS ? run->n_jobs : 0;
	     i-- > 0;)
		if (run->jobs[i]->end)
			run_remove_job(run, run->jobs[i]);
		else if (run->jobs[i] == run->latest_job)
			run_job_prune(run->jobs[i]);
	return 0;
}

/* A loop of the code that was main before tells only of its turn, or of a changed figure. */
static bool is_loop_news(const struct ticker *ticker, const struct event *event)
{
	const struct run_process *process = run_find_process(&ticker->run, event);
	const struct run_loop *loop = process ? run_process_loop(process, event->loop.loop) : NULL;

	return event->loop.main && (event->loop.state != LOOP_CHANGED || event->replay || !loop ||
	                            loop->main_ns == 0 || !event->loop.code);
}

int ticker_take(struct ticker *ticker, const struct event *event)
{
	struct ticker_row *row = ticker_find(ticker, event);

	if (ticker_remember(ticker, event) < 0)
		return -ENOMEM;
	if (event->type == EVENT_ITERATION || event->type == EVENT_PHASE)
		return 0;

	ticker->drawn = false;
	switch (event->type) {
	case EVENT_PROCESS:
		return ticker_take_process(ticker, event);
	case EVENT_STATUS:
		return row ? ticker_take_status(ticker, row, event) : 0;
	case EVENT_SUMMARY:
		if (event->status.iterations > 0)
			ticker_note(ticker, row, event,
			            phrase_format("%ju step%s in all",
			                          (uintmax_t)event->status.iterations,
			                          plural(event->status.iterations)));
		break;
	case EVENT_LOOP:
		if (is_loop_news(ticker, event))
			ticker_note(ticker, row, event, words_loop_event(&event->loop));
		break;
	case EVENT_STALL:
	case EVENT_SLOWDOWN:
	case EVENT_PRESSURE:
		if (row && event->type == EVENT_STALL)
			row->stalled = event->stall.state == ALERT_BEGAN;
		ticker_note(ticker, row, event, words_alert(event));
		break;
	case EVENT_FINDING:
		if (event->finding.state == ALERT_BEGAN || !event->replay)
			ticker_note(ticker, row, event, words_finding(&event->finding));
		break;
	case EVENT_GAP:
		ticker_note(ticker, row, event, words_gap(&event->gap));
		break;
	case EVENT_END: {
		struct phrase ending = words_ending(event->end.ending);

		ticker_scroll(ticker, event,
		              phrase_format("%7ju job ended: %s", (uintmax_t)event->pid,
		                            *ending.text ? ending.text
		                                         : event->end.reason ?: "unknown"));
		ticker_remove(ticker, event);
		break;
	}
	default:
		break;
	}
	return 0;
}
