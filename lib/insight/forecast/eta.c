/* SPDX-License-Identifier: MIT */
#include "insight/forecast/eta.h"
#include "insight/forecast/outlook.h"
#include "insight/pace.h"
#include "util/format.h"
#include <errno.h>

/* An earlier loop whose steps are within this factor is the same one, lost and found again. */
#define SAME_LOOP_FACTOR 1.5

/* So many steps show all the code that a loop runs regularly. */
#define LABEL_STEPS 64

static uint64_t loop_end_index(const struct run_loop *loop)
{
	const struct run_step *last = &loop->steps[loop->n_steps - 1];

	return MAX(last->index + last->count, loop->iterations);
}

/* A label lists the hottest functions, and "a, b" before the loop is found is "a" and "b" after. */
static bool names_first_of(const char *label, const char *other)
{
	size_t length = strcspn(other, ",");

	for (const char *name = label; *name; name += strspn(name, ", ")) {
		if (strcspn(name, ",") == length && strncmp(name, other, length) == 0)
			return true;
		name += strcspn(name, ",");
	}
	return false;
}

static bool loop_runs(const struct run_process *process, const struct run_loop *loop,
                      const char *label)
{
	FOREACH(step, loop->steps, MIN(loop->n_steps, LABEL_STEPS))
		FOREACH(part, run_step_parts(loop, step), step->n_parts)
			if (names_first_of(process->phases[part->phase].label, label))
				return true;
	return false;
}

/* For how long, without a break, the process ran the loop's code before `until_ns`. */
static double lead_in_ns(const struct run_process *process, const struct run_loop *loop,
                         uint64_t until_ns)
{
	uint64_t from_ns = until_ns;

	for (size_t i = process->n_spans; i-- > 0;) {
		const struct run_span *span = &process->spans[i];

		if (span->start_ns >= from_ns)
			continue;
		if (!loop_runs(process, loop, process->phases[span->phase].label))
			break;
		from_ns = span->start_ns;
	}
	return (double)(until_ns - from_ns);
}

/*
 * The iterations so far. Those before the loop was recognised, or while it was lost, may be missing
 * from the log. The time in which its code ran unreported stands for them; but start-up may run
 * the same code, so the low bound counts none of it.
 */
static struct estimate count_done(const struct run_process *process, const struct run_loop *loop,
                                  double step_ns)
{
	const struct run_loop *first = loop;
	double seen = loop_end_index(loop), covered_ns = 0, missed_ns;

	FOREACH(item, process->loops, process->n_loops) {
		const struct run_loop *other = *item;

		if (!other->main || other->n_steps == 0 ||
		    other->steps[other->n_steps - 1].end_ns > loop->steps[0].start_ns ||
		    fabs(log(other->total_ns / step_ns / other->iterations)) >
		            log(SAME_LOOP_FACTOR))
			continue;
		seen += loop_end_index(other);
		covered_ns += other->total_ns;
		if (other->steps[0].start_ns < first->steps[0].start_ns)
			first = other;
	}

	/* A replay that begins in the middle of a loop shows nothing of the time before it. */
	if (loop->steps[0].index > 0 || first->steps[0].index > 0)
		return (struct estimate){ seen, seen, seen };

	missed_ns =
		fmax(0, (double)(loop->steps[0].start_ns - first->steps[0].start_ns) - covered_ns) +
		lead_in_ns(process, loop, first->steps[0].start_ns);
	return (struct estimate){ seen + floor(missed_ns / step_ns), seen,
		                  seen + ceil(missed_ns / step_ns) };
}

static int check(const struct run_process *process, const struct run_loop *loop,
                 const struct eta_request *request, struct error *error)
{
	const struct event *stall = run_process_open_alert(process, EVENT_STALL);

	if (!loop)
		return error_set(error, -ENOENT, "no loop was found");
	if (!request->total && !process->job->start->total && !(request->deadline_ns > 0))
		return error_set(error, -ENOKEY, "the number of steps is unknown");
	if (loop->n_steps < OUTLOOK_STEPS_MIN)
		return error_set(error, -ENODATA,
		                 "too few steps for a forecast: %zu seen, %d needed", loop->n_steps,
		                 OUTLOOK_STEPS_MIN);
	if (stall && !process->ended && stall->time_ns > loop->steps[loop->n_steps - 1].end_ns)
		return error_set(
			error, -EBUSY,
			"the job is stalled: its last step ended %s before its last event",
			format_duration(less_by(process->last_ns, stall->stall.start_ns)).text);
	return 0;
}

static void forecast_total(const struct run_process *process, const struct run_loop *loop,
                           const struct outlook *outlook, struct estimate done, struct eta *eta)
{
	double total = eta->total;
	double spent_ns = less_by(loop->steps[loop->n_steps - 1].end_ns, process->job->first_ns);

	eta->remaining_ns = outlook_time(outlook, total - done.value).value;
	eta->low_ns = outlook_time(outlook, total - done.high).low;
	eta->high_ns = outlook_time(outlook, total - done.low).high;
	eta->whole_ns = fmax(spent_ns, done.value * eta->mean_ns) + eta->high_ns;
}

int eta_of_process(const struct run_process *process, const struct eta_request *request,
                   struct eta *ret, struct error *error)
{
	const struct run_loop *loop = run_process_latest_loop(process);
	CLEANUP(outlook_freep) struct outlook *outlook = NULL;
	struct estimate done;
	struct pace pace;
	int r = check(process, loop, request, error);

	if (r < 0)
		return r;

	r = pace_measure(loop, 0, &pace);
	if (r == 0 && pace.n_steps < OUTLOOK_STEPS_MIN)
		r = pace_measure(loop, OUTLOOK_STEPS_MIN, &pace);
	if (r < 0 || !(outlook = outlook_new(pace.steps, pace.n_steps)))
		return error_set(error, -ENOMEM, "%m");

	done = count_done(process, loop, fmax(pace.mean.ns, 1));
	*ret = (struct eta){
		.total = request->total ?: process->job->start->total,
		.remaining_ns = NAN,
		.low_ns = NAN,
		.high_ns = NAN,
		.whole_ns = NAN,
		.done = request->done ?: (uint64_t)done.value,
		.seen = (uint64_t)done.low,
		.attached_late = process->existing && !request->done,
		.basis = (uint64_t)pace.mean.iterations,
		.warmup = (uint64_t)(pace.steps - loop->steps),
		.mean_ns = pace.mean.ns,
		.period = outlook_period(outlook),
	};
	if (request->done)
		done = (struct estimate){ request->done, request->done, request->done };
	if (ret->total)
		forecast_total(process, loop, outlook, done, ret);
	if (isinf(request->deadline_ns))
		ret->fit = (struct estimate){ INFINITY, INFINITY, INFINITY };
	else if (request->deadline_ns > 0)
		ret->fit = outlook_iterations(outlook, request->deadline_ns);
	return 0;
}
