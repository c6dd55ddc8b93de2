/* SPDX-License-Identifier: MIT */
#include "insight/progress.h"
#include "insight/identity.h"
#include <errno.h>

/* A loop without a code that was lost and found again has kept its step within this factor. */
#define SAME_LOOP_FACTOR 1.5

/* phased and the program may count a few steps apart. */
#define COUNT_TOLERANCE 1.1

/* So many steps show all the code that a loop runs regularly. */
#define LABEL_STEPS 64

const struct run_process *progress_process(const struct run_job *job)
{
	const struct run_process *best = run_job_current(job);

	FOREACH(later, job->processes, job->n_processes)
		if (best->replaced && (*later)->pid == best->pid &&
		    (*later)->first_ns > best->first_ns && run_process_main_loop(*later))
			best = *later;
	return best;
}

const struct run_job *progress_job(const struct run *run)
{
	const struct run_process *best = NULL;

	FOREACH(job, run->jobs, run->n_jobs) {
		const struct run_process *process = (*job)->end ? NULL : run_job_current(*job);

		if (process && !(*job)->resumed && run_process_current_loop(process) &&
		    (!best || run_process_outweighs(process, best)))
			best = process;
	}
	best = best ?: run_lead(run);
	return best ? best->job : NULL;
}

static const struct run_step *last_step(const struct run_loop *loop)
{
	return &loop->steps[loop->n_steps - 1];
}

static uint64_t end_index(const struct run_loop *loop)
{
	return MAX(last_step(loop)->index + last_step(loop)->count, loop->iterations);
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
                      const struct run_phase *phase)
{
	FOREACH(step, loop->steps, MIN(loop->n_steps, LABEL_STEPS))
		FOREACH(part, run_step_parts(loop, step), step->n_parts)
			if (names_first_of(process->phases[part->phase].label, phase->label))
				return true;
	return false;
}

/* For how long the process worked in the loop's code between two times, back to any other code. */
static double lead_in_ns(const struct run_process *process, const struct run_loop *loop,
                         uint64_t from_ns, uint64_t until_ns)
{
	double sum_ns = 0;

	for (size_t i = process->n_spans; i-- > 0 && process->spans[i].start_ns >= from_ns;) {
		const struct run_span *span = &process->spans[i];
		const struct run_phase *phase = &process->phases[span->phase];

		if (span->start_ns >= until_ns ||
		    (phase->profile && phase->profile->kind == PHASE_KIND_WAITING))
			continue;
		if (!loop_runs(process, loop, phase))
			break;
		sum_ns += MIN(span->ns, until_ns - span->start_ns);
	}
	return sum_ns;
}

/* The main loop whose steps came last before those of this one, the levels of its nest aside. */
static const struct run_loop *find_previous(const struct run_process *process,
                                            const struct run_loop *loop)
{
	const struct run_loop *best = NULL;

	FOREACH(other, process->loops, process->n_loops)
		if ((*other)->main_end_ns > (best ? best->main_end_ns : 0) &&
		    last_step(*other)->end_ns <= loop->steps[0].start_ns &&
		    !run_loop_is_within(process, *other, loop) &&
		    !run_loop_is_within(process, loop, *other))
			best = *other;
	return best;
}

/*
 * Steps from before the loop was recognised, or while it was lost, are missing from the log. The
 * time in which its code ran unreported stands for them; but start-up may run the same code, so the
 * low bound counts none of it.
 */
static int count_steps(const struct run_process *process, const struct run_loop *loop,
                       struct progress *progress)
{
	struct loop_identity own, other;
	double missed_ns = 0;
	bool is_same = true;

	if (loop_identify(process, loop, &own) < 0)
		return -ENOMEM;

	for (const struct run_loop *turn = loop, *previous; turn; turn = previous) {
		previous = find_previous(process, turn);
		progress->seen += is_same ? end_index(turn) : 0;

		/* A replay that begins amid a loop shows nothing of the time before it. */
		if (is_same && turn->steps[0].index == 0)
			missed_ns += lead_in_ns(process, loop, previous ? previous->main_end_ns : 0,
			                        turn->steps[0].start_ns);
		if (previous && loop_identify(process, previous, &other) < 0)
			return -ENOMEM;
		is_same = previous && loop_is_same(&own, &other) &&
		          ((own.code && other.code) ||
		           fabs(log(other.step_ns / own.step_ns)) <= log(SAME_LOOP_FACTOR));
	}
	progress->done =
		(struct estimate){ progress->seen + floor(missed_ns / own.step_ns), progress->seen,
		                   progress->seen + ceil(missed_ns / own.step_ns) };
	return 0;
}

int progress_measure(const struct run_process *process, const struct run_loop *loop,
                     struct progress *ret)
{
	uint64_t given = loop == run_process_current_loop(process) ? process->job->start->total : 0;
	double done;

	*ret = (struct progress){
		.total = given ?: loop->about->total,
		.total_is_limit = !given && loop->about->total && loop->about->total_is_limit,
		.counted = loop->done > 0,
		.attached_late = process->existing && !loop->done,
	};
	if (!ret->counted)
		return count_steps(process, loop, ret);

	/* No boundary follows the last step, so it has no event. */
	done = loop->done +
	       (loop->done + 1 == loop->about->total && (process->exited || loop->lost));
	ret->seen = end_index(loop);
	ret->done = (struct estimate){ done, done, done };
	return 0;
}

bool progress_is_past_total(const struct progress *progress)
{
	return progress->total && progress->done.value > COUNT_TOLERANCE * progress->total + 1;
}
