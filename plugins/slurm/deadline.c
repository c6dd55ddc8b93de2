/* SPDX-License-Identifier: MIT */

/*
 * An administrator may move a limit at any time, but a thousand jobs must not keep asking the
 * controller. So it is asked rarely, and again before anything is said or sent.
 */

#include "deadline.h"
#include "command.h"
#include "insight/forecast/eta.h"
#include "insight/pace.h"
#include "say.h"
#include "util/clock.h"
#include "util/parse.h"
#include "view/words.h"
#include <signal.h>

#define STEPS_KEPT 8192
#define RECENT_STEPS 128

#define FIRST_TIMEOUT_MS 250
#define ASK_EVERY_NS (600 * NS_PER_S)
#define ASK_AGAIN_NS (20 * NS_PER_S)

#define AGE_PART 32
#define JUDGE_EVERY_MIN_NS NS_PER_S
#define JUDGE_EVERY_MAX_NS (60 * NS_PER_S)

/* A warm-up can outlast the first forecasts. */
#define AGREEING_MIN 3
#define LIMIT_SHARE_MIN 0.02

/* For a step's event to get here, and the signal to the job. Slurm gives whole seconds. */
#define DELAY_NS (2.0 * NS_PER_S)

void deadline_init(struct deadline *deadline)
{
	const char *text = getenv("SLURM_JOB_END_TIME");
	uint64_t end_s;

	deadline->run = (struct run){ .max_steps = STEPS_KEPT, .prunes = true };
	deadline->asked_ns = clock_ns(CLOCK_MONOTONIC);
	deadline->limit_ns = text && parse_count(text, &end_s) == 0 && end_s < UINT32_MAX
	                             ? end_s * NS_PER_S
	                             : command_read_limit(deadline->job, FIRST_TIMEOUT_MS);
}

void deadline_done(struct deadline *deadline)
{
	run_done(&deadline->run);
}

void deadline_add(struct deadline *deadline, const struct event *event)
{
	if (event->type == EVENT_START)
		run_done(&deadline->run);
	run_add(&deadline->run, event);
}

static void refresh(struct deadline *deadline, uint64_t age_ns)
{
	if (clock_ns(CLOCK_MONOTONIC) < deadline->asked_ns + age_ns)
		return;
	deadline->limit_ns =
		command_read_limit(deadline->job, COMMAND_TIMEOUT_MS) ?: deadline->limit_ns;
	deadline->asked_ns = clock_ns(CLOCK_MONOTONIC);
}

static double left_ns(const struct deadline *deadline)
{
	if (deadline->limit_ns == 0 || deadline->limit_ns == UINT64_MAX)
		return INFINITY;
	return (double)MAX(less_by(deadline->limit_ns, clock_ns(CLOCK_REALTIME)), 1);
}

/* Also a loop that may end early can be too late, for the steps that it is allowed. */
static enum eta_verdict forecast(const struct deadline *deadline, const struct run_process *process,
                                 struct eta *eta)
{
	if (!process || process->ended || deadline->limit_ns == 0 ||
	    eta_of_process(process, &(struct eta_request){ .deadline_ns = left_ns(deadline) }, eta,
	                   NULL) < 0 ||
	    progress_is_past_total(&eta->progress))
		return ETA_NO_VERDICT;
	return eta->low_ns > eta->deadline_ns ? ETA_TOO_LATE : eta->verdict;
}

static void tell(const struct deadline *deadline, const struct run_process *process,
                 const struct eta *eta)
{
	const char *unless = eta->at_most ? " unless it ends its loop early" : "";

	if (!deadline->warned) {
		say("%s will now finish within its time limit", process->name);
		command_comment(deadline->job, "will finish in time");
		return;
	}
	say("%s will not finish within its time limit%s: after step %s of %s it needs %s more, and has %s, enough for about step %s",
	    process->name, unless, format_count(eta->progress.done.value).text,
	    format_count((double)eta->progress.total).text, format_duration(eta->remaining_ns).text,
	    format_duration(eta->deadline_ns).text,
	    format_count(eta->progress.done.value + eta->fit.value).text);
	command_comment(deadline->job,
	                phrase_format("will not finish%s, %s short", unless,
	                              format_duration(eta->remaining_ns - eta->deadline_ns).text)
	                        .text);
}

static void judge(struct deadline *deadline, const struct run_process *process)
{
	enum eta_verdict news = deadline->warned ? ETA_IN_TIME : ETA_TOO_LATE;
	struct eta eta;

	refresh(deadline, deadline->limit_ns ? ASK_EVERY_NS : ASK_AGAIN_NS);
	deadline->n_agreeing =
		forecast(deadline, process, &eta) == news ? deadline->n_agreeing + 1 : 0;
	if (deadline->n_agreeing < AGREEING_MIN ||
	    (!deadline->warned && (double)eta.loop->total_ns < LIMIT_SHARE_MIN * left_ns(deadline)))
		return;

	refresh(deadline, 0);
	deadline->n_agreeing = 0;
	if (forecast(deadline, process, &eta) != news)
		return;
	deadline->warned = !deadline->warned;
	tell(deadline, process, &eta);
}

/* A script's shell would die of it, so there only the processes that make steps get it. */
static bool send_signal(const struct deadline *deadline, const struct run_job *job)
{
	bool sent = false;

	if (!streq(deadline->step, "batch"))
		return command_signal(deadline->job, deadline->step, deadline->notice.signal);
	FOREACH(process, job ? job->processes : NULL, job ? job->n_processes : 0)
		if (!(*process)->ended && run_process_current_loop(*process) &&
		    !run_process_dwarfs(run_job_current(job), *process))
			sent |= kill((pid_t)(*process)->pid, deadline->notice.signal) == 0;
	return sent;
}

/* How long the step after one that has just ended may take; 0 between boundaries. */
static double next_step_ns(struct deadline *deadline, const struct run_process *process)
{
	const struct run_loop *loop = process ? run_process_current_loop(process) : NULL;
	struct pace pace;

	if (!loop || loop->main_end_ns == deadline->step_end_ns ||
	    pace_measure(loop, RECENT_STEPS, &pace) < 0)
		return 0;
	deadline->step_end_ns = loop->main_end_ns;
	return pace.high_ns + DELAY_NS;
}

/* Without steps, or in one that overruns, it comes when only the time that was asked for is left.
 */
static void consider_signal(struct deadline *deadline, const struct run_process *process)
{
	double needed_ns =
		deadline->notice.ahead_ns + fmax(next_step_ns(deadline, process), DELAY_NS / 2);
	struct eta eta;

	if (left_ns(deadline) > needed_ns ||
	    (streq(deadline->step, "batch") && !(process && run_process_current_loop(process))))
		return;
	refresh(deadline, ASK_AGAIN_NS);
	if (left_ns(deadline) > needed_ns || forecast(deadline, process, &eta) == ETA_IN_TIME)
		return;

	if (send_signal(deadline, process ? process->job : NULL))
		say("sent signal %d (%s), with %s left before the time limit",
		    deadline->notice.signal, strsignal(deadline->notice.signal),
		    format_duration(left_ns(deadline)).text);
	else
		say("could not send signal %d before the time limit: is scancel on the PATH?",
		    deadline->notice.signal);
	deadline->notice.signal = 0;
}

void deadline_tick(struct deadline *deadline)
{
	const struct run_job *job = deadline->run.n_jobs > 0 ? *deadline->run.jobs : NULL;
	const struct run_process *process =
		job && !job->end && run_settle(&deadline->run) == 0 ? progress_process(job) : NULL;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns >= deadline->judge_ns) {
		judge(deadline, process);
		deadline->judge_ns =
			now_ns + CLAMP((job ? job->last_ns - job->first_ns : 0) / AGE_PART,
		                       JUDGE_EVERY_MIN_NS, JUDGE_EVERY_MAX_NS);
	}
	if (deadline->notice.signal)
		consider_signal(deadline, process);
}
