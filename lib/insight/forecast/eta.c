/* SPDX-License-Identifier: MIT */
#include "insight/forecast/eta.h"
#include "insight/forecast/outlook.h"
#include "insight/forecast/pauses.h"
#include "util/format.h"
#include <errno.h>

const char *eta_hold(const struct run_process *process)
{
	const struct event *stall = run_process_open_alert(process, EVENT_STALL);
	enum stall_cause cause = stall && !process->ended ? stall->stall.cause : 0;

	return cause == STALL_STOPPED || cause == STALL_FROZEN ? stall_cause_names[cause] : NULL;
}

double eta_time_limit_ns(const struct run_process *process)
{
	const struct event *start = &process->job->kept_start.event;

	if (process->ended || !start->start.realtime_ns)
		return 0;
	return (double)less_by(process->limit_realtime_ns,
	                       start->start.realtime_ns +
	                               less_by(process->last_ns, start->time_ns));
}

/* A loop may be lost while the job is held, or between two rounds of the level around it. */
static bool is_over(const struct run_process *process, const struct run_loop *loop)
{
	return run_process_latest_loop(process) && run_process_latest_loop(process)->lost &&
	       loop->lost && !process->ended && !eta_hold(process) &&
	       !(loop->parent && run_loop_has_steps_to_go(loop));
}

static int check(const struct run_process *process, const struct run_loop *loop,
                 struct error *error)
{
	const struct event *stall = run_process_open_alert(process, EVENT_STALL);
	const struct run_loop *latest = run_process_latest_loop(process);

	if (loop->n_steps < OUTLOOK_STEPS_MIN)
		return error_set(error, -ENODATA,
		                 "too few steps for a forecast: %zu seen, %d needed", loop->n_steps,
		                 OUTLOOK_STEPS_MIN);
	if (is_over(process, loop))
		return error_set(
			error, -ESRCH,
			"the program has left its loop, and what it does now has no steps");
	if (stall && !process->ended && !eta_hold(process) && latest &&
	    stall->time_ns > latest->main_end_ns)
		return error_set(
			error, -EBUSY,
			"the job is stalled: its last step ended %s before its last event",
			format_duration(less_by(process->last_ns, stall->stall.start_ns)).text);
	return 0;
}

static int measure_progress(const struct run_process *process, const struct eta_request *request,
                            struct eta *eta)
{
	struct progress *progress = &eta->progress;
	double done = (double)request->done;

	if (progress_measure(process, eta->loop, progress) < 0)
		return -ENOMEM;
	if (request->total) {
		progress->total = request->total;
		progress->total_is_limit = false;
	}
	if (request->done) {
		progress->done = (struct estimate){ done, done, done };
		progress->counted = true;
		progress->attached_late = false;
	}
	eta->at_most = progress->total_is_limit || progress->attached_late;
	return 0;
}

static void forecast_total(const struct run_process *process, const struct outlook *outlook,
                           const struct pauses *pauses, struct eta *eta)
{
	const struct run_loop *loop = eta->loop;
	struct estimate done = eta->progress.done;
	double total = (double)eta->progress.total;
	double spent_ns =
		(double)less_by(loop->steps[loop->n_steps - 1].end_ns, process->job->first_ns) -
		pauses->stopped_ns;
	double step_ns = eta->mean_ns + (eta->round_steps ? eta->pause_ns / eta->round_steps : 0);

	eta->remaining_ns = outlook_time(outlook, total - done.value).value +
	                    pauses_time(pauses, total - done.value).value;
	eta->low_ns = outlook_time(outlook, total - done.high).low +
	              pauses_time(pauses, total - done.high).low;
	eta->high_ns = outlook_time(outlook, total - done.low).high +
	               pauses_time(pauses, total - done.low).high;
	eta->whole_ns = fmax(spent_ns, done.value * step_ns) + eta->high_ns;
}

static void forecast_deadline(const struct outlook *outlook, const struct pauses *pauses,
                              struct eta *eta)
{
	struct estimate fit = outlook_iterations(outlook, eta->deadline_ns);
	double rounds = pauses->round_steps ? 1 / pauses->round_steps : 0, ns = eta->mean_ns;

	eta->fit = (struct estimate){
		.value = floor(fit.value / (1 + rounds * pauses->round_ns.value / ns)),
		.low = floor(fit.low /
		             (1 + (rounds * pauses->round_ns.high + pauses->rare_ns) / ns)),
		.high = floor(fit.high / (1 + rounds * pauses->round_ns.low / ns)),
	};
	if (isinf(eta->deadline_ns))
		eta->fit = (struct estimate){ INFINITY, INFINITY, INFINITY };
	if (!eta->progress.total)
		return;
	if (eta->high_ns <= eta->deadline_ns)
		eta->verdict =
			eta->pause_unseen && !isinf(eta->deadline_ns) ? ETA_OPEN : ETA_IN_TIME;
	else if (eta->at_most)
		eta->verdict = ETA_OPEN;
	else
		eta->verdict = eta->low_ns > eta->deadline_ns ? ETA_TOO_LATE : ETA_CLOSE;
}

static int forecast(const struct run_process *process, double drift, struct eta *eta)
{
	const struct progress *progress = &eta->progress;
	CLEANUP(outlook_freep) struct outlook *outlook = NULL;
	CLEANUP(pauses_done) struct pauses pauses = { 0 };
	uint64_t done = progress->counted ? (uint64_t)progress->done.value : 0;
	struct pace pace;
	int r = pace_measure(eta->loop, 0, &pace);

	if (r == 0 && pace.n_steps < OUTLOOK_STEPS_MIN)
		r = pace_measure(eta->loop, OUTLOOK_STEPS_MIN, &pace);
	if (r == 0)
		r = pauses_init(&pauses, process, eta->loop, &pace, done);
	if (r < 0 || !(outlook = outlook_new(pauses.steps, pauses.n_steps, done)))
		return -ENOMEM;

	outlook_allow(outlook, drift);
	eta->basis = (uint64_t)pace.mean.iterations;
	eta->warmup = (uint64_t)(pace.steps - eta->loop->steps);
	eta->mean_ns = pauses.step_ns;
	eta->period = outlook_period(outlook);
	eta->round_steps = pauses.round_steps;
	eta->pause_ns = pauses.round_ns.value;
	eta->pause_unseen = pauses.unseen;
	eta->stopped_ns = pauses.stopped_ns;
	eta->rare_ns = pauses.rare_ns * pace.mean.iterations;
	if (progress->total)
		forecast_total(process, outlook, &pauses, eta);
	if (eta->deadline_ns > 0)
		forecast_deadline(outlook, &pauses, eta);
	return 0;
}

static struct eta eta_empty(const struct run_loop *loop)
{
	return (struct eta){
		.loop = loop, .remaining_ns = NAN, .low_ns = NAN, .high_ns = NAN, .whole_ns = NAN
	};
}

int eta_of_process(const struct run_process *process, const struct eta_request *request,
                   struct eta *ret, struct error *error)
{
	struct eta eta = eta_empty(request->loop ?: run_process_current_loop(process));
	int r;

	eta.deadline_ns = request->deadline_ns;
	if (!eta.loop || eta.loop->n_steps == 0)
		return error_set(error, -ENOENT, "no loop was found");
	if (measure_progress(process, request, &eta) < 0)
		return error_set(error, -ENOMEM, "%m");
	if (!eta.progress.total && !(eta.deadline_ns > 0))
		return error_set(error, -ENOKEY, "the number of steps is unknown%s%s",
		                 eta_hold(process) ? ", and the job is " : "",
		                 eta_hold(process) ?: "");
	r = check(process, eta.loop, error);
	if (r < 0)
		return r;
	if (forecast(process, request->drift, &eta) < 0)
		return error_set(error, -ENOMEM, "%m");
	*ret = eta;
	return 0;
}

int eta_glance(const struct run_process *process, const struct run_loop *loop, struct eta *ret)
{
	const struct progress *progress = &ret->progress;

	*ret = eta_empty(loop);
	if (!loop || loop->n_steps == 0 ||
	    !(loop->done || loop->about->total || process->job->start->total))
		return 0;
	if (measure_progress(process, &(struct eta_request){ 0 }, ret) < 0)
		return -ENOMEM;

	if (progress_is_past_total(progress))
		ret->progress.total = 0;
	if (!progress->total || process->ended || process->job->end ||
	    check(process, loop, NULL) < 0)
		return 0;
	return forecast(process, 0, ret);
}
